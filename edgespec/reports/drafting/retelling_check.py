"""Checking a retelling against the very words that it retells, in a note of any trade.

`fact_check` holds a draft to a record. Here there may be none, so the two texts' words are lined up: each must be the
note's, stand with the same neighbours, and be denied, doubted or left undone wherever the note's is.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from edgespec.reports.drafting.work import clauses, is_order, is_undone, work_in
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.language import english
from edgespec.reports.language.dates import Dated
from edgespec.reports.language.numerals import format_number
from edgespec.reports.language.terms import slips, stem
from edgespec.reports.language.words import Span

# These only join or report, so any draft may use them.
_LINKING = frozenset(
    stem(word)
    for word in english.words_of(
        """also although appear because cause due find following having include involve lead note occur order record
        remain report result since state sustain suffer then there thing unit upon use whose itself himself herself
        them being make issue problem show see become experience item now next number per"""
    )
)
_SIDES = english.words_of("left right front rear upper lower north south east west")
_PREPOSITIONS = english.words_of(
    """about across after against along and around at before between by during for from in into near of on onto or
    over through to under when where with without"""
)
_PEOPLE = frozenset(["employee", "worker", "person"])
_DOUBT = re.compile(rf"{english.UNSURE.pattern}|\b(?:poss|prob|likely|seem\w*|appear\w*|may|could(?! not)|think)\b")
_WANTING = frozenset(map(stem, ["need", "require", "still", "yet"]))
_NEGATIVE = re.compile(rf"{english.NEGATIVES.pattern}|wouldnt|unable|nil|neg|zero")
# Words stand together if no more than one comes between them.
_NEAR = 2


@dataclass(frozen=True)
class _Term:
    """A word that says something, a number or a template's term."""

    stem: str
    text: str
    index: int
    sentence: int
    clause: Span
    joint: str  # the prepositions between it and the term before
    is_number: bool
    is_verb: bool  # as far as its ending shows
    denied: int  # 1 if it comes first after a negative in its clause, 2 if later
    undone: bool

    @property
    def is_exact(self) -> bool:
        return self.is_number or self.stem in map(stem, _SIDES)


def _terms(note: Note) -> list[_Term]:
    words, terms = note.words, list[_Term]()
    whole = {one.span.start: (one.span.end, format_number(one.value)) for one in note.numerals}
    if note.counts_things:
        whole |= {one.span.start: (one.span.end, one.meanings[0]) for one in note.mentions if not one.unlisted}
    for clause in clauses(words):
        joint, denied, skip = list[str](), 0, 0
        for index in clause.indexes:
            key, word = words.keys[index], words.all[index]
            if index < skip or word.is_mark or index in note.calendar or index in note.headers:
                continue
            skip, name = whole.get(index, (0, stem(key)))
            if _NEGATIVE.fullmatch(key) and index not in whole:
                denied = 1
            elif key in _PREPOSITIONS:
                joint.append(key)
                denied *= key not in ("and", "after", "when", "before")
            elif index in whole or key in _SIDES or not (key in english.FUNCTION_WORDS or _DOUBT.fullmatch(key)):
                is_verb = key in english.IRREGULAR or bool(re.search(r"\w\w(?:ed|ing|ly)$", key))
                undone = is_order(words, index) or is_undone(words, clause, index)
                place = index, words.sentence(index).start, clause, " ".join(joint)
                terms.append(_Term(name, word.text, *place, index in note.numbers, is_verb, denied, undone))
                joint, denied = [], denied and (1 if name in _LINKING else 2)
    return terms


def _is_same_day(first: Dated, second: Dated) -> bool:
    if first.date is None and first.month_day:
        days = [(day.month, day.day) for day in (second.date, second.swapped) if day]
        return first.month_day in (*days, second.month_day)
    return first.date in (second.date, second.swapped)


