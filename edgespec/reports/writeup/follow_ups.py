"""What later notes say of something that an earlier one left open."""

import re
from collections import defaultdict
from collections.abc import Sequence

from edgespec.reports.drafting.work import work_in
from edgespec.reports.extraction.note import Note
from edgespec.reports.language import english
from edgespec.reports.language.terms import stem
from edgespec.reports.language.words import Span, Words
from edgespec.reports.record import ABSENT
from edgespec.reports.writeup.entries import Entry
from edgespec.reports.writeup.prompt import DONE, OPEN
from edgespec.reports.writeup.reading import Marker

_RECHECK = re.compile(r"\b(?:re-?check|revisit|come back|try again|next visit)\b", re.IGNORECASE)
# Work that may leave a fault as it was.
_UPKEEP = re.compile(r"(?:chang|topp|servic|clean|greas|oil|wash|spray|dust|treat)ed")
_NO_THING = re.compile(
    r"new|old|need\w*|requir\w*|should|must|please|again|loose|dead|faulty|leaks?|work\w*|fine|bad|\w+(?:ed|ly)"
)
_TAG = re.compile(r"\b[A-Z]{1,4}-?\d{1,5}\b")
_TAG_REACH = 2  # words; one that comes later is likelier a part's or an error's code
# It says where a part is coming from, and asks for nothing more.
_ORDERED = re.compile(r"(?:ordered|on order) (?:from|frm|with)(?: \w+){1,2}")
_FAULTY = re.compile(r"(?:leak|stick|flicker|dripp|replac|repair|fix|clean|chang)ing")


def follow_up(entries: Sequence[Entry], mark: Marker) -> None:
    """Link each open entry to later work on the same thing in the same place. `entries` are in order of time."""
    places, labels = defaultdict(list), dict[Entry, str]()
    for entry in entries:
        labels[entry], place = _place(entry, mark)
        if place:
            places[place].append(entry)
    for place, visits in places.items():
        own = {stem(word) for word in Words(" ".join({place, *(labels[one] for one in visits)})).keys}
        done = [(at, one, _text(one, DONE, mark)) for at, one in enumerate(visits) if one.has(DONE)]
        done_things = [_things(note, Span(0, len(note.words))) - own for _, _, note in done]
        last_days = {labels[one]: one.day for one in visits if one.day}
        for at, entry in enumerate(visits):
            if entry.counts_things and entry.day and entry.day != last_days[labels[entry]]:
                entry.passages = [one for one in entry.passages if not _is_only_a_recheck(one.text)]
            if not entry.has(OPEN):
                continue
            note = _text(entry, OPEN, mark)
            work = work_in(note)
            spans = sorted({*work.pending, *work.faults}) or [Span(0, len(note.words))]
            spans = [span for span in spans if not _ORDERED.fullmatch(note.words.phrase(*span))]
            wanted = [things for span in spans if (things := _things(note, span) - own)]
            for (later_at, later, said), things in zip(done, done_things, strict=True):
                is_same = len({labels[entry], labels[later]} - {""}) < 2
                if is_same and _follows(later, entry, later_at > at) and any(one & things for one in wanted):
                    entry.later.append(later)
                    wanted = [one for one in wanted if not (one <= things and _mends(said, note))]
                    if work_in(said).fixed:
                        wanted = [one for one in wanted if not one <= _cleared(entry, later, mark)]
                    entry.is_closed = not wanted


def _cleared(entry: Entry, later: Entry, mark: Marker) -> set[str]:
    """A corrected report is told by its record. These are its words, if `later` found none of its faults."""
    faults = {name for name, _, _ in entry.findings()}
    is_gone = faults and faults <= {name for name, _, _ in later.findings(ABSENT)}
    if not (is_gone and getattr(entry.report, "changes", None)):
        return set()
    note = mark(" ".join(one.text for one in entry.passages if one.is_worded), entry.template)
    return _things(note, Span(0, len(note.words)))


def _text(entry: Entry, state: str, mark: Marker) -> Note:
    return mark(" ".join(one.text for one in entry.passages if one.state == state), entry.template)


def _is_only_a_recheck(text: str) -> bool:
    """Which a later visit has met."""
    return bool(_RECHECK.search(text)) and not re.search(r"\w[,;.] \w| and ", text.rpartition(", so ")[2])


def _follows(later: Entry, entry: Entry, is_listed_after: bool) -> bool:
    """A date that can be read in two ways must give the same answer in both."""
    if bool(later.day) == bool(entry.day):
        return is_listed_after
    before, after = ([one.day] if one.day else one.possible_days for one in (entry, later))
    return bool(before and after) and max(before) < min(after)


def _place(entry: Entry, mark: Marker) -> tuple[str, str]:
    """Its own, or else the first thing with a number, such as "room 12".

    A tag such as "P-3" names a thing by itself, so the word for the thing, if there is one, is given apart.
    """
    if entry.place:
        label, name = entry.place
        if not _TAG.fullmatch(name):
            return "", f"{label} {name}".casefold()
        is_kind = entry.report.record.get("equipment") or "equipment" not in entry.report.record
        return label.casefold() if is_kind else "", name.replace("-", "").casefold()
    note = mark(entry.text, entry.template)
    words = note.words

    def is_label(index: int) -> bool:
        key = words.key(index)
        return key.isalpha() and key not in english.COMMON_WORDS and not _NO_THING.fullmatch(key)

    undated = [index for index, word in enumerate(words.all) if index not in note.calendar and not word.is_mark]
    for before, index in list(zip([-1, *undated], undated, strict=False))[:_TAG_REACH]:
        if tag := _TAG.match(words.text, words.all[index].offset):
            return words.key(before) * is_label(before), tag[0].replace("-", "").casefold()
    for index in range(len(words) - 1):
        key, number = words.keys[index : index + 2]
        if is_label(index) and number.isdigit() and index + 1 not in note.calendar:
            return "", f"{key} {number}"
    return "", ""


def _things(note: Note, span: Span) -> set[str]:
    keys = (note.words.keys[index] for index in span.indexes if index not in note.calendar)
    small = english.FUNCTION_WORDS | english.ORDERS | english.IRREGULAR.keys()
    return {
        stem(key)
        for key in keys
        if key.isalpha()
        and key not in small
        and not (_NO_THING.fullmatch(key) or _FAULTY.fullmatch(key) or english.NEGATIVES.fullmatch(key))
    }


def _mends(later: Note, earlier: Note) -> bool:
    """Upkeep does only if it is what was asked for."""
    asked = set(map(stem, earlier.words.keys))
    verbs = (key for key in later.words.keys if english.WORK.fullmatch(key) or english.MENDING.fullmatch(key))
    return bool(work_in(later).fixed) or any(not _UPKEEP.fullmatch(key) or stem(key) in asked for key in verbs)
