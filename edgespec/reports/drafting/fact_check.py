"""Checking drafted prose against the note and the record."""

from collections.abc import Mapping
from typing import Any

from edgespec.reports.drafting.facts import plain_sentences
from edgespec.reports.extraction.note import Note, indexes_of
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.extraction.quantities import Quantity
from edgespec.reports.extraction.surroundings import measure_after, unit_after, unit_of_count
from edgespec.reports.language import english
from edgespec.reports.language.terms import Mention, singular, stem
from edgespec.reports.language.words import Span, Words, fold
from edgespec.reports.record import PRESENT, UNCHECKED
from edgespec.reports.template import FINDINGS, NOT_CHECKED, OTHER, Field

_LABEL_REACH = 4  # words


def _unit_follows(draft: Note, span: Span) -> bool:
    finders = (draft.lexicon.count_units, *draft.lexicon.units.values())
    is_counted = any(span.end in draft.units_by_start(finder) for finder in finders) or span.end in draft.things
    return is_counted or (draft.words.key(span.end) != "in" and measure_after(draft, span.end) is not None)


def _label_before(draft: Note, field: Field, start: int, reach: int) -> bool:
    labels = {stem(key) for text in (field.label, *field.cues) for key in Words(text).keys} - english.FUNCTION_WORDS
    return any(stem(key) in labels for key in draft.words.keys[max(start - reach, 0) : start])


