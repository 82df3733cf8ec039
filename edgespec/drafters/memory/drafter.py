"""Draft memory as the decoding loop sees it: stored texts, this engine's replies, and the request itself."""

from collections import deque
from collections.abc import Callable, Sequence

from edgespec.drafters.base import Context, Drafter, DraftRequest
from edgespec.drafters.memory.prediction import Prediction
from edgespec.drafters.memory.suffix_index import BOUNDARY, Match, SuffixIndex, context_key, joined, vote

# Several hundred replies. Past this, the older half is forgotten.
MAX_RECENT_TOKENS = 100_000
# Given a context and the look-up, the matches that a schema allows there.
Guide = Callable[[Context, Callable[[Context], list[Match]]], list[Match]]


class PastTexts:
    """Lives as long as the engine, and writes nothing."""

    def __init__(self, stored: SuffixIndex | None = None) -> None:
        self._stored = stored
        self._recent = SuffixIndex()
        self._recent_texts: deque[Sequence[int]] = deque()
        self._recent_tokens = 0

    def add(self, tokens: Sequence[int]) -> None:
        self._recent_texts.append(tokens)
        self._recent_tokens += len(tokens)
        if self._recent_tokens <= MAX_RECENT_TOKENS:
            self._recent.extend([*tokens, BOUNDARY])
            return
        while self._recent_tokens > MAX_RECENT_TOKENS // 2:
            self._recent_tokens -= len(self._recent_texts.popleft())
        self._recent = SuffixIndex(joined(self._recent_texts))

    def neighbours(self, key: bytes) -> list[tuple[int, int]]:
        return [found for index in (self._stored, self._recent) if index for found in index.neighbours(key)]


class MemoryDrafter(Drafter[Match]):
    """One request's lookups. It follows `context`, the list that the loop extends."""

    def __init__(
        self, context: list[int], past: PastTexts, prediction: Prediction | None = None, guide: Guide | None = None
    ) -> None:
        self._context, self._past, self._prediction, self._guide = context, past, prediction, guide
        self._own = SuffixIndex()
        self._indexed = 0

    def expand(self, contexts: Sequence[Context], request: DraftRequest) -> list[list[Match]]:
        return [self._guide(context, self.look_up) if self._guide else self.look_up(context) for context in contexts]

    def look_up(self, extended: Context) -> list[Match]:
        if self._indexed < len(self._context):
            self._own.extend(self._context[self._indexed :])
            self._indexed = len(self._context)
        key = context_key(extended)
        predicted = self._prediction.neighbours(extended) if self._prediction else []
        return vote(predicted + self._own.neighbours(key), self._past.neighbours(key))
