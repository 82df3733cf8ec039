"""The model's part in a write-up: short answers about one passage at a time, each kept in the journal."""

import math
from collections.abc import Sequence

from edgespec.decoding.sampler import Sampling
from edgespec.engine.request import RequestOptions
from edgespec.engine.scorer import Scorer
from edgespec.reports.extraction.prompt import asked
from edgespec.reports.stored.report import digest_of
from edgespec.reports.writeup.journal import Journal
from edgespec.reports.writeup.prompt import opening

# An answer may have this many tokens more than twice its passage's.
_SPARE_TOKENS = 24
# In nats. It steers a draft to the words that it is held to, and leaves their order to the model.
_PULL = 6.0
_MARKS = (".", ",", ";", ".\n", "\n", "?")


class Author:
    """Each question is asked alone, so the cost is linear in the notes, and no note leaks into another's answer."""

    def __init__(self, scorer: Scorer, journal: Journal) -> None:
        self._scorer, self._journal, self._prompt = scorer, journal, digest_of(opening())

    def is_common_word(self, word: str) -> bool:
        return len(self._scorer.encode(f" {word.lower()}")) == 1

    def chances(self, passage: str, question: str, answers: Sequence[str]) -> list[float]:
        """Of each answer, among these. Their first tokens must differ."""
        key = self._prompt, passage, question, answers
        return list(self._journal.answer(key, lambda: self._choose(passage, question, answers)))

    def write(self, passage: str, question: str, words: Sequence[str] = ()) -> str:
        """One line, or nothing if it ran on. It leans to `words`, if there are any."""
        key = self._prompt, passage, question, sorted(words)
        return str(self._journal.answer(key, lambda: self._write(passage, question, words)))

    def _choose(self, passage: str, question: str, answers: Sequence[str]) -> list[float]:
        firsts = [self._scorer.encode(f" {answer}")[:1] for answer in answers]
        chances = [math.exp(score) for score in self._scorer.choose(self._begin(passage, question, 8)[0], firsts)]
        return [chance / (sum(chances) or 1) for chance in chances]

    def _write(self, passage: str, question: str, words: Sequence[str]) -> str:
        encode = self._scorer.encode
        most = 2 * len(encode(passage)) + _SPARE_TOKENS
        spellings = [f" {spelt}" for word in words for spelt in (word, word.lower(), word.capitalize())]
        liked = {token for text in (*spellings, *(_MARKS if words else ())) for token in encode(text)}
        options = RequestOptions(Sampling(logit_bias=dict.fromkeys(liked, _PULL)), ["\n"], most)
        reply = self._scorer.write(*self._begin(passage, question, most), options)
        text = reply.text
        self._scorer.raise_if_cancelled()  # or a draft cut short would pass for the model's own
        return text.strip() if reply.finish_reason == "stop" else ""

    def _begin(self, passage: str, question: str, room: int) -> tuple[list[int], list[int]]:
        asking = self._scorer.encode(asked(question))
        messages = [*opening(), {"role": "user", "content": f"Note: {passage}"}]
        tokens, prefix = self._scorer.begin(messages, len(asking) + room)
        return tokens + asking, prefix
