"""Asking the verifier what a term in the note is, and whether it goes on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from edgespec.backends.base import MAX_WIDTH, Logits
from edgespec.engine.scorer import Path, Scorer, log_softmax
from edgespec.redaction.prompt import COLON

_LABELS = ("person", "address", "ID", "phone", "job", "word", "place")

# A term, and the next word with the gap before it if that could belong to the term.
Question = tuple[str, str]


@dataclass(frozen=True)
class Answer:
    odds: dict[str, float]  # of each label against all other words, in nats
    goes_on: float  # log-odds that the term takes in the next word, rather than ending


class Questions:
    """Each is asked straight after `context`, so no answer sways another, and many fit in one branching pass."""

    def __init__(self, scorer: Scorer, context: list[int]) -> None:
        self._scorer, self._context = scorer, context
        self._colon = scorer.encode(COLON)
        self._labels = {label: scorer.encode(f" {label}")[0] for label in _LABELS}
        self._answers: dict[Question, Answer] = {}

    def ask(self, term: str, following: str = "") -> Answer:
        self.prepare([(term, following)])
        return self._answers[term, following]

    def prepare(self, questions: Iterable[Question]) -> None:
        """Answer these together, which is quicker than one by one."""
        paths = {
            question: (*self._scorer.encode(f" {question[0]}"), *self._colon)
            for question in questions
            if question not in self._answers
        }
        while paths:
            for question, at_end, after_colon in self._one_pass(paths):
                self._answers[question] = self._answer(question[1], at_end, after_colon)
                del paths[question]

    def _one_pass(self, paths: dict[Question, Path]) -> list[tuple[Question, Logits, Logits]]:
        """For one or more of the questions, the logits before the colon and after it."""
        backend, held, colon = self._scorer.backend, self._context[:-1], len(self._colon)
        rows = _tree(paths.values())
        with self._scorer.turn():
            # Another job on the engine may have taken the cache since our last turn.
            if len(paths) > 1 and len(rows) > 1 and self._can_branch(held):
                backend.rewind(len(held))
                tokens = [path[-1] if path else self._context[-1] for path in rows]
                logits = backend.verify(tokens, [rows[path[:-1]] if path else -1 for path in rows]).copy()
                asked = {question: path for question, path in paths.items() if path in rows}
                return [(question, logits[rows[path[:-colon]]], logits[rows[path]]) for question, path in asked.items()]
        question, path = next(iter(paths.items()))
        split = max(0, len(path) - (MAX_WIDTH - 1))
        logits = self._scorer.check([*self._context, *path[:split]], path[split:])
        return [(question, logits[-1 - colon], logits[-1])]

    def _can_branch(self, held: list[int]) -> bool:
        backend = self._scorer.backend
        return (
            backend.can_branch
            and backend.tokens[: len(held)] == held
            and len(held) + MAX_WIDTH <= backend.context_limit
            and not self._scorer.cancellation.is_set()
        )

    def _answer(self, following: str, at_end: Logits, after_colon: Logits) -> Answer:
        chances = log_softmax(after_colon)
        odds = {label: _log_odds(float(chances[token])) for label, token in self._labels.items()}
        goes_on = at_end[self._scorer.encode(following)[0]] - at_end[self._colon[0]] if following else -math.inf
        return Answer(odds, float(goes_on))


def _tree(paths: Iterable[Path]) -> dict[Path, int]:
    """The row of every step of as many whole paths as fit in a pass."""
    rows: dict[Path, int] = {(): 0}
    for path in paths:
        added = [path[:depth] for depth in range(1, len(path) + 1) if path[:depth] not in rows]
        if len(rows) + len(added) <= MAX_WIDTH:
            rows.update({step: row for row, step in enumerate(added, len(rows))})
    return rows


def _log_odds(log_chance: float) -> float:
    return log_chance - math.log(max(-math.expm1(log_chance), 1e-7))
