"""Which passages of a note a write-up may tell, and whether each is open or done."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from edgespec.reports import wording
from edgespec.reports.document import one_line
from edgespec.reports.drafting.facts import plain_sentences
from edgespec.reports.drafting.work import clauses, work_in
from edgespec.reports.extraction.note import Note
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.words import Span
from edgespec.reports.writeup.author import Author
from edgespec.reports.writeup.entries import Entry, Passage
from edgespec.reports.writeup.prompt import DONE, NEITHER, OPEN, STATE_QUESTION
from edgespec.reports.writeup.reading import Marker
from edgespec.reports.writeup.retelling import Reteller, shown

# Of a longer note, only the sentences that matter most are retold, a passage at a time.
_TOLD_CHARACTERS, _PASSAGE_CHARACTERS = 450, 300
# A sentence that starts with one of these needs the one before it.
_REFERRING = english.words_of("it that then these they this")
_MOST_SENTENCE_WORDS = 30
_CLOSED = re.compile(r"fixed|done|closed|resolved|repaired|completed?|finished", re.IGNORECASE)
_UNCLOSED = re.compile(
    r"open|new|pending|waiting|in progress|on hold|repairable|end of life|not (?:fixed|done|started)", re.IGNORECASE
)
_SUBJECTS, _SUBJECT_WORDS = english.PEOPLE | english.ARTICLES, 3
_NOTHING_TO_DO = re.compile(
    r"^no(?:ne|thing)?\b|\bno need\b|\bnot (?:\w+ )?(?:necessary|needed|required)", re.IGNORECASE
)
_NO_WORK = re.compile(rf"{english.EXAMINED.pattern}|(?:test|investigat|open|advis|inform|show|report|notic|call|tri)ed")
# How sure the model must be to outweigh a note's words, or to let the note go untold.
_SURE = 0.7


class Sorter:
    def __init__(self, author: Author, mark: Marker, reteller: Reteller) -> None:
        self._author, self._mark, self._reteller = author, mark, reteller

    def sort(self, entry: Entry, *, is_corrected: bool) -> None:
        """Fill in its passages."""
        note, template = self._mark(entry.text, entry.template), entry.template
        if entry.counts_things and wording.findings_of(entry.report):
            entry.is_urgent, entry.passages = _is_urgent(note), list(self._jobs(entry, note))
            return
        pieces = _packed(note, note.sentences())
        translated = [self._reteller.in_english(piece, template) for piece in pieces]
        is_english = translated == pieces or (note.language == ENGLISH and bool(work_in(note).pending))
        said = note if is_english else self._mark(" ".join(translated), template)
        entry.is_urgent = _is_urgent(said)
        state, is_needed = self._state(said, entry)
        # A translation is too unsure to leave anything out by.
        pieces, is_needed = (_packed(note, _telling(note)), is_needed) if is_english else (pieces, True)
        if is_corrected or not pieces:  # a correction outranks the note's own words
            facts = plain_sentences(template, _unsaid(entry)) or plain_sentences(template, entry.report.record)
            entry.passages = [Passage(facts, state, is_needed, is_worded=True)] * bool(facts)
            entry.passages += [Passage(text, OPEN, True) for text in _asked(entry)]
        else:
            entry.passages = [Passage(piece, state, is_needed) for piece in pieces]
            entry.passages += [Passage(text, state, is_needed, is_worded=True) for text in _column_faults(entry)]

    def _state(self, note: Note, entry: Entry) -> tuple[str, bool]:
        """And whether it has to be told. Only a column or the note's own words can make it done."""
        if state := _column_state(entry.columns):
            return state, state == OPEN
        work = work_in(note)
        if note.template.personal:  # an injury is no job, and the care that it "requires" is none either
            is_owed = any(english.OWED.search(note.words.phrase(*one)) for one in work.pending)
            return OPEN if is_owed else NEITHER, is_owed
        if work.pending or (not work.done and (_asked(entry) or _column_faults(entry))):
            return OPEN, True
        if work.done and not work.is_unmended:
            return DONE, False
        if not len(note.words):
            return NEITHER, any(entry.findings())
        text = shown(note)[: 2 * _PASSAGE_CHARACTERS]
        is_open, is_done, is_neither = self._author.chances(text, STATE_QUESTION, (OPEN, DONE, NEITHER))
        if work.faults:
            return NEITHER if is_done > _SURE or work.fixed or _may_be_mended(note, max(work.faults)) else OPEN, True
        return OPEN if is_open > _SURE else NEITHER, is_done + is_neither < _SURE

    def _jobs(self, entry: Entry, note: Note) -> Iterator[Passage]:
        """Beside counted findings, which code words: what the note wants done or finds broken, and what was done."""
        work, wanted = work_in(note), _asked(entry)
        urgent = [one for one in clauses(note.words) if english.URGENT.search(note.words.phrase(*one))]
        faults = [one for one in work.faults if note.things.isdisjoint(one.indexes) and not work.is_mended(one)]
        for clause in sorted({*work.pending, *urgent, *faults}):
            text = note.words.quote(_around(note, clause))
            wanted += [text] if not any(text in one or one in text for one in wanted) else []
        if not re.search(r"[.,;!]", note.words.text):
            wanted = [_from_dictation(self._mark(one, entry.template)) for one in wanted]
        yield from (Passage(text, OPEN, True) for one in dict.fromkeys(wanted) for text in _cut(one))
        for action in wording.actions_of(entry.report):
            text = str(action["quote"])
            if work_in(self._mark(text, entry.template)).done and not any(text in one for one in wanted):
                yield Passage(text, DONE)


