"""Narrow questions about one note, put to the verifier over one cached prefix."""

import math
from collections.abc import Iterator, Sequence

from edgespec.reading import REACH, Reader
from edgespec.text.prompt import Message

NOT_STATED = "not stated"
# How much too ready the default verifier is to give these answers, in nats, whatever the note says.
_LEANINGS = {NOT_STATED: 2.0, "yes": 2.0, "not checked": -1.0}
# For a question, its answer and a drafted section.
_ROOM = 320
_MOST_SECTION_TOKENS = 110

_INSTRUCTION = "Answer each question from the note alone, in its own words. If it doesn't say, answer: not stated."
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
    (
        "Summarise the visit. Use only these facts: Wing: east. Shelves examined: 9. "
        "Present: mould (2 shelves). Absent: silverfish.",
        "In the east wing, 9 shelves were examined. Mould was found on 2 shelves. No silverfish was found.",
    ),
)


def _asked(question: str) -> str:
    return f"Q: {question}\nA:"


def _opening() -> list[Message]:
    answers = "\n".join(f"{_asked(question)} {answer}" for question, answer in _EXAMPLE_ANSWERS)
    return [
        {"role": "system", "content": _INSTRUCTION},
        {"role": "user", "content": f"Note: {_EXAMPLE_NOTE}"},
        {"role": "assistant", "content": answers},
    ]


class Questions:
    """Each is asked alone, so no answer sways another. The note is not fed until the first."""

    def __init__(self, reader: Reader, note: str) -> None:
        self._reader, self._note = reader, note
        self._context: list[int] = []
        self._prefix: list[int] = []

    def _context_for(self, question: str) -> list[int]:
        if not self._context:
            messages = [*_opening(), {"role": "user", "content": f"Note: {self._note}"}]
            self._context, self._prefix = self._reader.begin(messages, _ROOM)
        return self._context + self._reader.encode(_asked(question))

    def chances(self, question: str, answers: Sequence[str]) -> list[float]:
        """Each answer's log-probability among those allowed, and no less than -REACH. They must all differ."""
        raw = self._log_probabilities(question, answers)
        scores = [score - _LEANINGS.get(answer, 0.0) for answer, score in zip(answers, raw, strict=True)]
        best = max(scores)
        total = best + math.log(sum(math.exp(score - best) for score in scores))
        return [max(score - total, -REACH) for score in scores]

    def _log_probabilities(self, question: str, answers: Sequence[str]) -> list[float]:
        options = [self._reader.encode(f" {answer}\n") for answer in answers]
        return self._reader.choose(self._context_for(question), options)

    def draft(self, instruction: str) -> Iterator[str]:
        """The pieces of one paragraph. Drafting stops when the caller stops reading."""
        reply = self._reader.write(self._context_for(instruction), self._prefix, _MOST_SECTION_TOKENS, ["\n"])
        for piece in reply:
            self._reader.raise_if_cancelled()
            yield piece
