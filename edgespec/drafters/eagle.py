"""An EAGLE-3 head: one layer that drafts from the inputs of three of the verifier's.

The verifier keeps the head's state for each token that it holds, in the prefix cache too. Past those tokens, the head
grows a tree of its own cells, each from the state that its parent left.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edgespec.backends.base import MAX_WIDTH, Logits, shared_length
from edgespec.backends.calibration import DRAFTER_SECONDS, WIDTHS, time_widths
from edgespec.backends.llama.backend import LlamaBackend, Tap, identity_of
from edgespec.backends.profile import DeviceProfile
from edgespec.drafters.base import Context, DraftModel, DraftRequest, Guess
from edgespec.errors import InputError
from edgespec.formats.eagle import read_eagle
from edgespec.kernels.eagle import MAX_OUTPUTS, TREE_CELLS, EagleLayer

Branch = tuple[int, ...]  # the tokens past the root

_TEXT_BATCH = 128


class EagleHead(DraftModel):
    kind = "eagle"
    native_seconds: float = 0.0
    threads: int = 1

    def __init__(self, path: Path, verifier: LlamaBackend, verifier_files: Sequence[Path], home: Path) -> None:
        self.source, self.threads, self._verifier = path, verifier.threads, verifier
        identity, hook = identity_of(path, None), verifier.plan.hook
        self.profile = DeviceProfile.read(home, f"{identity} beside {verifier.identity}")
        try:
            if not hook:
                raise InputError("a head runs only on our kernels")
            weights = read_eagle(path, verifier_files)
            self._layer = EagleLayer(weights, hook.kernels, hook.pool, self.threads)
            verifier.closer.callback(self._layer.close)
            verifier.set_tap(Tap(identity, weights.taps, self._layer.width, self._layer.project))
        except InputError as error:
            raise InputError(f"{path.name} can't draft for {verifier.path.name}: {error}") from error
        sizes = {role: matrix.rows.size for role, matrix in weights.matrices.items() if role != "fc"}
        self.step_bytes = sum(sizes.values())
        self.serial_share = 1 - sizes["output"] / self.step_bytes
        self._text_share = (sizes["key"] + sizes["value"]) / self.step_bytes
        self._text: Context = []  # its cells are those of all but the first token
        self._cells: dict[Branch, int] = {}
        self._next_cell = 0

    def _root_length(self, context: Context) -> int:
        """The tokens before the last of these are those whose states the verifier has."""
        return min(shared_length(self._verifier.tokens, context) + 1, len(context))

    def lag(self, context: Context) -> int | None:
        length = self._root_length(context)
        branch = tuple(context[length:])
        if length < 2 or len(branch) >= MAX_WIDTH:
            return None
        if context[:length] != self._text:  # a token of the text needs only its key and value
            return 1 + len(branch) + int(self._text_share * (length - shared_length(self._text, context)))
        return 1 + sum(branch[:depth] not in self._cells for depth in range(len(branch)))

    def joint_width(self, contexts: Sequence[Context]) -> int | None:
        length = len(self._text)
        ready = all(len(one) > length and tuple(one[length:-1]) in self._cells for one in contexts)
        return len(contexts) if ready and len(contexts) <= MAX_OUTPUTS and self.lag(contexts[0]) == 1 else None

    def expand(self, contexts: Sequence[Context], request: DraftRequest) -> list[list[Guess]]:
        if len(contexts) == 1 or not self.joint_width(contexts):
            return super().expand(contexts, request)
        logits = self._score(contexts, request.cancelled)
        return [request.rank(logits[row], one) if len(logits) else [] for row, one in enumerate(contexts)]

    def logits_after(self, context: Context, cancelled: Callable[[], bool] = bool) -> Logits | None:
        return next(iter(self._score([context], cancelled)), None) if self.lag(context) else None

    def _score(self, contexts: Sequence[Context], cancelled: Callable[[], bool]) -> Logits:
        """A row for each, or none if it was cancelled."""
        length = self._root_length(contexts[0])
        branches = [tuple(context[length:]) for context in contexts]
        is_full = self._next_cell + sum(map(len, branches)) >= length - 2 + TREE_CELLS
        if is_full or not branches[0] or not self._cells or contexts[0][:length] != self._text:
            self._read(contexts[0][:length], cancelled, scored=not branches[0])
        if not self._cells:
            return self._layer.logits[:0]
        for depth in range(1, max(map(len, branches))):
            missing = dict.fromkeys(one[:depth] for one in branches if len(one) > depth)
            self._grow([one for one in missing if one not in self._cells], scored=False)
        self._grow([one for one in branches if one], scored=True)
        return self._layer.logits[: len(contexts)]

    def _read(self, text: Context, cancelled: Callable[[], bool], scored: bool) -> None:
        """Make `text` the root, and forget the tree."""
        assert self._verifier.hidden is not None
        root, kept = len(text) - 2, max(1, min(shared_length(self._text, text), len(text) - 1))
        self._layer.place_root(root, self._verifier.hidden)
        self._text, self._cells = text[:kept], {}
        for start in range(kept, len(text), _TEXT_BATCH):
            if start > kept and cancelled():
                return
            end = start + _TEXT_BATCH
            self._run(text[start:end], start - 1, int(end >= len(text)), scored)
            self._text = text[:end]
        self._cells, self._next_cell = {(): root}, root + 1

    def _grow(self, branches: Sequence[Branch], scored: bool) -> None:
        if not branches:
            return
        start, root = self._next_cell, self._cells[()]
        for cell, branch in enumerate(branches, start):
            self._layer.parents[cell - root] = self._cells[branch[:-1]]
        self._run([branch[-1] for branch in branches], start, len(branches), scored)
        self._cells |= {branch: cell for cell, branch in enumerate(branches, start)}
        self._next_cell += len(branches)

    def _run(self, tokens: Sequence[int], start: int, outputs: int, scored: bool) -> None:
        began = time.perf_counter()
        self._layer.run(tokens, start, outputs, scored)
        self.native_seconds += time.perf_counter() - began

    def reset(self) -> None:
        self._text, self._cells = [], {}

    def step_seconds(self) -> list[float]:
        known = self.profile.pass_seconds
        if str(self.threads) not in known:
            self.reset()
            self._layer.place_root(0, np.ones((1, self._layer.width), np.float32))
            self._layer.parents[:] = [0] * TREE_CELLS
            widths = [width for width in WIDTHS if width <= MAX_OUTPUTS]
            known[str(self.threads)] = time_widths(
                lambda n: self._run([0] * n, 1, n, True), widths, MAX_WIDTH, DRAFTER_SECONDS
            )
        return known[str(self.threads)]

    def set_threads(self, count: int) -> None:
        self.threads = count
        self._layer.set_threads(count)

    def close(self) -> None:
        if self._verifier.tap and self._verifier.tap.project == self._layer.project:
            self._verifier.set_tap(None)
        self._layer.close()
