"""Checking drafted prose against the note and the record."""

from collections.abc import Mapping
from typing import Any

from edgespec.reports import english
from edgespec.reports.facts import plain_sentences
from edgespec.reports.note import Note, Quantity, indexes_of
from edgespec.reports.polarity import PRESENT, UNCHECKED, polarity
from edgespec.reports.surroundings import unit_after, unit_of_count
from edgespec.reports.template import FINDINGS, NOT_CHECKED, OTHER, Field
from edgespec.reports.terms import Mention, singular
from edgespec.reports.words import Words, fold

_ENDINGS = ("ation", "ing", "ed", "ly", "e", "y", "i")


def _stem(key: str) -> str:
    key = singular(key)
    for ending in _ENDINGS:
        if key.endswith(ending) and len(key) - len(ending) >= 3:
            key = key.removesuffix(ending)
    return key[:-1] if key[-2:] == key[-1] * 2 else key


class FactCheck:
    """A fault is worded to follow "the draft", and never repeats the invention."""

    def __init__(self, note: Note, record: Mapping[str, Any]) -> None:
        self._note, self._record, self._template = note, record, note.template
        template, facts = note.template, plain_sentences(note.template, record)
        self._facts = Note(facts, template, note.lexicon)
        sources = f"{note.plain()} {note.words.text} {facts} {template.title} {template.subject}"
        # Products can't all be listed, so it is the allowed words that are.
        self._stems = set(map(_stem, [*Words(sources).keys, *english.FUNCTION_WORDS, *english.REPORTING_WORDS]))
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
        if any(dated.date is None or dated.date.isoformat() not in self._record.values() for dated in draft.dates):
            return "had a date that isn't in the record"
        if any(self._note.words.text.count(draft.words.quote(span)) == 0 for span in draft.times):
            return "had a time that isn't in the note"
        if draft.find(draft.lexicon.treatments) or english.ADVICE.search(draft.words.phrase(0, len(draft.words))):
            return "spoke of treatment or gave advice"
        for mention in draft.mentions:
            entry = self._entry_for(draft, mention)
            if entry is None and not any(mention.spelling == known.spelling for known in self._facts.mentions):
                return "named something that isn't in the record"
            if entry is not None and polarity(draft, mention).status != entry["status"]:
                return "disagreed with the record on what was found"
        if not all(self._is_recorded(draft, quantity) for quantity in draft.quantities):
            return "had a number that isn't in the record, or gave it to the wrong thing"
        known = draft.calendar | indexes_of(*(numeral.span for numeral in draft.numerals))
        words = (key for index, key in enumerate(word.key for word in draft.words.all) if index not in known)
        if any(key[0].isalnum() and _stem(key) not in self._stems for key in words):
            return "used a word that the note doesn't"
        return self._denial_fault(draft)

    def _entry_for(self, draft: Note, mention: Mention) -> Mapping[str, Any] | None:
        names = (draft.plain(mention.span), *mention.meanings)
        return next((self._entries[key] for name in names if (key := singular(fold(name))) in self._entries), None)

    def _is_recorded(self, draft: Note, quantity: Quantity) -> bool:
        """As a finding's count, as a field's value, or within some field's text; each with the right unit."""
        unit = unit_of_count(draft, quantity)
        if len(quantity.numerals) > 1:
            return False
        return self._is_a_count(draft, quantity, unit) or any(
            self._is_in_field(draft, quantity, unit, field) for field in self._template.fields
        )

    def _is_in_field(self, draft: Note, quantity: Quantity, count_unit: Mention | None, field: Field) -> bool:
        recorded, start = self._record[field.key], quantity.span.start
        if field.type in ("integer", "number"):
            # "Mould was found on 9 shelves" would pass the sample off as a count.
            follows_a_thing = any(mention.span.end <= start for mention in draft.mentions)
            as_a_count = follows_a_thing and draft.words.key(start - 1) in ("on", "in", "at", "(")
            has_unit = unit_after(draft, draft.lexicon.units[field.key], quantity) or not count_unit
            return recorded == quantity.value and bool(has_unit) and not as_a_count
        if field.type == "date" or not isinstance(recorded, str):
            return False
        quoted = Note(recorded, self._template, draft.lexicon)
        same_unit = (
            not count_unit or count_unit.span.start > quantity.span.end or quoted.find(draft.lexicon.count_units)
        )
        return bool(same_unit) and any(numeral.value == quantity.value for numeral in quoted.numerals)

    def _is_a_count(self, draft: Note, quantity: Quantity, unit: Mention | None) -> bool:
        before = [mention for mention in draft.mentions if mention.span.start < quantity.span.start][-1:]
        after = [mention for mention in draft.mentions if mention.span.start == quantity.span.end or not before][:1]
        entries = [self._entry_for(draft, mention) for mention in after or before]
        return any(
            entry and entry["count"] == quantity.value and entry["unit"] == (unit.meanings[0] if unit else None)
            for entry in entries
        )

    def _denial_fault(self, draft: Note) -> str:
        """Each negative has to be one that the record holds."""
        for field in self._template.fields:
            if field.type == "boolean":
                for cue in draft.cues[field.key]:
                    if self._record[field.key] != (polarity(draft, cue).status == PRESENT):
                        return "disagreed with the record"
        cues = [cue for field in self._template.fields if field.type == "boolean" for cue in draft.cues[field.key]]
        explained = indexes_of(*(polarity(draft, mention).support for mention in (*draft.mentions, *cues)))
        quoted = {key for value in self._record.values() if isinstance(value, str) for key in Words(value).keys}
        for index, key in enumerate(draft.words.keys):
            if english.NEGATIVES.fullmatch(key) and index not in explained and key not in quoted:
                return "denied something that the record doesn't"
        return ""

    def omits_a_finding(self, text: str) -> bool:
        draft = Note(text, self._template, self._note.lexicon)
        told = [self._entry_for(draft, mention) for mention in draft.mentions]
        listed = (self._entry_for(self._facts, mention) for mention in self._facts.mentions)
        return any(entry and entry["status"] == PRESENT and entry not in told for entry in listed)
