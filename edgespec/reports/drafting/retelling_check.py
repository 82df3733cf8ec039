"""Checking a retelling against the very words that it retells, in a note of any trade.

`fact_check` holds a draft to a record. Here there may be none, so the two texts' words are lined up one to one. A
draft may add grammar. It may not add, drop or move a word that says something, or change whether a job is done.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from edgespec.reports.drafting.work import clauses, is_order, is_undone, work_in
from edgespec.reports.extraction.note import Note
from edgespec.reports.language import english
from edgespec.reports.language.numerals import format_number
from edgespec.reports.language.terms import slips, stem
from edgespec.reports.language.words import Span

NOT, MAYBE = "<not>", "<maybe>"
# Small words that change what is said all the same.
_TELLING = english.words_of("after because before by from if more most off only or out over than under up")
_GRAMMAR = (english.FUNCTION_WORDS - _TELLING) | english.words_of("having itself please")
_WANTING = frozenset(map(stem, ["need", "require"]))
_PEOPLE = frozenset(map(stem, ["employee", "worker", "person"]))
_THINGS = frozenset(map(stem, ["device", "unit", "machine"]))
_HELPING = english.words_of("am are be been is need needed needs was were")
_NEGATIVE = re.compile(rf"{english.NEGATIVES.pattern}|wouldnt|nil")
_DOUBT = re.compile(r"maybe|might|may|possibl[ey]|poss|probabl[ey]|prob|perhaps|\?")
_PAST = re.compile(r"\w\w+ed")
_LONG_WORD = 7  # letters; with fewer, one slip makes another word, as "triac" and "trial"


@dataclass(frozen=True)
class _Term:
    """A word that says something, or a number."""

    stem: str
    text: str
    index: int
    clause: Span
    is_number: bool
    is_past: bool
    is_undone: bool


def _is_past(key: str) -> bool:
    return bool(_PAST.fullmatch(key) and not key.endswith("eed")) or (key in english.IRREGULAR and key[-1] in "dkmnt")


def _pieces(note: Note) -> Iterator[Span]:
    """Clauses, with "cleaned the filter and replaced the hose" as two."""
    words = note.words

    def is_verb(index: int) -> bool:
        return _is_past(words.keys[index]) or words.keys[index] in english.ORDERS

    for start, end in clauses(words):
        for index in range(start, end):
            if words.keys[index] == "and" and any(map(is_verb, range(index + 1, end))):
                yield Span(start, index)
                start = index + 1
        yield Span(start, end)


def _terms(note: Note) -> list[_Term]:
    words, terms = note.words, list[_Term]()
    numbers = {one.span.start: format_number(one.value) for one in note.numerals}
    for clause in _pieces(note):
        is_doubted = False
        for index in range(clause.start, clause.end + (words.key(clause.end) == "?")):
            key, word = words.keys[index], words.all[index]
            if index in note.headers or (index in note.numbers and index not in numbers):
                continue
            if index in numbers:
                name = numbers[index]
            elif _DOUBT.fullmatch(key) and index not in note.calendar:
                name, is_doubted = "" if is_doubted else MAYBE, True
            elif _NEGATIVE.fullmatch(key):
                name = NOT
            elif word.is_mark:
                name = {"%": "percent", "<": "under", ">": "over"}.get(key, "")
            else:
                # "Shed A" has a name.
                is_name = word.text == "A" and index > words.sentence(index).start
                name = "" if key in _GRAMMAR and not is_name else stem(key)
            if name:
                undone = is_order(words, index) or is_undone(words, clause, index)
                terms.append(
                    _Term(name, word.text, index, clause, key[0].isdigit() or index in numbers, _is_past(key), undone)
                )
    return terms


class RetellingCheck:
    """A fault is worded to follow "the draft"."""

    def __init__(self, note: Note, is_common_word: Callable[[str], bool], *, is_open: bool = False) -> None:
        """`is_open` says that the note leaves something to do, whether or not its words show it."""
        self._note, self._is_common_word, self._work = note, is_common_word, work_in(note)
        self._is_open = is_open or bool(self._work.pending)
        terms = _terms(note)
        self._free = _WANTING if self._is_open else frozenset[str]()
        if (nameless := _PEOPLE if note.template.personal else _THINGS).isdisjoint(one.stem for one in terms):
            self._free |= nameless  # for the subject that shorthand leaves out
        self._terms = [one for one in terms if one.stem not in self._free]

    def fault(self, draft: Note) -> str:
        """Empty if there is none."""
        terms = self._respelt([one for one in _terms(draft) if one.stem not in self._free])
        if fault := next(self._words(terms), ""):
            return fault
        own = defaultdict(list)
        for term in reversed(self._terms):
            own[term.stem].append(term)
        pairs = [(term, own[term.stem].pop()) for term in terms]
        return next(itertools.chain(self._order(draft, pairs), self._jobs(draft, pairs), self._subjects(draft)), "")

    def added(self, draft: Note) -> list[str]:
        """The draft's words that say something, and that the note lacks."""
        known = {one.stem for one in self._terms} | self._free
        return [one.text for one in _terms(draft) if one.stem not in known]

    def _respelt(self, terms: list[_Term]) -> list[_Term]:
        """A word that mends one of the note's slips or abbreviations stands for it."""
        known, used = {one.stem for one in self._terms}, {one.stem for one in terms}
        rough = [
            one
            for one in self._terms
            if one.stem not in used and one.text.isalpha() and one.text[1:].lower() == one.text[1:]
        ]

        def stands_for(word: str, text: str) -> bool:
            if len(text) >= _LONG_WORD:
                return text.islower() and not self._is_common_word(text) and slips(word, text) <= 1
            letters = iter(word)
            is_clipped = text.islower() and not re.search("[aeiouy]", text)
            return is_clipped and word[0] == text[0] and all(one in letters for one in text)

        def meant(term: _Term) -> _Term:
            own = (one for one in rough if term.stem not in known and stands_for(term.text.lower(), one.text))
            return replace(term, stem=next(own, term).stem)

        return list(map(meant, terms))

    def _words(self, terms: list[_Term]) -> Iterator[str]:
        own, said = Counter(one.stem for one in self._terms), Counter(one.stem for one in terms)
        yield from (f'added "{one.text}"' for one in terms if said[one.stem] > own[one.stem])
        yield from (f'left out "{one.text}"' for one in self._terms if own[one.stem] > said[one.stem])

    def _order(self, draft: Note, pairs: list[tuple[_Term, _Term]]) -> Iterator[str]:
        """Only a clause's verb may move, as from "broken hinge" to "the hinge is broken"."""

        def may_move(term: _Term) -> bool:
            before = draft.words.key(term.index - 1)
            is_verb = (
                before in _HELPING or before == "we" or (before in ("and", "to") and (term.is_past or term.is_undone))
            )
            return term.stem == MAYBE or (is_verb and not term.is_number)

        for (first, own_first), (second, own_second) in itertools.combinations(pairs, 2):
            is_free = own_first.clause == own_second.clause and NOT not in (first.stem, second.stem)
            if own_first.index > own_second.index and not (is_free and (may_move(first) or may_move(second))):
                yield f'moved "{first.text}"'

    def _jobs(self, draft: Note, pairs: list[tuple[_Term, _Term]]) -> Iterator[str]:
        denied = {one.clause for one in self._terms if one.stem == NOT}
        for term, own in pairs:
            is_job = any(one.fullmatch(term.text.lower()) for one in (english.WORK, english.MENDING, english.FIXED))
            is_wanted = own.is_undone and own.clause not in denied and (is_job or not own.is_past)
            is_wanted |= not own.is_past and (is_job or self._is_open)
            if term.is_past and not term.is_undone and is_wanted:
                yield f'said "{term.text}" of something that the note leaves to be done'
            if term.is_undone and own.is_past and not own.is_undone and own.clause in self._work.done:
                yield f'left "{own.text}" to be done, which the note doesn\'t'
        said = work_in(draft)
        if said.fixed and not self._work.fixed and self._is_open:
            yield "called something fixed that the note doesn't"
        if self._work.pending and not said.pending:
            yield f'left out that something is open: "{self._note.words.quote(self._work.pending[0])}"'
        if said.pending and not self._is_open:
            yield "called something open that the note doesn't"

    def _subjects(self, draft: Note) -> Iterator[str]:
        """Where the note names nobody, "we" may do a job, but not have its fault or its injury."""
        keys, own = draft.words.keys, self._note.words.keys
        for index in (index for index, key in enumerate(keys) if key == "we" and key not in own):
            after = draft.words.key(index + 1)
            is_job = _is_past(after) or after in (
                "need",
                "also",
                "then",
                "have",
                "had",
                "will",
                "should",
                "must",
                "suspect",
                "cut",
                "gave",
                "took",
            )
            if self._note.template.personal or not is_job:
                yield 'added "we"'
        for pronouns in (("he", "him", "his"), ("she", "her")):
            if set(pronouns).isdisjoint(own):
                yield from (f'added "{key}"' for key in keys if key in pronouns)
