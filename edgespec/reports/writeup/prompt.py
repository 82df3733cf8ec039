"""The worked examples that come before every note. They hold nothing of the user's, so they are computed once."""

from edgespec.reports.extraction.prompt import asked
from edgespec.text.messages import Message

OPEN, DONE, NEITHER = "open", "done", "neither"
STATE_QUESTION = "Is the problem open or done?"
LANGUAGE_QUESTION = "Which language is the note in?"
RETELL, TIDY, ADDRESS = "Report it.", "Copy it, with good grammar.", "Say it to the reader."

_INSTRUCTION = (
    "You turn rough work notes into plain sentences for a report. Keep the note's own words, numbers and names, and "
    "add nothing. Never say that something was done unless the note does."
)


def translation_question(language: str, is_literal: bool = False) -> str:
    return f"Translate it {'word for word ' * is_literal}into {language}."


def term_question(language: str) -> str:
    return f"What is this term in {language}?"


_NOTES = (
    (
        "Dryer won't drain. door seal split. fitted new seal, flushed trap",
        (
            (STATE_QUESTION, DONE),
            (
                RETELL,
                "The dryer would not drain and the door seal was split, so we fitted a new seal and flushed the trap.",
            ),
        ),
    ),
    (
        "rm 12 window stuck - latch possibly bent. Cleaned it, advised tenant where to get one, needs 2 screws",
        (
            (STATE_QUESTION, OPEN),
            (
                RETELL,
                "The room 12 window is stuck and the latch is possibly bent; we cleaned it and advised the tenant "
                "where to get one, and it needs 2 screws.",
            ),
        ),
    ),
    (
        "It was a busy day. A cook was lifting a pot when the handle gave way and it landed on her left foot. The pot "
        "was new. She saw a nurse on 3 May.",
        (
            (STATE_QUESTION, NEITHER),
            (RETELL, "A cook was lifting a pot when the handle gave way and it landed on her left foot."),
        ),
    ),
    (
        "replace worn gate hinge. lamp flickers",
        (
            (STATE_QUESTION, OPEN),
            (RETELL, "We need to replace the worn gate hinge, and the lamp flickers."),
            (TIDY, "Replace the worn gate hinge. The lamp flickers."),
            (translation_question("Spanish"), "Hay que cambiar la bisagra gastada de la verja, y la lámpara parpadea."),
        ),
    ),
    (
        "Tür klemmte. Scharnier geölt",
        (
            (LANGUAGE_QUESTION, "German"),
            (STATE_QUESTION, DONE),
            (translation_question("English"), "The door was sticking, and the hinge was oiled."),
        ),
    ),
    ("shelf", ((term_question("French"), "étagère"),)),
    ("ask him to send the keys", ((ADDRESS, "Could you please send the keys?"),)),
)


def opening() -> list[Message]:
    messages: list[Message] = [{"role": "system", "content": _INSTRUCTION}]
    for note, answers in _NOTES:
        reply = "\n".join(f"{asked(question)} {answer}" for question, answer in answers)
        messages += [{"role": "user", "content": f"Note: {note}"}, {"role": "assistant", "content": reply}]
    return messages
