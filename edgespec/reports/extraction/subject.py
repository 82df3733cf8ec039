"""Refusing text that is plainly about something else. A note is never refused merely for lacking a listed word."""

import functools

from edgespec.errors import InputError
from edgespec.reports.extraction.lexicon import Lexicon
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.prompt import GENRE_QUESTION, OTHER_GENRES, WORK_NOTE, subject_question
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.template import Template
from edgespec.reports.template_file import built_in_templates, load_template

# A small model says yes to nearly anything, so less than this is a doubt. It takes a second sign to refuse.
_LEAST_CHANCE = 0.85
_LEAST_GENRE_CHANCE = 0.2
_ENOUGH_TERMS = 2


def check_subject(note: Note, questions: Questions) -> None:
    subject, terms = note.template.subject, count_terms(note)
    if terms >= _ENOUGH_TERMS or len(note.words) == 1:  # one word is not plainly about anything
        return
    questions.turn_to(note.plain())
    if (chance := questions.chance_of_yes(subject_question(subject))) >= _LEAST_CHANCE:
        return
    work, *others = questions.first_words(GENRE_QUESTION, [WORK_NOTE, *OTHER_GENRES])
    is_another_trade = not terms and any(
        count_terms(Note(note.words.text, *other)) > _ENOUGH_TERMS
        for other in built_in_lexicons()
        if other[0].subject != subject
    )
    is_another_genre = max(others) > _LEAST_GENRE_CHANCE and sum(others) > work * (1 if chance < 0.5 else 3)
    if is_another_genre or is_another_trade:
        raise InputError(
            f"the note doesn't seem to be about {subject}, so no report was written; see --template and --force"
        )


@functools.cache
def built_in_lexicons() -> list[tuple[Template, Lexicon]]:
    return [(template, Lexicon(template)) for template in map(load_template, built_in_templates())]


def count_terms(note: Note) -> int:
    """How many of its template's terms a note has. A finding counts for two."""
    lexicon, names = note.lexicon, [field.key for field in note.template.fields if field.type in ("name", "boolean")]
    terms = [
        *note.ignored,
        *(mention for found in note.choices.values() for mention in found),
        *(mention for key in names for mention in note.cues[key]),
        *(mention for finder in (lexicon.keywords, *lexicon.units.values()) for mention in note.find(finder)),
    ]
    return len({mention.spelling for mention in terms}) + 2 * len({mention.spelling for mention in note.mentions})
