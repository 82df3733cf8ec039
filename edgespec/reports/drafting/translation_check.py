"""Checking a translation, whose words can't be lined up with the note's. A fault is worded to follow "the draft"."""

import re
from collections.abc import Iterator

from edgespec.reports.drafting.work import work_in
from edgespec.reports.extraction.note import Note
from edgespec.reports.language import english

# Of the note's longer words, this share must be in the translation once it is translated back.
_LEAST_RETURNED = 0.6
_ROOT = 4  # letters
_ONLY_ENGLISH = english.words_of("and been from have it need needs not out that the there this were with")


def translation_fault(note: Note, draft: Note) -> str:
    """In its figures and names, which every language writes alike. Empty if there is none."""
    return next(_faults(note, draft), "")


def _figures(note: Note) -> list[str]:
    """In order. Small numbers are words in many languages, and "one" is also an article."""
    spoken = {one.span.start: f"{one.value:g}" for one in note.numerals if note.is_spoken(one.span) and one.value != 1}
    texts = (spoken.get(index, word.text) for index, word in enumerate(note.words.all))
    return [re.sub(r"\D", "", text).lstrip("0") or "0" for text in texts if text[0].isdigit()]


def _faults(note: Note, draft: Note) -> Iterator[str]:
    own, said = _figures(note), _figures(draft)
    yield from (f'added "{figure}"' for figure in said if figure not in own)
    yield from (f'left out "{figure}"' for figure in own if figure not in said and figure != "1")
    if not (note.dates or draft.dates) and [one for one in own if one in said] != said:
        yield "moved a number"
    known = {word.key for word in note.words.all}
    for index, word in enumerate(draft.words.all if draft.language != "de" else ()):  # it capitalizes every noun
        is_inside = index > draft.words.sentence(index).start and draft.words.all[index - 1].text not in ':-("¿¡'
        is_known = word.key in known or draft.words.keys[index] in (*note.words.keys, "i") or index in draft.calendar
        if word.text[0].isupper() and is_inside and not is_known:
            yield f'added "{word.text}"'
    words = [word.key for word in draft.words.all if word.key.isalpha()]
    if len(words) > 2 and sum(word in known for word in words) > 0.7 * len(words):
        yield "was not translated"


def is_still_english(draft: Note) -> bool:
    """A model may only reword it. One such word may be in a name or a label."""
    return len(_ONLY_ENGLISH & {word.text.lower() for word in draft.words.all}) > 1


def survives_return(note: Note, returned: Note) -> bool:
    """Whether a translation from English, once it is translated back, still says what the note does."""
    letters = "".join(word.key for word in returned.words.all)
    longer = {word.key for word in note.words.all if word.key.isalpha() and len(word.key) >= _ROOT}
    longer -= english.FUNCTION_WORDS
    if sum(key[: _ROOT + 1] in letters for key in longer) < _LEAST_RETURNED * len(longer):
        return False
    if _denies(note) != _denies(returned):
        return False
    own, said = work_in(note), work_in(returned)
    return (bool(own.pending), bool(own.done)) == (bool(said.pending), bool(said.done))


def _denies(note: Note) -> bool:
    return any(map(english.NEGATIVES.fullmatch, note.words.keys))