class FactCheck:
    """A fault is worded to follow "the draft", and never repeats the invention."""

    def __init__(self, note: Note, record: Mapping[str, Any]) -> None:
        self._note, self._record, self._template = note, record, note.template
        template, facts = note.template, plain_sentences(note.template, record)
        self._facts = Note(facts, template, note.lexicon)
        # A value's words are allowed only together, or they could be rearranged into another claim.
        texts = [(field, record[field.key]) for field in template.fields if field.type in ("name", "text", "choice")]
        self._values = [(field, Note(text, template, note.lexicon).words.keys) for field, text in texts if text]
        unvalued = plain_sentences(template, {**record, **{field.key: None for field in template.fields}})
        labels = (word for field in template.fields for word in (field.label, *field.units))
        sources = " ".join([unvalued, template.title, *labels])
        # Products can't all be listed, so it is the allowed words that are.
        self._stems = set(map(stem, [*Words(sources).keys, *english.FUNCTION_WORDS, *english.REPORTING_WORDS]))
        self._entries = {self._name_of(entry): entry for entry in record.get(FINDINGS, ())}
        self._entries |= {
            singular(fold(name)): {"status": UNCHECKED, "count": None} for name in record.get(NOT_CHECKED, ())
        }

    def _name_of(self, entry: Mapping[str, Any]) -> str:
        choice = entry[self._template.findings.key] if self._template.findings else OTHER
        if choice != OTHER:
            return singular(fold(choice))
        named = Note(entry["name"], self._template, self._note.lexicon)
        return singular(fold(named.plain()))

    def sentence_fault(self, sentence: str) -> str:
        draft = Note(sentence, self._template, self._note.lexicon)
        quoted = self._quoted(draft)
        dates = [dated.date for dated in draft.dates if not quoted.issuperset(dated.span.indexes)]
        if any(date is None or date.isoformat() not in self._record.values() for date in dates):
            return "had a date that isn't in the record"
        if any(self._note.words.text.count(draft.words.quote(span)) == 0 for span in draft.times):
            return "had a time that isn't in the note"
        advice = [index for index, key in enumerate(draft.words.keys) if english.ADVICE.fullmatch(key)]
        if not quoted.issuperset([*advice, *(mention.span.start for mention in draft.find(draft.lexicon.treatments))]):
            return "spoke of treatment or gave advice"
        for mention in draft.mentions:
            entry = self._entry_for(draft, mention)
            if entry is None and not quoted.issuperset(mention.span.indexes):
                return "named something that isn't in the record"
            if entry is not None and polarity(draft, mention).status != entry["status"]:
                return "disagreed with the record on what was found"
        if not all(self._is_recorded(draft, quantity, quoted) for quantity in draft.quantities):
            return "had a number that isn't in the record, or gave it to the wrong thing"
        known = quoted | draft.calendar | draft.things | indexes_of(*(numeral.span for numeral in draft.numerals))
        words = (word for index, word in enumerate(draft.words.all) if index not in known and not word.is_mark)
        if any(stem(word.key) not in self._stems for word in words):
            return "used a word that the note doesn't"
        return self._denial_fault(draft, quoted)

    def _quoted(self, draft: Note) -> frozenset[int]:
        """The words that repeat a field's value whole. A number as a name needs its label, and can't take a unit."""
        keys, spans = draft.words.keys, []
        for field, value in self._values:
            for span in (Span(at, at + len(value)) for at in range(len(keys)) if keys[at : at + len(value)] == value):
                is_labelled = span.start not in draft.numbers or _label_before(draft, field, span.start, 2)
                if is_labelled and not (span.end - 1 in draft.numbers and _unit_follows(draft, span)):
                    spans.append(span)
        return indexes_of(*spans)

    def _entry_for(self, draft: Note, mention: Mention) -> Mapping[str, Any] | None:
        names = (draft.plain(mention.span), *mention.meanings)
        return next((self._entries[key] for name in names if (key := singular(fold(name))) in self._entries), None)

    def _is_recorded(self, draft: Note, quantity: Quantity, quoted: frozenset[int]) -> bool:
        """As a finding's count or a field's value, with the right unit; or inside a value that is quoted."""
        unit = unit_of_count(draft, quantity)
        if quoted.issuperset(quantity.span.indexes):
            return True
        return (
            len(quantity.numerals) == 1
            and not quantity.bound
            and (
                self._is_a_count(draft, quantity, unit)
                or any(self._is_in_field(draft, quantity, unit, field) for field in self._template.fields)
            )
        )

    def _is_in_field(self, draft: Note, quantity: Quantity, count_unit: Mention | None, field: Field) -> bool:
        # "Mould was found on 9 shelves" would pass the sample off as a count.
        start = quantity.span.start
        follows_a_thing = any(mention.span.end <= start for mention in draft.mentions)
        as_a_count = follows_a_thing and draft.words.key(start - 1) in ("on", "in", "at", "(")
        is_bare = not count_unit and not _unit_follows(draft, quantity.span)
        has_unit = unit_after(draft, draft.lexicon.units[field.key], quantity) or (
            is_bare and _label_before(draft, field, start, _LABEL_REACH)
        )
        is_value = field.type in ("integer", "number") and self._record[field.key] == quantity.value
        return is_value and bool(has_unit) and not as_a_count

    def _is_a_count(self, draft: Note, quantity: Quantity, unit: Mention | None) -> bool:
        before = [mention for mention in draft.mentions if mention.span.start < quantity.span.start][-1:]
        after = [mention for mention in draft.mentions if mention.span.start == quantity.span.end or not before][:1]
        entries = [self._entry_for(draft, mention) for mention in after or before]
        return any(
            entry and entry["count"] == quantity.value and entry["unit"] == (unit.meanings[0] if unit else None)
            for entry in entries
        )

    def _denial_fault(self, draft: Note, quoted: frozenset[int]) -> str:
        """Each negative has to be one that the record holds."""
        explained = quoted | indexes_of(*(polarity(draft, mention).support for mention in draft.mentions))
        for field in self._template.fields:
            for cue in draft.cues[field.key] if field.type == "boolean" else ():
                said = polarity(draft, cue)
                if cue.span.start not in quoted and self._record[field.key] != (said.status == PRESENT):
                    return "disagreed with the record"
                explained |= indexes_of(said.support)
        negatives = (index for index, key in enumerate(draft.words.keys) if english.NEGATIVES.fullmatch(key))
        return "" if explained.issuperset(negatives) else "denied something that the record doesn't"

    def omits_a_finding(self, text: str) -> bool:
        draft = Note(text, self._template, self._note.lexicon)
        told = [self._entry_for(draft, mention) for mention in draft.mentions]
        listed = (self._entry_for(self._facts, mention) for mention in self._facts.mentions)
        return any(entry and entry["status"] == PRESENT and entry not in told for entry in listed)