class RetellingCheck:
    """A fault is worded to follow "the draft"."""

    def __init__(self, note: Note, is_common_word: Callable[[str], bool], *, is_open: bool = False) -> None:
        """`is_open` says that the note leaves something to do, whether or not its words show it."""
        self._note, self._is_common_word, self._work = note, is_common_word, work_in(note)
        self._is_open = is_open or bool(self._work.pending)
        self._terms = _terms(note)
        self._places: dict[str, list[int]] = {}
        for at, term in enumerate(self._terms):
            self._places.setdefault(term.stem, []).append(at)

    def fault(self, draft: Note, *, is_translation: bool = False) -> str:
        """Empty if there is none. A translation's words can't be lined up, so less of it is checked."""
        terms = _terms(draft)
        if not terms:
            return "said nothing"
        faults = [self._figures(draft, terms), self._things(draft), self._state(draft)]
        if is_translation:
            faults.append(self._translated(draft, terms))
        else:
            terms = self._respelt(terms)
            faults += [self._words(terms), self._pairs(terms), self._denials(draft, terms)]
            faults += [self._doubts(draft, terms), self._jobs(draft, terms)]
        return next(itertools.chain(*faults), "")

    def unknown_share(self, draft: Note) -> float:
        terms = [term for term in _terms(draft) if not term.is_number]
        return sum(term.stem not in self._places for term in terms) / max(len(terms), 1)

    def _figures(self, draft: Note, terms: list[_Term]) -> Iterator[str]:
        note = self._note
        for dated in draft.dates:
            if not any(_is_same_day(dated, own) for own in note.dates):
                yield f"had a date, {draft.words.quote(dated.span)}, that isn't in the note"
        times = {re.sub(r"[\W_]", "", note.words.phrase(*span)) for span in note.times}
        for span in draft.times:
            if re.sub(r"[\W_]", "", draft.words.phrase(*span)) not in times:
                yield f"had a time, {draft.words.quote(span)}, that isn't in the note"
        for term in terms:
            if term.is_number and term.stem not in self._places and draft.words.key(term.index) != "one":
                yield f"had a number, {term.text}, that isn't in the note"

    def _things(self, draft: Note) -> Iterator[str]:
        """Those that the template counts: each with its own status and its own numbers."""
        note = self._note
        for mention in draft.mentions if draft.counts_things else ():
            own = [one for one in note.mentions if set(one.meanings) & set(mention.meanings)]
            name = draft.words.quote(mention.span)
            if not own:
                yield f"named {name}, which isn't in the note"
            elif polarity(draft, mention).status not in {polarity(note, one).status for one in own}:
                yield f"disagreed with the note on whether {name} was found"
        counts = _counts(note)
        for value, things in _counts(draft).items() if draft.counts_things else ():
            if value in counts and things.isdisjoint(counts[value]):
                yield f"gave the number {format_number(value)} to the wrong thing"

    def _state(self, draft: Note) -> Iterator[str]:
        own, said = self._work, work_in(draft)
        is_english = self._note.language == "en"
        if said.fixed and not own.fixed and (self._is_open or (is_english and not own.done)):
            yield "called something fixed that the note doesn't"
        if said.done and not own.done and self._is_open and is_english:
            yield "called something done that the note doesn't"

    def _translated(self, draft: Note, terms: list[_Term]) -> Iterator[str]:
        own = set(self._note.words.keys) | {word.key for word in self._note.words.all}
        for term in terms if draft.language != "de" else ():  # which capitalizes every noun
            word = draft.words.all[term.index]
            if (
                word.text[0].isupper()
                and term.index > term.sentence
                and not own & {word.key, draft.words.key(term.index)}
            ):
                yield f"had a name, {word.text}, that isn't in the note"
        if self._note.language != "en" and any(map(_NEGATIVE.fullmatch, self._note.words.keys)):
            return
        if self._note.language == "en" and any(map(_NEGATIVE.fullmatch, own)) > any(
            map(_NEGATIVE.fullmatch, draft.words.keys)
        ):
            yield "left out a denial"

    def _respelt(self, terms: list[_Term]) -> list[_Term]:
        """A word that mends one of the note's slips or abbreviations stands for it."""
        used = {term.stem for term in terms}
        rough = [
            one
            for one in self._terms
            if one.stem not in used
            and not one.is_exact
            and (len(one.text) < 5 or not self._is_common_word(one.text.lower()))
        ]

        def meant(term: _Term) -> _Term:
            if term.stem in self._places or term.is_exact:
                return term
            own = next((one for one in rough if _spells(term.text.lower(), one.text.lower())), None)
            return replace(term, stem=own.stem) if own else term

        return list(map(meant, terms))

    def _words(self, terms: list[_Term]) -> Iterator[str]:
        keys = self._note.words.keys
        allowed = _LINKING | (_WANTING if self._is_open or self._work.pending else frozenset())
        allowed |= set(map(stem, _PEOPLE)) if not english.PEOPLE.isdisjoint(keys) else set()
        allowed |= {"percent"} if "%" in keys else set()
        for term in terms:
            if term.stem not in self._places and term.stem not in allowed and not term.is_number:
                yield f'had a word, "{term.text}", that isn\'t in the note'

    def _pairs(self, terms: list[_Term]) -> Iterator[str]:
        """Two words that the draft puts together, where the note has another in the place of one of them."""
        known = [term for term in terms if term.stem in self._places]
        for at, (first, second) in enumerate(itertools.pairwise(known)):
            is_exact = (first.is_exact or second.is_exact) and not second.joint
            if first.clause != second.clause or "and" in second.joint or self._are_near(first, second, is_exact):
                continue
            beside = {term.stem for term in known[max(at - 1, 0) : at + 3] if term.clause == first.clause}
            for kept, put, step in ((first, second, 1), (second, first, -1)):
                for rival, joint in self._neighbours(kept, step):
                    is_alike = (rival.is_verb, rival.is_number) == (put.is_verb, put.is_number) and not put.is_verb
                    if is_alike and joint == second.joint and (rival.stem not in beside or is_exact):
                        yield f'put "{put.text}" with "{kept.text}", where the note has "{rival.text}"'

    def _are_near(self, first: _Term, second: _Term, is_exact: bool) -> bool:
        reach, terms = 1 if is_exact else _NEAR, self._terms
        return any(
            abs(one - other) <= reach
            and (
                terms[one].clause == terms[other].clause
                or (other - one == 1 and terms[one].sentence == terms[other].sentence)
            )
            for one, other in itertools.product(self._places[first.stem], self._places[second.stem])
        )

    def _neighbours(self, term: _Term, step: int) -> Iterator[tuple[_Term, str]]:
        """In the note, with what joins them. A verb's subject may follow it there, as in "replaced belt"."""
        for at, way in itertools.product(
            self._places[term.stem], (step, -step) if term.is_verb and step < 0 else (step,)
        ):
            if 0 <= at + way < len(self._terms) and (other := self._terms[at + way]).clause == self._terms[at].clause:
                yield other, self._terms[max(at, at + way)].joint

    def _own(self, term: _Term) -> list[_Term]:
        return [self._terms[at] for at in self._places.get(term.stem, ())]

    def _denials(self, draft: Note, terms: list[_Term]) -> Iterator[str]:
        def has_negative(note: Note, term: _Term) -> bool:
            return any(map(_NEGATIVE.fullmatch, note.words.keys[slice(*term.clause)]))

        answered = {one.sentence for one in self._terms if _is_answered_no(self._note, one)}
        for term in terms:
            own = self._own(term)
            is_denied = any(has_negative(self._note, one) or one.sentence in answered for one in own)
            if term.denied == 1 and term.stem not in _LINKING and not is_denied and term.stem not in _WANTING:
                yield f'denied "{term.text}", which the note doesn\'t'
            if own and all(one.denied == 1 for one in own) and not has_negative(draft, term):
                yield f'left out the note\'s denial of "{term.text}"'
        for one in (one for one in self._terms if one.denied == 1 and one.stem not in _LINKING):
            said = [term for term in terms if term.stem == one.stem]
            if len(said) >= len(self._places[one.stem]) > 1 and not any(has_negative(draft, term) for term in said):
                yield f'left out the note\'s denial of "{one.text}"'

    def _doubts(self, draft: Note, terms: list[_Term]) -> Iterator[str]:
        def is_doubted(note: Note, term: _Term) -> bool:
            return (
                bool(_DOUBT.search(note.words.phrase(term.clause.start, term.index)))
                or note.words.key(term.clause.end) == "?"
            )

        if not _DOUBT.search(draft.words.phrase(0, len(draft.words))) and "?" not in draft.words.keys:
            for term in terms:
                if (own := self._own(term)) and all(is_doubted(self._note, one) for one in own):
                    yield f'stated "{term.text}" as certain, which the note doesn\'t'

    def _jobs(self, draft: Note, terms: list[_Term]) -> Iterator[str]:
        """What is only wanted isn't told as done, nor the reverse; and nothing that is open goes untold."""
        said, note = work_in(draft), self._note
        for term in terms:
            own, key = self._own(term), draft.words.key(term.index)
            is_past = key.endswith("ed") or english.WORK.fullmatch(key)
            is_job = english.WORK.fullmatch(key) or english.MENDING.fullmatch(key) or english.FIXED.fullmatch(key)
            is_wanted = all(one.undone or (is_job and self._is_pending(one)) for one in own)
            if own and is_past and not term.undone and is_wanted and not any(one.denied for one in own):
                yield f'said "{term.text}" of something that the note leaves to be done'
        stems = {term.stem for term in terms}
        if said.pending and not self._is_open and not _WANTING & self._places.keys():
            yield "called something open that the note doesn't"
        for clause in self._work.pending:
            wanted = {one.stem for one in self._terms if one.clause == clause} - _WANTING - _LINKING
            if len(wanted & stems) < len(wanted) / 2 or not said.pending:
                yield f'left out that something is open: "{note.words.quote(clause)}"'
        for clause in self._work.faults if self._is_open else ():
            wanted = {one.stem for one in self._terms if one.clause == clause} - _LINKING
            if wanted and not wanted & stems:
                yield f'left out a fault: "{note.words.quote(clause)}"'

    def _is_pending(self, term: _Term) -> bool:
        return term.clause in self._work.pending and term.clause not in self._work.done


