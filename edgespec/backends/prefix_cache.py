"""Keeping the cache state of system prompts on disk, so that a new process needn't compute it again."""

from collections.abc import Callable
from pathlib import Path

from edgespec.backends.base import LoadedBackend, prefill, reusable_length
from edgespec.system.cache import Cache

# A dozen prompts of 200 tokens for the default verifier.
MAX_BYTES = 512_000_000
# Shorter prefixes are computed about as quickly as they are read.
MIN_TOKENS = 32


class PrefixCache:
    def __init__(self, home: Path) -> None:
        self._cache = Cache(home, "prefixes", MAX_BYTES)

    def prepare(self, backend: LoadedBackend, prefix: list[int], cancelled: Callable[[], bool]) -> int:
        """Make the back end's cache start with `prefix`. Return how many tokens had to be computed."""
        held = reusable_length(backend, [*prefix, 0])
        if len(prefix) - held < MIN_TOKENS or not backend.can_save(len(prefix)):
            return 0
        key = f"{backend.identity} {prefix}"
        if (state := self._cache.read(key)) is not None:
            backend.restore(state, prefix)
            return 0
        if prefill(backend, prefix, cancelled) is not None:
            self._cache.write(key, backend.save())
        return max(0, len(backend.tokens) - held)
