"""Taking recurrent state back to an earlier token. Unlike a cache of keys and values, it can't be trimmed."""

import numpy as np

from edgespec.backends.base import State
from edgespec.backends.llama.context import RECURRENT, LlamaContext

# llama.cpp keeps a whole state for each, which is 50 MB in a hybrid of 4B. Wider passes start from a checkpoint.
SNAPSHOTS = 5
_CHECKPOINT_BYTES = 256_000_000
_FEWEST_CHECKPOINTS, _MOST_CHECKPOINTS = 3, 12
_UNKNOWN = -1


class Recurrence:
    """Follows one context's state, and keeps copies of it: close together near the end, and ever sparser before."""

    def __init__(self, context: LlamaContext, *, checkpoints: bool) -> None:
        self._context, self.takes_checkpoints = context, checkpoints
        self._checkpoints: dict[int, State] = {}  # by length, in rising order
        self._spare: list[State] = []
        self._length = 0  # of the text that the state has seen
        self._snapshots = range(0)  # the lengths that llama.cpp can roll back to

    @property
    def free_width(self) -> int:
        """The widest pass that can be cut short without computing any of it again."""
        return self._context.snapshots + 1

    def begin_pass(self) -> None:
        self._length, self._snapshots = _UNKNOWN, range(0)

    def end_pass(self, start: int, end: int) -> None:
        self._length = end
        self._snapshots = range(start + 1, end) if end - start <= self.free_width else range(0)

    def nearest(self, length: int) -> int:
        """The greatest length, up to this one, whose state is to hand."""
        if length == self._length or length in self._snapshots:
            return length
        return max((kept for kept in self._checkpoints if kept <= length), default=0)

    def go_back(self, length: int) -> bool:
        """To a length that `nearest` gave. Return whether llama.cpp could."""
        for later in [kept for kept in self._checkpoints if kept > length]:
            self._spare.append(self._checkpoints.pop(later))
        if length == self._length:
            return True
        rolls_back = length in self._snapshots
        self.begin_pass()
        if length and not rolls_back:
            self._context.restore(self._checkpoints[length], RECURRENT)
        if done := self._context.drop_from(length):
            self._length = length
        return done

    def checkpoint(self) -> None:
        if not self.takes_checkpoints or self._length <= 0 or self._length in self._checkpoints:
            return
        size = self._context.state_bytes(RECURRENT)
        if len(self._checkpoints) >= min(max(_CHECKPOINT_BYTES // size, _FEWEST_CHECKPOINTS), _MOST_CHECKPOINTS):
            self._spare.append(self._checkpoints.pop(self._least_missed()))
        state = self._spare.pop() if self._spare else np.empty(size, np.uint8)
        self._context.save(state, RECURRENT)
        self._checkpoints[self._length] = state

    def _least_missed(self) -> int:
        """The checkpoint whose loss leaves the smallest gap for its distance from the end."""
        lengths = [0, *self._checkpoints, self._length]
        gaps = {
            kept: (after - before) / (self._length - before)
            for before, kept, after in zip(lengths, lengths[1:], lengths[2:], strict=False)
        }
        return min(gaps, key=gaps.__getitem__)
