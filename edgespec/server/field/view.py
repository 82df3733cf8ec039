"""A report as the page lays it out: rows of plain text, each with the form that corrects it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from edgespec.reports import wording
from edgespec.reports.correction import CORRECTED, STATUSES, UNCHECKED
from edgespec.reports.document import one_line
from edgespec.reports.report import Report
from edgespec.reports.template import FINDINGS, NOT_CHECKED, Field, Findings
from edgespec.reports.wording import capitalized, concerns

View = dict[str, Any]


def report_view(report: Report) -> View:
    """It may be unfinished. A field that has not been read yet has no value."""
    template = report.template
    rows = [_field_row(report, field) for field in template.fields]
    groups: list[View] = [{"title": "Details", "rows": rows, "adding": None}]
    if findings := template.findings:
        things = list(_finding_rows(report, findings))
        adding = {"path": FINDINGS, "label": f"Add {findings.noun}", "inputs": _finding_inputs(findings, "", {})}
        groups.append({"title": findings.label, "rows": things, "adding": adding})
        rows = rows + things
    loose = [flag for flag in report.flags if not any(concerns(flag.field, row["path"]) for row in rows)]
    sections = ((one, report.prose.get(one.key, "") if one.instruction else one.text) for one in template.sections)
    return {
        "title": template.title,
        "heading": heading(report),
        "flag_count": len(report.flags),
        "alerts": wording.alerts_of(report),
        "flags": [
            {"field": flag.field, "reason": flag.reason, "place": wording.place_name(report, flag.field)}
            for flag in loose
        ],
        "groups": groups,
        "sections": [{"title": one.title, "text": text} for one, text in sections if text],
        "note": report.note,
    }


def heading(report: Report) -> str:
    """What tells it from the template's other reports, such as "Block 7 · 2026-06-12"."""
    fields = {field.key: field for field in report.template.fields}
    parts = []
    for field in (fields[key] for key in report.template.group_by or list(fields)[:2]):
        if (value := report.record.get(field.key)) is not None:
            text = one_line(wording.value_text(field, value))[:40]
            is_plain = field.type in ("date", "choice") or field.label.lower() in text.lower()
            parts.append(text if is_plain else f"{field.label} {text}")
    return capitalized(" · ".join(parts))


def _row(report: Report, path: str, label: str, value: str | None, alert: str | None, inputs: list[View]) -> View:
    cited = {at: words for at, words in report.evidence.items() if concerns(at, path) and at != path + CORRECTED}
    quotes = list(dict.fromkeys(cited.values()))
    return {
        "path": path,
        "label": capitalized(label),
        "value": value,
        "is_empty": value in (wording.NOT_RECORDED, UNCHECKED),
        "words": [words for words in quotes if not any(words in other for other in quotes if other != words)],
        "correction": report.evidence.get(path + CORRECTED),
        "flags": [flag.reason for flag in report.flags if concerns(flag.field, path)],
        "alert": alert,
        "inputs": inputs,
    }


def _input(name: str, label: str, kind: str, value: object, options: Iterable[str] = ()) -> View:
    if isinstance(value, bool):
        value = "yes" if value else "no"
    text = "" if value is None else wording.number_text(value) if isinstance(value, int | float) else str(value)
    return {"name": name, "label": label, "kind": kind, "value": text, "options": list(options)}


def _field_row(report: Report, field: Field) -> View:
    value = report.record.get(field.key)
    kinds = {"integer": "number", "boolean": "choice", "name": "line"}
    options = ["", "yes", "no"] if field.type == "boolean" else [""] * (field.type == "choice") + list(field.choices)
    label = f"{field.label} ({field.units[0]})" if field.units else field.label
    inputs = [_input("value", label, kinds.get(field.type, field.type), value, options)]
    shown = wording.value_text(field, value) if field.key in report.record else None
    return _row(report, field.key, field.label, shown, wording.field_alert(field, value), inputs)


def _finding_inputs(findings: Findings, name: str, finding: Mapping[str, Any]) -> list[View]:
    inputs = [
        _input("name", capitalized(findings.noun), "line", name, findings.choices),
        _input("status", "Result", "choice", finding.get("status", STATUSES[0]), STATUSES),
        _input("count", "Count", "number", finding.get("count")),
    ]
    unit = _input("unit", "Unit", "choice", finding.get("unit"), ["", *findings.units])
    return [*inputs, unit] if findings.units else inputs


def _finding_rows(report: Report, findings: Findings) -> Iterator[View]:
    for at, finding in enumerate(wording.findings_of(report)):
        name, text = wording.finding_name(findings, finding), wording.finding_text(report.template, finding)
        inputs = _finding_inputs(findings, name, finding)
        yield _row(report, f"{FINDINGS}.{at}", name, text, wording.finding_alert(finding), inputs)
    for at, name in enumerate(wording.unchecked_of(report)):
        inputs = _finding_inputs(findings, name, {"status": UNCHECKED})
        yield _row(report, f"{NOT_CHECKED}.{at}", name, UNCHECKED, None, inputs)
