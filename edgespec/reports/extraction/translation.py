"""A template's units and cues in words that it lacks. In a language that it lacks, the model is asked."""

import math
from collections.abc import Iterator

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.prompt import english_question
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.language.foreign import ENGLISH, gloss_of, small_words
from edgespec.reports.language.words import Words

_MOST_WORDS = 8
_LEAST_PART = 3  # letters
_LEAST_CHANCE = 0.3


def _compound_units(note: Note) -> Iterator[tuple[str, str]]:
    """A compound after a number counts what its last part does: "Betriebsstunden" are "Stunden"."""
    known = {**small_words()[note.language], **note.lexicon.languages[note.language]}
    units = [note.lexicon.count_units, *note.lexicon.units.values()]
    for at in (one.span.end for one in note.quantities if note.is_free(one.span.end)):
        key = note.words.keys[at]
        for start in range(_LEAST_PART, len(key) - _LEAST_PART):
            if (meaning := known.get((key[start:],))) and any(one.find(Words(meaning)) for one in units):
                yield key, meaning
                break


def with_translations(note: Note, questions: Questions) -> Note:
    template = note.template
    if note.language == ENGLISH:
        return note
    if note.language in template.languages:
        return note.with_gloss(gloss_of(compounds)) if (compounds := list(_compound_units(note))) else note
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
