"""Draft memory as the decoding loop sees it: stored texts, this engine's replies, and the request itself."""

from collections import deque
from collections.abc import Sequence

from edgespec.memory.prediction import Prediction
from edgespec.memory.suffix_index import BOUNDARY, Match, SuffixIndex, context_key, joined, vote

# Several hundred replies. Past this, the older half is forgotten.
MAX_RECENT_TOKENS = 100_000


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


class Recall:
    """One request's lookups. It follows `context`, the list that the loop extends."""

    def __init__(self, context: list[int], past: PastTexts, prediction: Prediction | None = None) -> None:
        self._context, self._past, self._prediction = context, past, prediction
        self._own = SuffixIndex()
        self._indexed = 0

    def __call__(self, extended: Sequence[int]) -> list[Match]:
        if self._indexed < len(self._context):
            self._own.extend(self._context[self._indexed :])
            self._indexed = len(self._context)
        key = context_key(extended)
        predicted = self._prediction.neighbours(extended) if self._prediction else []
        return vote(predicted + self._own.neighbours(key), self._past.neighbours(key))
