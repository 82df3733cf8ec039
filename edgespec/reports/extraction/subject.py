"""Refusing a note that isn't about the template's subject."""

import math

from edgespec.errors import InputError
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.questions import Questions

# How sure the verifier must be, by the number of the template's own terms in the note. With more, it isn't asked.
_LEAST_CHANCE = (0.8, 0.5, 0.2)


def check_subject(note: Note, questions: Questions) -> None:
    lexicon, subject = note.lexicon, note.template.subject
    names = [field.key for field in note.template.fields if field.type == "name"]
    terms = [
        *(mention for mention in (*note.mentions, *note.ignored) if not mention.unlisted),
        *(mention for found in note.choices.values() for mention in found),
        *(mention for key in names for mention in note.cues[key]),
        *(mention for finder in (lexicon.keywords, *lexicon.units.values()) for mention in note.find(finder)),
    ]
    count = len({mention.spelling for mention in terms})
    if count < len(_LEAST_CHANCE):
        chance = math.exp(questions.chances(f"Is this note about {subject}?", ["yes", "no"])[0])
        if chance < _LEAST_CHANCE[count]:
            raise InputError(f"the note doesn't seem to be about {subject}, so no report was written; see --template")
