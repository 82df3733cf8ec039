"""A record in words, for the model to draft from, or to stand in for its draft."""

from collections.abc import Mapping
from typing import Any

from edgespec.reports import wording
from edgespec.reports.language.numerals import format_number
from edgespec.reports.record import ABSENT, PRESENT, UNCHECKED
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, Field, Findings, Template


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


def _thing(template: Template, findings: Findings, finding: Mapping[str, Any], is_alone: bool) -> str:
    details = wording.finding_details(template, finding)
    if is_alone and finding["count"] is not None:
        details.pop("stage", None)
    amount = wording.finding_amount(template, {**finding, "percent": None})
    told = "; ".join(filter(None, [amount, *(f"{key}: {words}" for key, words in details.items())]))
    name = wording.finding_name(findings, finding)
    return f"{name} ({told})" if told else name


def _things(template: Template, record: Mapping[str, Any], status: str) -> list[str]:
    if not (findings := template.findings):
        return []
    listed = record.get(FINDINGS, ())
    names = [wording.finding_name(findings, finding) for finding in listed]
    return [
        _thing(template, findings, finding, names.count(name) == 1)
        for finding, name in zip(listed, names, strict=True)
        if finding["status"] == status
    ]


def stated_facts(template: Template, record: Mapping[str, Any]) -> str:
    """The fields and the findings."""
    sentences = _field_facts(template, record)
    lists = {status: _things(template, record, status) for status in (PRESENT, ABSENT)}
    for status, things in (*lists.items(), (UNCHECKED, record.get(NOT_CHECKED))):
        if things and status == PRESENT and template.findings and not template.findings.units:
            sentences.append(f"{template.findings.label}: {'; '.join(things)}.")  # "will not run" is no noun
        elif things:
            listed = f"{', '.join(things[:-1])} and {things[-1]} were" if things[1:] else f"{things[0]} was"
            sentences.append(f"{wording.capitalized(listed)} {status}.")
    return " ".join(sentences)


def stated_actions(record: Mapping[str, Any]) -> str:
    actions = record.get(ACTIONS)
    quotes = [f"“{' '.join(action['quote'].split())}”" for action in actions] if isinstance(actions, list) else []
    return f"Action{'s' * (len(quotes) > 1)}: {'; '.join(quotes)}." if quotes else ""


def plain_sentences(template: Template, record: Mapping[str, Any]) -> str:
    return f"{stated_facts(template, record)} {stated_actions(record)}".strip()
