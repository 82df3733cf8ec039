"""Running a pass and holding the cache, for each way in which a graph takes its past."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import Logits, Placement, State
from edgespec.backends.ort.library import ort
from edgespec.backends.ort.signature import KEPT_LOGITS, CacheTensor
from edgespec.kernels.pass_size import PassSize

Feeds = dict[str, NDArray[Any]]


def depths(count: int, parents: Sequence[int]) -> list[int]:
    """How many ancestors each token has within its pass. `parents` is empty for a plain run."""
    found = list(range(count))
    for row, parent in enumerate(parents):
        found[row] = found[parent] + 1 if parent >= 0 else 0
    return found


class Runner:
    """A session, and a cache of one array of [1, head, cell, size] for each past input.

    A pass writes the cells from `start` on and reads none beyond its own, so a rewind needs no work.
    """

    kernels = "stock"
    inexact_reason = "ONNX Runtime's own kernels"
    batch_size = 256  # a graph gives every token's logits, and more rows than this are a lot of memory
    takes_trees = False
    widths: Sequence[int] = ()
    most_cells: int | None = None
    placement: Placement | None = None

    def __init__(self, session: Any, inputs: Mapping[str, np.dtype[Any]], tensors: Sequence[CacheTensor]) -> None:
        self._session, self._inputs, self._tensors = session, inputs, tensors
        self._cache = self._new_cache(0)

    def run(self, tokens: Sequence[int], start: int, parents: Sequence[int], outputs: int) -> Logits:
        """The logits after at least the last `outputs` tokens, if the graph gives that many: [rows, vocabulary]."""
        raise NotImplementedError

    def keep(self, start: int, rows: Sequence[int]) -> None:
        """Make the cells from `start` on hold these rows of the last pass."""

    def set_threads(self, count: int) -> bool:
        """Return whether it could. A session keeps the threads that it began with."""
        return False

    def free_workers(self) -> None:
        return

    def pass_size(self) -> PassSize | None:
        return None

    def _new_cache(self, cells: int) -> list[NDArray[Any]]:
        return [np.zeros((1, tensor.heads, cells, tensor.head_size), tensor.dtype) for tensor in self._tensors]

    def _feeds(self, tokens: Sequence[int], start: int, parents: Sequence[int], outputs: int) -> Feeds:
        feeds: Feeds = {}
        for name, dtype in self._inputs.items():
            if name == "input_ids":
                feeds[name] = np.array([tokens], dtype)
            elif name == "position_ids":
                feeds[name] = np.array([depths(len(tokens), parents)], dtype) + start
            elif name == "attention_mask":
                feeds[name] = np.ones((1, start + len(tokens)), dtype)
            elif name == "use_cache_branch":
                feeds[name] = np.array([start > 0], dtype)
            elif name in KEPT_LOGITS:
                feeds[name] = np.array(outputs, dtype)
        return feeds

    def grow(self, cells: int, length: int) -> None:
        """Make room for `cells`, keeping the first `length`."""
        grown = self._new_cache(cells)
        for new, old in zip(grown, self._cache, strict=True):
            new[:, :, :length] = old[:, :, :length]
        self._cache = grown

    def _used(self, length: int) -> list[NDArray[Any]]:
        return [array[:, :, :length] for array in self._cache]

    def _past(self, length: int) -> Feeds:
        return {tensor.past: part for tensor, part in zip(self._tensors, self._used(length), strict=True)}

    def save(self, length: int) -> State:
        return np.concatenate([part.ravel().view(np.uint8) for part in self._used(length)])

    def restore(self, state: State, length: int) -> bool:
        """False if the state isn't of that length."""
        parts, offset = self._used(length), 0
        if state.size != sum(part.nbytes for part in parts):
            return False
        for part in parts:
            part[...] = state[offset : offset + part.nbytes].view(part.dtype).reshape(part.shape)
            offset += part.nbytes
        return True

    def close(self) -> None:
        self._session, self._cache = None, []


def as_rows(logits: NDArray[Any]) -> Logits:
    return logits.reshape(-1, logits.shape[-1]).astype(np.float32, copy=False)


class SharedBufferRunner(Runner):
    """Each buffer is bound as both past and present. The mask's length says how much of it is in use."""

    def grow(self, cells: int, length: int) -> None:
        super().grow(cells, length)
        self._binding = self._session.io_binding()
        self._binding.bind_output("logits")  # first, which is where `run` looks
        for tensor, array in zip(self._tensors, self._cache, strict=True):
            buffer = ort.OrtValue.ortvalue_from_numpy(array)
            self._binding.bind_ortvalue_input(tensor.past, buffer)
            self._binding.bind_ortvalue_output(tensor.present, buffer)

    def run(self, tokens: Sequence[int], start: int, parents: Sequence[int], outputs: int) -> Logits:
        feeds = self._feeds(tokens, start, parents, outputs)
        for name, array in feeds.items():
            self._binding.bind_cpu_input(name, array)
        self._binding.bind_output("logits")  # or it would have to have the last pass's shape
        self._session.run_with_iobinding(self._binding)
        return as_rows(self._binding.get_outputs_as_ortvaluevector()[0].numpy()[..., -outputs:, :].copy())

    def close(self) -> None:
        self._binding = None
        super().close()


class GrowingRunner(Runner):
    """Each pass returns a longer copy of the cache, and the next is given as much of it as still counts."""

    def grow(self, cells: int, length: int) -> None:
        """Each pass makes its own room."""

    def run(self, tokens: Sequence[int], start: int, parents: Sequence[int], outputs: int) -> Logits:
        names = ["logits", *(tensor.present for tensor in self._tensors)]
        feeds = self._feeds(tokens, start, parents, outputs) | self._past(start)
        logits, *self._cache = self._session.run(names, feeds)
        return as_rows(logits)

    def restore(self, state: State, length: int) -> bool:
        self._cache = self._new_cache(length)
        return super().restore(state, length)
