"""The model's part in a write-up: short answers about one passage at a time, each kept in the journal."""

import contextlib
import json
import math
import re
from collections.abc import Sequence

from edgespec.engine.request import RequestOptions
from edgespec.engine.scorer import Scorer
from edgespec.reports.stored.report import digest_of
from edgespec.reports.writeup.journal import Journal
from edgespec.reports.writeup.prompt import RETELLINGS, opening, posed

# An answer may have this many tokens more than twice its passage's.
_SPARE_TOKENS = 24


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

    def write(self, passage: str, question: str, pattern: str = "") -> str:
        """One line, or nothing if it ran on. It is held to `pattern`, if there is one."""
        key = self._prompt, passage, question, pattern
        return str(self._journal.answer(key, lambda: self._write(passage, question, pattern)))

    def _choose(self, passage: str, question: str, answers: Sequence[str]) -> list[float]:
        firsts = [self._scorer.encode(f" {answer}")[:1] for answer in answers]
        chances = [math.exp(score) for score in self._scorer.choose(self._begin(passage, question, 8)[0], firsts)]
        return [chance / (sum(chances) or 1) for chance in chances]

    def _write(self, passage: str, question: str, pattern: str) -> str:
        most = 2 * len(self._scorer.encode(passage)) + _SPARE_TOKENS
        schema = {"type": "string", "pattern": pattern} if pattern else None
        # A retelling puts small words before the note's sentences, which then lose their capitals.
        guess = passage if pattern else re.sub(r"\b[A-Z](?=[a-z])", lambda letter: letter[0].lower(), passage)
        is_guessed = question in RETELLINGS and self._scorer.takes_predictions
        prediction = json.dumps(guess if pattern else f"The {guess}", ensure_ascii=False) if is_guessed else None
        options = RequestOptions(stops=["\n"], max_tokens=most, schema=schema, prediction=prediction)
        reply = self._scorer.write(*self._begin(passage, question, most), options)
        text = reply.text.strip()
        self._scorer.raise_if_cancelled()  # or a draft cut short would pass for the model's own
        with contextlib.suppress(ValueError):
            text = json.loads(text) if text.startswith('"') else text
        return text if reply.finish_reason == "stop" else ""

    def _begin(self, passage: str, question: str, room: int) -> tuple[list[int], list[int]]:
        asking = self._scorer.encode(posed(question))
        messages = [*opening(), {"role": "user", "content": f"Note: {passage}"}]
        tokens, prefix = self._scorer.begin(messages, len(asking) + room)
        return tokens + asking, prefix