def _unsaid(entry: Entry) -> dict[str, Any]:
    """Its record without the day and the place, with which its item begins."""
    said = *(entry.place or ()), entry.day and entry.day.isoformat()
    return {key: None if value in said else value for key, value in entry.report.record.items()}


def _may_be_mended(note: Note, fault: Span) -> bool:
    """By work that no list has, as in "Moved the switch"."""
    phrases = (note.words.phrase(*one) for one in note.sentences() if one.start > fault.start)
    return any(re.match(r"\w+ed (?:the|an?|it)\b", one) and not _NO_WORK.match(one) for one in phrases)


def _from_dictation(note: Note) -> str:
    """Speech has no stops, so a request is taken to run from its subject to the end of its clause."""
    words = note.words
    for clause in work_in(note).pending[:1]:
        if found := english.PENDING.search(phrase := words.phrase(*clause)):
            at = clause.start + len(phrase[: found.start()].split())
            before = range(at - 1, max(at - _SUBJECT_WORDS, clause.start) - 1, -1)
            if words.key(at) in ("remind", "please", "ill"):
                start = next((one.span.start for one in note.mentions if one.span.end == at), at)
            else:
                start = next((one for one in before if words.key(one) in _SUBJECTS), min(before, default=at))
            return words.quote(Span(start, clause.end))
    return words.text


def _is_urgent(note: Note) -> bool:
    return bool(english.URGENT.search(note.words.phrase(0, len(note.words))))


def _column_state(columns: Mapping[str, Any]) -> str:
    cells = (str(cell).strip() for header, cell in columns.items() if str(header).lower().endswith("status"))
    return next(
        (
            DONE if _CLOSED.fullmatch(one) else OPEN
            for one in cells
            if _CLOSED.fullmatch(one) or _UNCLOSED.fullmatch(one)
        ),
        "",
    )


def _asked(entry: Entry) -> list[str]:
    """The record's follow-ups."""
    held = (entry.report.record.get(one.key) for one in entry.template.fields if one.type == "text" and one.cues)
    return [str(text) for text in dict.fromkeys(held) if text and not _NOTHING_TO_DO.search(str(text))]


def _column_faults(entry: Entry) -> list[str]:
    """What a row's other columns say is wanted or out of order."""
    record, asked = entry.report.record, _asked(entry)
    return [
        f"{one.label}: {one_line(wording.value_text(one, value)).rstrip('.')}."
        for one in entry.template.fields
        for value in [record.get(one.key)]
        if entry.is_from_column(one.key) and ((one.denied and value is False) or value in asked)
    ]


def _telling(note: Note) -> list[Span]:
    """Its first sentence, all that say what is open or done, and as many more as fit, those with findings first."""
    work, sentences = work_in(note), note.sentences()
    needed = [*sentences[:1], *work.pending, *work.fixed, *work.done[-1:], *work.faults * (not note.template.personal)]
    needed += [one for one in sentences if english.URGENT.search(note.words.phrase(*one))]
    needed += [cue.span for one in note.template.fields if one.alert_on for cue in note.cues[one.key]]
    telling = [one.span for found in (note.mentions, *note.choices.values()) for one in found]
    needed += [one.span for one in note.mentions[:1]]
    chosen, room = list[Span](), _TOLD_CHARACTERS
    for one in sorted(sentences, key=lambda one: [not any(map(one.overlaps, spans)) for spans in (needed, telling)]):
        room -= len(note.words.quote(one))
        chosen += [one] if room > 0 or any(map(one.overlaps, needed)) else []
    for before, one in reversed(list(itertools.pairwise(sentences))):
        if one in chosen and before not in chosen and note.words.key(one.start) in _REFERRING:
            chosen.append(before)
    return sorted(chosen)


def _packed(note: Note, sentences: list[Span]) -> list[str]:
    """In as few passages as will hold them."""
    passages, words = list[str](), note.words
    for span in (span for span in sentences if words.phrase(*span) not in ("", "other")):  # a form's choice
        for piece in _cut(words.quote(span)):
            piece += "?" if words.key(span.end) == "?" else "" if piece.endswith(".") else "."
            if passages and len(passages[-1]) + len(piece) <= _PASSAGE_CHARACTERS:
                passages[-1] += f" {piece}"
            else:
                passages.append(piece)
    return passages


def _cut(sentence: str) -> list[str]:
    """Dictation may have no full stops, and is cut between words."""
    return re.findall(r"\S.{0,598}(?=\s|$)|\S{1,600}", one_line(sentence))


def _around(note: Note, clause: Span) -> Span:
    """Its sentence, unless that is long or also tells of findings."""
    sentence = note.words.sentence(clause.start)
    is_apart = note.things.isdisjoint(sentence.indexes) and len(sentence.indexes) < _MOST_SENTENCE_WORDS
    return note.trimmed(sentence if is_apart else clause)