def _is_answered_no(note: Note, term: _Term) -> bool:
    """As in "mites: none"."""
    following = note.words.keys[term.clause.end + 1 : term.clause.end + 3]
    return bool(following and _NEGATIVE.fullmatch(following[0]) and not "".join(following[1:]).isalnum())


def _counts(note: Note) -> dict[float, set[str]]:
    """For each number, the things that it follows in a sentence."""
    counts: dict[float, set[str]] = {}
    for numeral in note.numerals:
        sentence = note.words.sentence(numeral.span.start)
        near = [one for one in note.mentions if one.span.overlaps(sentence)]
        before = [one for one in near if one.span.end <= numeral.span.start][-1:]
        after = [one for one in near if 0 <= one.span.start - numeral.span.end <= 2][:1]
        if before or after:
            counts.setdefault(numeral.value, set()).update(name for one in before + after for name in one.meanings)
    return counts


def _spells(word: str, rough: str) -> bool:
    if len(rough) >= 5:
        return slips(word, rough) <= 1 + (len(rough) > 8) or word.startswith(rough) or rough.startswith(word)
    is_clipped = len(rough) < 4 or not re.search("[aeiou]", rough[1:])
    letters = iter(word)
    return word[0] == rough[0] and (word.startswith(rough) or (is_clipped and all(one in letters for one in rough)))
