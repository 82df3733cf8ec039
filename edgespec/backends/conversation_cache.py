"""Keeping the cache states of a few conversations in RAM, so that clients who take turns don't undo each other's."""

from typing import NamedTuple

from edgespec.backends.base import LoadedBackend, State, shared_length
from edgespec.system.machine import memory_bytes

MAX_CONVERSATIONS = 3
# Fewer are soon computed again, and such requests would only push the long conversations out.
MIN_TOKENS = 256
# Of the RAM that would be free without any of them.
_MOST_SHARE = 0.4


class _Kept(NamedTuple):
    tokens: list[int]
    state: State


class ConversationCache:
    def __init__(self, backend: LoadedBackend) -> None:
        self._backend = backend
        self._kept: list[_Kept] = []  # the latest last
        self._bytes_per_token = 0.0  # known once a state has been saved

    def switch_to(self, context: list[int]) -> None:
        """Set aside what the back end holds if `context` would undo most of it, and bring back a better start."""
        backend, held = self._backend, list(self._backend.tokens)
        shared = shared_length(held, context)
        best = max(self._kept, key=lambda kept: shared_length(kept.tokens, context), default=None)
        if best and shared_length(best.tokens, context) < shared + MIN_TOKENS:
            best = None
        # A state of which much goes unused here may be another client's, so it stays.
        if best and len(best.tokens) - shared_length(best.tokens, context) < MIN_TOKENS:
            self._kept = [kept for kept in self._kept if kept is not best]
        if len(held) - shared >= MIN_TOKENS and backend.can_save(len(held)):
            self._keep(held)
        if best:
            backend.restore(best.state, best.tokens)

    def _keep(self, tokens: list[int]) -> None:
        size = len(tokens) * self._bytes_per_token
        del self._kept[: 1 - MAX_CONVERSATIONS]
        if self._make_room(size):
            state = self._backend.save()
            self._bytes_per_token = state.size / len(tokens)
            if size or self._make_room(state.size):
                self._kept.append(_Kept(tokens, state))

    def _make_room(self, size: float) -> bool:
        sizes, memory = [kept.state.size for kept in self._kept], memory_bytes()
        room = _MOST_SHARE * (sum(sizes) + memory[1]) if memory else 0
        while size <= room < size + sum(sizes):
            del sizes[0], self._kept[0]
        return size <= room
