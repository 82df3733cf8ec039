"""The worked examples that come before every note. They are the same for all templates, so they are computed once."""

from edgespec.text.messages import Message

NOT_STATED, NONE = "not stated", "none"
GENRE_QUESTION, WORK_NOTE = "What kind of text is this?", "work note"
OTHER_GENRES = (
    "recipe", "question", "poem", "story", "news", "request", "greeting", "chat", "code", "joke", "advertisement",
    "meeting", "financial", "shopping", "personal", "review", "weather", "travel",
)  # fmt: skip
ACTIONS_QUESTION = "What treatment or repair is named?"

_INSTRUCTION = "Answer by copying the note's own words, and add nothing. If the note doesn't say, answer: not stated."


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def subject_question(subject: str) -> str:
    return f"Is this note about {subject}?"


def list_question(noun: str) -> str:
    return f"List every {noun} named."


def kind_question(words: str, noun: str) -> str:
    return f'Is "{words}" the name of {with_article(noun)}?'


def being_question(noun: str) -> str:
    return f'Is "{noun}" a person or a thing?'


def part_question(name: str) -> str:
    return f'Which part has "{name}"?'


def english_question(words: str) -> str:
    return f'What is "{words}" in English?'


_DRAFTS = (
    (
        "Summarise the visit.\nFacts: Date: 2019-02-08. Wing: east. Binding: vellum. Shelves examined: 9. "
        "Mould (2 shelves), woodworm (4 per board) and dust were present. Silverfish was absent. Moth was not checked.",
        "On 2019-02-08, 9 shelves were examined in the east wing (vellum). Mould (2 shelves), woodworm (4 per board) "
        "and dust were present, and silverfish was absent. Moth was not checked.",
    ),
)
# Each note, with its questions and answers. An answer can only quote its own note, so nothing leaks from these.
_NOTES = (
    (
        "Preheat the oven and whisk two eggs with the sugar.",
        ((subject_question("repairing a bicycle"), "no"), (GENRE_QUESTION, "recipe")),
    ),
    ("Who built Rome?", ((GENRE_QUESTION, "question"),)),
    (
        "A cook was lifting a pot when the handle gave way and it landed on her left foot, leaving a swollen toe. "
        "She saw a nurse on 3 May.",
        (
            (subject_question("a mishap at work"), "yes"),
            ("What kind of mishap was it? (slip, falling object, scald)", "falling object"),
            (list_question("injury"), "swollen toe"),
            ("On what date did it happen?", NOT_STATED),
            ("In what place did it happen?", NOT_STATED),
            ("What object was involved?", "pot"),
            (being_question("handle"), "thing"),
            (being_question("nurse"), "person"),
            ("Did she go home?", NOT_STATED),
            (ACTIONS_QUESTION, NONE),
        ),
    ),
    (
        "won't drain, door seal split. Tür klemmt. fuse ok. fitted new seal and flushed the trap",
        (
            (GENRE_QUESTION, WORK_NOTE),
            (subject_question("checking books for pests"), "no"),
            ("Is the appliance usable?", "no"),
            (list_question("defect"), "won't drain, door seal split, Tür klemmt"),
            (part_question("split"), "door seal"),
            (part_question("won't drain"), NOT_STATED),
            (english_question("Tür"), "door"),
            (ACTIONS_QUESTION, "fitted new seal, flushed the trap"),
        ),
    ),
    (
        "east wing library, went through 8 no sorry 9 shelves, mould on 2 shelves (last month 5), carpet beetle grubs "
        "in the spines, looked for silverfish, none. house spiders, damp floor. moths next time. gate code 41",
        (
            (subject_question("checking books for pests"), "yes"),
            (list_question("pest or blight"), "mould, carpet beetle, silverfish, moths"),
            (kind_question("damp floor", "pest or blight"), "no"),
            (kind_question("silverfish", "pest or blight"), "yes"),
            (kind_question("house spiders", "pest or blight"), "no"),
            ("How many shelves were examined in total?", "9"),
            ("Who is the keeper?", NOT_STATED),
            ("Which wing?", "east"),
            ("Was silverfish found?", "no"),
            ("Was mould found?", "yes"),
            ("Was moth found?", "not checked"),
            ("What is the count for mould?", "2"),
        ),
    ),
)


def asked(question: str) -> str:
    return f"Q: {question}\nA:"


def opening(*, brief: bool = False) -> list[Message]:
    """A `brief` one leaves room for a long note."""
    notes = [
        (f"Note: {note}", "\n".join(f"{asked(question)} {answer}" for question, answer in answers))
        for note, answers in (_NOTES[-1:] if brief else _NOTES)
    ]
    messages: list[Message] = [{"role": "system", "content": _INSTRUCTION}]
    for request, reply in (*_DRAFTS, *notes):
        messages += [{"role": "user", "content": request}, {"role": "assistant", "content": reply}]
    return messages
