"""A record in words, for the model to draft from, or to stand in for its draft."""

from collections.abc import Mapping
from typing import Any

from edgespec.reports.extraction.polarity import ABSENT, PRESENT, UNCHECKED
from edgespec.reports.language.numerals import format_number
from edgespec.reports.template import FINDINGS, NOT_CHECKED, OTHER, Field, Template


def _value(field: Field, value: Any) -> str:
    if field.type == "boolean":
        return "yes" if value else "no"
    if field.type not in ("integer", "number"):
        return " ".join(str(value).split())
    shown = field.units and field.units[0].casefold() not in field.label.casefold()
    return f"{format_number(value)} {field.units[0]}" if shown else format_number(value)


def _field_facts(template: Template, record: Mapping[str, Any]) -> list[str]:
    # Quoted remarks stand in the report as they are. Retold, they are where advice would creep in.
    told = (field for field in template.fields if not (field.type == "text" and field.cues))
    return [
        f"{field.label}: {_value(field, record[field.key]).rstrip('.')}."
        for field in told
        if record[field.key] is not None
    ]


def _things(template: Template, record: Mapping[str, Any], status: str) -> list[str]:
    things = []
    for finding in record.get(FINDINGS, ()):
        if template.findings and finding["status"] == status:
            name = finding["name"] if finding[template.findings.key] == OTHER else finding[template.findings.key]
            amount = "" if finding["count"] is None else f"{format_number(finding['count'])} {finding['unit'] or ''}"
            things.append(f"{name} ({amount.strip()})" if amount else name)
    return things


def plain_sentences(template: Template, record: Mapping[str, Any]) -> str:
    sentences = _field_facts(template, record)
    lists = {status: _things(template, record, status) for status in (PRESENT, ABSENT)}
    for status, things in (*lists.items(), (UNCHECKED, record.get(NOT_CHECKED))):
        if things:
            listed = f"{', '.join(things[:-1])} and {things[-1]} were" if things[1:] else f"{things[0]} was"
            sentences.append(f"{listed[0].upper()}{listed[1:]} {status}.")
    return " ".join(sentences)
