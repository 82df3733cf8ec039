"""The sentences that code makes, in the language asked for."""

import datetime
import functools
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from edgespec.reports import wording
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.template import Template


@functools.cache
def tables() -> dict[str, dict[str, Any]]:
    """By language."""
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def language_name(language: str) -> str:
    return str(tables()[language]["names"][0]) if language in tables() else language


class Phrases:
    def __init__(self, language: str, translate: Callable[[str], str]) -> None:
        """A language that has no table gets English here. `translate` is for a term that its template lacks."""
        self.language = language if language in tables() else ENGLISH
        self._table, self._translate = tables()[self.language], translate

    def say(self, key: str, n: int = 0, /, **values: object) -> str:
        """A phrase may have a singular and a plural, between which `n` chooses."""
        phrase = self._table["say"][key]
        return str(phrase if isinstance(phrase, str) else phrase[n != 1]).format(n=n, **values)

    def sentence(self, key: str, n: int = 0, /, **values: object) -> str:
        return f"{wording.capitalized(self.say(key, n, **values)).rstrip('.')}."

    def term(self, template: Template, term: str) -> str:
        if self.language == ENGLISH or not re.search(r"[^\W\d]{2}", term):
            return term
        return str(self._table["terms"].get(term) or self._listed(template, term) or self._translate(term))

    def thing(self, template: Template, name: str) -> str:
        """A model would make a sniper of a sharpshooter, so a name that the template doesn't translate stays."""
        return self._listed(template, name) or name

    def _listed(self, template: Template, term: str) -> str:
        is_noun = template.findings and template.findings.units  # other lists are of a note's verbs and adjectives
        first, second, *_ = (*template.languages.get(self.language, {}).get(term, ()), "", "")
        has_plural = term.endswith("s") and second[:3] == first[:3]  # it follows the singular
        return (second if has_plural else first) if is_noun else ""

    def number(self, value: float) -> str:
        return wording.number_text(value).replace(".", "." if self.language == ENGLISH else ",")

    def listed(self, items: Sequence[str]) -> str:
        return self.say("and", first=", ".join(items[:-1]), last=items[-1]) if items[1:] else items[0]

    def month(self, day: datetime.date) -> str:
        return self.say("month", month=self._table["months"].split()[day.month - 1], year=day.year)

    def date(self, day: datetime.date, *, with_year: bool = True) -> str:
        month = self._table["months"].split()[day.month - 1]
        return self.say("date" if with_year else "day", day=day.day, month=month, year=day.year)
