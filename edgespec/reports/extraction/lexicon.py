"""A template's terms, ready to be found in notes."""

from collections.abc import Iterator

from edgespec.reports.language import english
from edgespec.reports.language.foreign import gloss_of
from edgespec.reports.language.terms import TermFinder, singular
from edgespec.reports.language.words import Gloss, fold
from edgespec.reports.template import OTHER, Field, Template, Terms

IGNORED = ""
_SHORT_WORD = 5
_RATES = ("/", "a ", "each ", "on each ", "on every ", "for each ", "in each ")


def spellings(terms: Terms) -> Iterator[tuple[str, str]]:
    return ((spelling, term) for term, others in terms.items() for spelling in (term, *others))


def _unit_spellings(units: Terms) -> Iterator[tuple[str, str]]:
    """With every way of saying "per", and with the article that other languages put in "percent of"."""
    for spelling, unit in spellings(units):
        yield spelling, unit
        if spelling.startswith("per "):
            yield from ((lead + spelling.removeprefix("per "), unit) for lead in _RATES if spelling != "per cent")
        for percent in ("percent of ", "% of "):
            if spelling.startswith(percent):
                rest = spelling.removeprefix(percent)
                yield from (
                    (f"{lead} of {article}{rest}", unit) for lead in ("%", "percent") for article in ("", "the ")
                )


def _cues(field: Field) -> tuple[str, ...]:
    """A name or a number with no cues of its own has its label."""
    return field.cues or ((field.label,) if field.type in ("name", "integer", "number", "boolean") else ())


def _units(field: Field) -> tuple[str, ...]:
    """A number with no units has the plurals in its label: "Posts checked" counts posts."""
    plurals = (word for word in field.label.casefold().split() if singular(word) != word)
    return field.units or (tuple(plurals) if field.type in ("integer", "number") else ())


class Lexicon:
    def __init__(self, template: Template) -> None:
        self.languages = {language: gloss_of(_translated(terms)) for language, terms in template.languages.items()}
        # A note may mix languages, so these are read in every note, unless they are short enough to be English too.
        foreign = (pair for gloss in self.languages.values() for pair in gloss.items())
        self.gloss: Gloss = {
            **{phrase: key for phrase, key in foreign if len("".join(phrase)) > _SHORT_WORD},
            **gloss_of(template.glossary.items()),
        }
        things: list[tuple[str, str]] = []
        if findings := template.findings:
            things += spellings(findings.choices)
            things += [(name, OTHER) for name in findings.others] + [(name, IGNORED) for name in findings.ignore]
        self.things = TermFinder(things, gloss=self.gloss)
        # A name that is missing in one language is often a letter away from its listed form in another.
        choices = dict(spellings(findings.choices)) if findings else {}
        translated = (pair for terms in template.languages.values() for pair in _translated(terms))
        self.translated_things = TermFinder((phrase, choices[term]) for phrase, term in translated if term in choices)
        # Terse notes drop the owner from "cut his".
        split = ((spelling.rpartition(" "), meaning) for spelling, meaning in things)
        self.ownerless = TermFinder((verb, meaning) for (verb, _, last), meaning in split if last in english.OWNERS)
        self.endings = {singular(fold(ending)) for ending in findings.other_endings} if findings else set()
        self.count_units = TermFinder(_unit_spellings(findings.units) if findings else ())
        self.signs = TermFinder((sign, sign) for sign in (findings.signs if findings else ()))
        self.stages = TermFinder.of(*(findings.stages if findings else ()), *english.LIFE_STAGES)
        self.choices = {field.key: TermFinder(spellings(field.choices), gloss=self.gloss) for field in template.fields}
        self.cues = {field.key: TermFinder.of(*_cues(field), gloss=self.gloss) for field in template.fields}
        self.denied = {field.key: TermFinder((word, word) for word in field.denied) for field in template.fields}
        self.opposites = {field.key: TermFinder.of(*field.opposites) for field in template.fields}
        self.personal = TermFinder.of(*template.personal)
        self.avoided = {field.key: TermFinder.of(*field.avoid) for field in template.fields}
        self.units = {field.key: TermFinder.of(*_units(field)) for field in template.fields}
        self.keywords = TermFinder.of(*template.keywords)
        self.treatments = TermFinder.of(*template.treatments)


def _translated(translations: Terms) -> Iterator[tuple[str, str]]:
    return ((phrase, term) for term, phrases in translations.items() for phrase in phrases)
