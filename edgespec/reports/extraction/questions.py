"""Narrow questions about one note, put to the verifier over one cached prefix."""

import math
from collections.abc import Iterator, Sequence

from edgespec.engine.request import RequestOptions
from edgespec.engine.scorer import REACH, Scorer
from edgespec.text.prompt import Message

NOT_STATED = "not stated"
# How much too ready the default verifier is to give these answers, in nats, whatever the note says.
_LEANINGS = {NOT_STATED: 2.0, "yes": 2.0, "not checked": -1.0}
_SHARE_OF_OTHER_ANSWERS = 0.1
_MOST_SECTION_TOKENS = 160
# For a question and its answer, or for a drafted section.
_ROOM = _MOST_SECTION_TOKENS + 16

_INSTRUCTION = (
    "Use only the facts given, in their own words, and add nothing. If a note doesn't say, answer: not stated."
)
# Of a trade that no template here covers, so that nothing copied from it could pass for a fact of the note.
_EXAMPLE_NOTE = (
    "east wing library, went through 8 no sorry 9 shelves, mould on 2 shelves (last month 5), "
    "looked for silverfish, none. moths next time. gate code 41"
)
_EXAMPLE_ANSWERS = (
    ("How many shelves were examined in total?", "9"),
    ("Who is the keeper?", NOT_STATED),
    ("Which wing?", "east"),
    ("Was silverfish found?", "no"),
    ("Was mould found?", "yes"),
    ("Was moth found?", "not checked"),
    ("What is the count for mould?", "2"),
)
_EXAMPLE_DRAFTS = (
    (
        "Summarise the visit.\nFacts: Date: 2019-02-08. Wing: east. Binding: vellum. Shelves examined: 9. "
        "Mould (2 shelves), woodworm (4 per board) and dust were present. Silverfish was absent. Moth was not checked.",
        "On 2019-02-08, 9 shelves were examined in the east wing (vellum). Mould (2 shelves), woodworm (4 per board) "
        "and dust were present, and silverfish was absent. Moth was not checked.",
    ),
    (
        "Summarise the visit.\nFacts: Room: 6B. Booklouse (30 adults) was present.",
        "In room 6B, booklouse (30 adults) was present.",
    ),
)


def _asked(question: str) -> str:
    return f"Q: {question}\nA:"


def _opening() -> list[Message]:
    answers = "\n".join(f"{_asked(question)} {answer}" for question, answer in _EXAMPLE_ANSWERS)
    messages: list[Message] = [{"role": "system", "content": _INSTRUCTION}]
    for request, reply in (*_EXAMPLE_DRAFTS, (f"Note: {_EXAMPLE_NOTE}", answers)):
        messages += [{"role": "user", "content": request}, {"role": "assistant", "content": reply}]
    return messages


class Questions:
    """Each is asked alone, so no answer sways another. The note is not fed until the first."""

    def __init__(self, scorer: Scorer, note: str) -> None:
        self._scorer, self._note = scorer, note
        self._context: list[int] = []

    def _begin(self, request: str) -> tuple[list[int], list[int]]:
        return self._scorer.begin([*_opening(), {"role": "user", "content": request}], _ROOM)

    def _context_for(self, question: str) -> list[int]:
        self._context = self._context or self._begin(f"Note: {self._note}")[0]
        return self._context + self._scorer.encode(_asked(question))

    def chances(self, question: str, answers: Sequence[str], *, quoting: bool = False) -> list[float]:
        """Each answer's log-probability among those allowed, and no less than -REACH. They must all differ.

        When the answers are `quoting` the note, a wish to say something else counts a little for NOT_STATED.
        """
        raw = self._log_probabilities(question, answers)
        scores = [score - _LEANINGS.get(answer, 0.0) for answer, score in zip(answers, raw, strict=True)]
        if quoting:
            elsewhere, at = max(1 - sum(map(math.exp, raw)), 1e-9), answers.index(NOT_STATED)
            scores[at] = math.log(math.exp(scores[at]) + _SHARE_OF_OTHER_ANSWERS * elsewhere)
        best = max(scores)
        total = best + math.log(sum(math.exp(score - best) for score in scores))
        return [max(score - total, -REACH) for score in scores]

    def _log_probabilities(self, question: str, answers: Sequence[str]) -> list[float]:
        options = [self._scorer.encode(f" {answer}\n") for answer in answers]
        return self._scorer.choose(self._context_for(question), options)

    def draft(self, instruction: str, facts: str) -> Iterator[str]:
        """The pieces of one paragraph. Drafting stops when the caller stops reading."""
        options = RequestOptions(stops=["\n"], max_tokens=_MOST_SECTION_TOKENS)
        reply = self._scorer.write(*self._begin(f"{instruction}\nFacts: {facts}"), options)
        for piece in reply:
            self._scorer.raise_if_cancelled()
            yield piece
        self._scorer.raise_if_cancelled()  # or a draft cut short would pass for the model's own
