"""Fixed shapes, as NPUs need them: a session for each of a few widths, and a cache that never grows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import Logits
from edgespec.backends.ort.runners import Runner, as_rows
from edgespec.backends.ort.signature import Signature
from edgespec.formats.onnx_folder import FIXED_MASK, FIXED_PAST_MASK

DEFAULT_WIDTHS = (1, 8, 32)
DEFAULT_CELLS = 1024  # every pass attends to all of them
# Low enough for a weight of exactly zero, and finite in the half precision that NPUs compute in.
_HIDDEN = -30_000.0


class FixedRunner(Runner):
    """A pass returns only its own keys and values, and the rows that are kept are copied into the cache."""

    inexact_reason = "a graph for each width, on its provider's own kernels"
    takes_trees = True

    def __init__(self, sessions: Mapping[int, Any], signature: Signature, cells: int) -> None:
        super().__init__(sessions, signature.inputs, signature.cache)
        self.widths = sorted(sessions)
        self.batch_size, self.most_cells = self.widths[-1], cells
        self._cells, self._cache = cells, self._new_cache(cells)
        self._latest: list[NDArray[Any]] = []

    def grow(self, cells: int, length: int) -> None:
        """It has had its whole size from the start."""

    def run(self, tokens: Sequence[int], start: int, parents: Sequence[int], outputs: int) -> Logits:
        width = next(width for width in self.widths if width >= len(tokens))
        # Each row of padding is a root of its own, which nothing else sees.
        padding = width - len(tokens)
        tree = [*(parents or range(-1, len(tokens) - 1)), *[-1] * padding]
        past, own = (np.full((width, size), _HIDDEN, self._inputs[FIXED_MASK]) for size in (self._cells, width))
        past[:, :start] = 0
        for row, parent in enumerate(tree):
            if parent >= 0:
                own[row] = own[parent]
            own[row, row] = 0
        feeds = self._feeds([*tokens, *[0] * padding], start, tree, outputs)
        feeds |= {FIXED_PAST_MASK: past[None, None], FIXED_MASK: own[None, None]}
        feeds |= {tensor.past: array for tensor, array in zip(self._tensors, self._cache, strict=True)}
        logits, *self._latest = self._session[width].run(["logits", *(one.present for one in self._tensors)], feeds)
        return as_rows(logits)[: len(tokens)]

    def keep(self, start: int, rows: Sequence[int]) -> None:
        kept = list(rows)
        for array, latest in zip(self._cache, self._latest, strict=True):
            array[:, :, start : start + len(kept)] = latest[:, :, kept]
