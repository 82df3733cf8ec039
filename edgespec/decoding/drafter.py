"""A small model as a source of guesses, for one request."""

import time
from collections.abc import Callable, Sequence

from edgespec.backends.base import Backend, catch_up, reusable_length
from edgespec.decoding.sampler import Sampler

# Beyond the first few, the drafter's runners-up are too unlikely to earn a row.
GUESSES = 4


class ModelDrafter:
    """It sees nothing, not even the prompt, until it is first asked."""

    def __init__(
        self,
        backend: Backend,
        on_step: Callable[[int, float], None],
        sampler: Sampler,
        cancelled: Callable[[], bool] = bool,
        on_waking: Callable[[], object] = bool,
    ) -> None:
        """`on_step` is told each step's width and seconds."""
        self._backend, self._on_step, self._sampler = backend, on_step, sampler
        self._cancelled = cancelled
        self._on_waking: Callable[[], object] | None = on_waking

    def fits(self, context: Sequence[int]) -> bool:
        return len(context) <= self._backend.context_limit

    def lag(self, context: Sequence[int]) -> int:
        """How many tokens it would have to be fed to guess what follows `context`."""
        return len(context) - reusable_length(self._backend, context)

    def guess(self, context: Sequence[int]) -> list[tuple[int, float]]:
        """(token, confidence) pairs, best first."""
        if self._on_waking:
            self._on_waking()
            self._on_waking = None
        width, began = self.lag(context), time.perf_counter()
        logits = catch_up(self._backend, context, self._cancelled)
        if logits is None:
            return []
        guesses = self._sampler.rank(logits, context, GUESSES)
        self._on_step(width, time.perf_counter() - began)
        return guesses
