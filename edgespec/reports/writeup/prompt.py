"""The worked examples that come before every note. They hold nothing of the user's, so they are computed once."""

import json

from edgespec.reports.extraction.prompt import asked
from edgespec.text.messages import Message

OPEN, DONE, NEITHER = "open", "done", "neither"
STATE_QUESTION = "Is the problem open or done?"
LANGUAGE_QUESTION = "Which language is the note in?"
AS_NOW, AS_PAST, COPY = "In full sentences?", "In full sentences, in the past tense?", "With punctuation only?"
RETELLINGS = AS_NOW, AS_PAST, COPY
ADDRESS = "Say it to the reader."

_INSTRUCTION = (
    "You turn rough work notes into full sentences. Keep every word of the note, in its order. Add only small words "
    "such as the, it, is and we, and no facts."
)


def translation_question(language: str, is_literal: bool = False) -> str:
    return f"Translate it {'word for word ' * is_literal}into {language}."


def term_question(language: str) -> str:
    return f"What is this term in {language}?"


_NOTES = (
    (
        "Won't drain. door seal split. Fitted new seal, flushed trap, all OK",
        (
            (STATE_QUESTION, DONE),
            (
                AS_PAST,
                "It would not drain, and the door seal was split. "
                "We fitted a new seal and flushed the trap, and all is OK.",
            ),
        ),
    ),
    (
        "Not heating - element possibly bent. Advised tenant where to get one. 2 screws needed",
        (
            (STATE_QUESTION, OPEN),
            (
                AS_NOW,
                "It is not heating, and the element is possibly bent. "
                "We advised the tenant where to get one, and 2 screws are needed.",
            ),
        ),
    ),
    (
        "replace worn gate hinge. lamp fault room 12. cracked sink",
        (
            (STATE_QUESTION, OPEN),
            (AS_NOW, "We need to replace the worn gate hinge. There is a lamp fault in room 12. The sink is cracked."),
            (COPY, "Replace worn gate hinge. Lamp fault, room 12. Cracked sink."),
        ),
    ),
    (
        "Stops at times. Jammed. Fuse blown so new fuse fitted",
        (
            (STATE_QUESTION, DONE),
            (AS_PAST, "It stops at times. It was jammed. The fuse had blown, so a new fuse was fitted."),
            (COPY, "Stops at times. Jammed. Fuse blown, so new fuse fitted."),
        ),
    ),
    ("20 chairs delivered to hall, quiet night", ((STATE_QUESTION, NEITHER),)),
    (
        "Cook slipped on step carrying pot, scalding left foot. seen by nurse",
        (
            (STATE_QUESTION, NEITHER),
            (AS_PAST, "A cook slipped on a step carrying a pot, scalding the left foot, and was seen by a nurse."),
        ),
    ),
    (
        "Tür klemmte. Scharnier geölt",
        (
            (LANGUAGE_QUESTION, "German"),
            (translation_question("English"), "The door was sticking. The hinge was oiled."),
        ),
    ),
    ("The lamp needs a new bulb.", ((translation_question("Spanish"), "La lámpara necesita una bombilla nueva."),)),
    ("shelf", ((term_question("French"), "étagère"),)),
    ("ask him to send the keys", ((ADDRESS, "Could you please send the keys?"),)),
)


def posed(question: str) -> str:
    """A retelling is a JSON string on its own line, so that a pattern can hold it."""
    return asked(question) + "\n" * (question in RETELLINGS)


def _answered(question: str, answer: str) -> str:
    return posed(question) + (json.dumps(answer) if question in RETELLINGS else f" {answer}")


def opening() -> list[Message]:
    messages: list[Message] = [{"role": "system", "content": _INSTRUCTION}]
    for note, answers in _NOTES:
        reply = "\n".join(_answered(question, answer) for question, answer in answers)
        messages += [{"role": "user", "content": f"Note: {note}"}, {"role": "assistant", "content": reply}]
    return messages
