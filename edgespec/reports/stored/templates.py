"""The templates that stored reports were written with."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.stored.checks import fits
from edgespec.reports.template import FINDING_KEYS, FINDINGS, OTHER, Template
from edgespec.reports.template_file import built_in_templates, load_template, parse_template


@functools.lru_cache(maxsize=64)
def parsed(name: str, source: str) -> Template:
    return dataclasses.replace(parse_template(source, Path("template.toml")), name=name)


@functools.cache
def _built_in() -> list[Template]:
    return [load_template(name) for name in built_in_templates()]


class Templates:
    """Those that a file holds, and then those that the reader has anyway."""

    def __init__(self, known: Iterable[Template] = ()) -> None:
        self._known = {(one.name, one.digest): one for one in known}

    def add(self, template: Template) -> bool:
        """Return whether it is new."""
        is_new = (template.name, template.digest) not in self._known
        self._known.setdefault((template.name, template.digest), template)
        return is_new

    def holds_those_of(self, stored: Any) -> bool:
        """Of a stored report's JSON."""
        try:
            return all(tuple(one["template"]) in self._known for one in stored["readings"])
        except (LookupError, TypeError):
            return False

    def __call__(self, name: str, digest: str) -> Template:
        """Another version of it does, if the one row of a file that held this version was deleted."""
        if exact := self._known.get((name, digest)):
            return exact
        named = [one for one in (*reversed(self._known.values()), *_built_in()) if one.name == name]
        if not named:
            raise InputError(f"its template, {name}, is neither in the file nor known here")
        return next((one for one in named if one.digest == digest), named[0])

    def fitting(self, records: Sequence[Mapping[str, Any]]) -> Template:
        """For records that don't name theirs, as version 0.1.0's: a known one, or else one made from them."""
        for template in (*self._known.values(), *_built_in()):
            absent = dict.fromkeys(field.key for field in template.fields)
            if all(fits(absent | dict(one), template) and 2 * len(one) > len(absent) for one in records):
                return template
        return _inferred(records)

    def with_columns(self, headers: Iterable[str]) -> Template | None:
        """The one that a table of records was most likely written with."""
        names, known = set(headers), (*self._known.values(), *_built_in())
        best = max(known, key=lambda one: sum(field.key in names for field in one.fields) / len(one.fields))
        return best if 2 * sum(field.key in names for field in best.fields) > len(best.fields) else None


def _inferred(records: Sequence[Mapping[str, Any]]) -> Template:
    lines = ["format = 1", 'title = "Report"', 'subject = "field work"']
    for key in dict.fromkeys(key for one in records for key, value in one.items() if not isinstance(value, list)):
        lines.append(f'fields.{json.dumps(key)}.type = "{_type_of([one.get(key) for one in records])}"')
    if any(isinstance(one.get(FINDINGS), list) for one in records):
        found = [entry for one in records for entry in one.get(FINDINGS) or () if isinstance(entry, dict)]
        key = next((key for entry in found for key in entry if key not in FINDING_KEYS[:6]), "item")
        choices = sorted({str(entry.get(key)) for entry in found} - {OTHER})
        lines.append(f"findings = {{ key = {json.dumps(key)}, choices = {json.dumps(choices, ensure_ascii=False)} }}")
    return parsed("unnamed", "\n".join(lines))


def _type_of(values: list[Any]) -> str:
    held = [value for value in values if value is not None]
    if held and all(isinstance(value, int | float) for value in held):
        return "boolean" if isinstance(held[0], bool) else "number"
    return "date" if held and all(re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)) for value in held) else "name"
