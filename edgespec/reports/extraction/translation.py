"""A template's units and cues in a language for which it has no words. The model is asked, a word at a time."""

import math

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.prompt import english_question
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.language.foreign import ENGLISH, gloss_of

_MOST_WORDS = 8
_LEAST_CHANCE = 0.3


def with_translations(note: Note, questions: Questions) -> Note:
    template = note.template
    if note.language == ENGLISH or note.language in template.languages:
        return note
    terms = [term for field in template.fields for term in (*field.units, *field.cues)]
    for unit in template.findings.units if template.findings else ():
        terms += [unit.split()[-1]]
    terms = list(dict.fromkeys(term for term in terms if term.isalpha()))
    beside = (at for one in note.quantities for at in (one.span.start - 1, one.span.end, one.span.end + 1))
    unknown = list(dict.fromkeys(note.words.all[at].text for at in beside if note.is_free(at)))[:_MOST_WORDS]
    found = []
    for word in unknown if terms else ():
        scores = questions.likelihoods(english_question(word), terms)
        if math.exp(max(scores)) >= _LEAST_CHANCE:
            found.append((word, terms[scores.index(max(scores))]))
    return note.with_gloss(gloss_of(found)) if found else note
