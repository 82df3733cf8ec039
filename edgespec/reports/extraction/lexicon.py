"""A template's terms, ready to be found in notes."""

from collections.abc import Iterator

from edgespec.reports.language.terms import TermFinder, singular
from edgespec.reports.language.words import fold
from edgespec.reports.template import OTHER, Template, Terms

IGNORED = ""


def spellings(terms: Terms) -> Iterator[tuple[str, str]]:
    return ((spelling, term) for term, others in terms.items() for spelling in (term, *others))


class Lexicon:
    def __init__(self, template: Template) -> None:
        self._glossary = {fold(short): fold(meaning) for short, meaning in template.glossary.items()}
        things: list[tuple[str, str]] = []
        if findings := template.findings:
            things += spellings(findings.choices)
            things += [(name, OTHER) for name in findings.others] + [(name, IGNORED) for name in findings.ignore]
        self.things = TermFinder(things)
        self.endings = {singular(fold(ending)) for ending in findings.other_endings} if findings else set()
        self.count_units = TermFinder(spellings(findings.units) if findings else ())
        self.choices = {field.key: TermFinder(spellings(field.choices)) for field in template.fields}
        self.cues = {field.key: TermFinder.of(*field.cues) for field in template.fields}
        self.units = {field.key: TermFinder.of(*field.units) for field in template.fields}
        self.keywords = TermFinder.of(*template.keywords)
        self.treatments = TermFinder.of(*template.treatments)

    def expand(self, key: str) -> str:
        return self._glossary.get(key, key)
