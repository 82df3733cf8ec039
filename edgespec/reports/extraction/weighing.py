"""Choosing among a value's candidates, from the words around each and from the verifier's opinion.

A candidate's score is in nats: the log-odds that its surroundings give it, against the note not saying at all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from edgespec.reports.extraction.prompt import NOT_STATED
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.language.terms import singular
from edgespec.reports.language.words import Span, fold

Value = TypeVar("Value")

# With this lead over the runner-up, the verifier is not asked: it could not change the choice, and seldom objects.
DECISIVE_LEAD = 5.0
# It may overrule a lead of this much, but not without a flag.
_CLEAR_LEAD = 1.0
# A candidate with less has nothing in the note to say that it is this value.
CUED_SCORE = 2.5
# A small model is far surer than it is right.
_MODEL_WEIGHT = 0.75
_LEAST_CHANCE = 0.85
# Below this, the verifier disagrees with the chosen answer.
_LEAST_MODEL_CHANCE = 0.1


@dataclass(frozen=True)
class Candidate(Generic[Value]):
    value: Value
    answer: str  # as the model would say it
    score: float
    span: Span | None = None  # the value's own words
    support: Span | None = None  # with those that show what it is
    doubt: str = ""


Reading = Candidate[Any]
NOTHING: Reading = Candidate(None, NOT_STATED, 0.0)


def _is_alike(first: object, second: object) -> bool:
    """ "Finger" is no rival to "index fingers"."""
    if not isinstance(first, str) or not isinstance(second, str):
        return first == second
    shorter, longer = sorted((singular(fold(first)), singular(fold(second))), key=len)
    return longer == shorter or (longer.endswith(f" {shorter}") and shorter.isalpha())


def weigh(
    questions: Questions, question: str, candidates: Sequence[Candidate[Value]], *, quoting: bool = False
) -> Candidate[Value]:
    """The best, with a doubt if a rival came close or the verifier disagreed."""
    best_by_answer: dict[str, Candidate[Value]] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        best_by_answer.setdefault(candidate.answer, candidate)
    ranked = list(best_by_answer.values())
    if all(
        ranked[0].score - one.score >= DECISIVE_LEAD or (one.value and _is_alike(one.value, ranked[0].value))
        for one in ranked[1:]
    ):
        return ranked[0]
    opinions = questions.chances(question, list(best_by_answer), quoting=quoting)
    scores = [candidate.score + _MODEL_WEIGHT * opinion for candidate, opinion in zip(ranked, opinions, strict=True)]
    first = max(range(len(ranked)), key=scores.__getitem__)
    rivals = [index for index in range(len(ranked)) if not _is_alike(ranked[index].value, ranked[first].value)]
    against = sum(math.exp(scores[index] - scores[first]) for index in rivals)
    chosen = ranked[first]
    if chosen.score >= DECISIVE_LEAD and all(ranked[index].value is None for index in rivals):
        return chosen
    if rivals and 1 / (1 + against) < _LEAST_CHANCE:
        rival = ranked[max(rivals, key=scores.__getitem__)]
    elif rivals and math.exp(opinions[first]) < _LEAST_MODEL_CHANCE:
        rival = ranked[max(rivals, key=opinions.__getitem__)]
    elif 0 in rivals and ranked[0].score - chosen.score >= _CLEAR_LEAD:
        rival = ranked[0]
    else:
        return chosen
    if chosen.value is None and rival.score < CUED_SCORE:
        return chosen  # only the model had a mind to fill it in
    doubt = "the note may not state this" if rival.value is None else f'the note could also mean "{rival.answer}"'
    return Candidate(chosen.value, chosen.answer, chosen.score, chosen.span, chosen.support, chosen.doubt or doubt)
