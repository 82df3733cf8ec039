"""Whether a report that came from a file or a browser has the shape that its template gives."""

from collections.abc import Mapping
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.record import ABSENT, PRESENT, Part
from edgespec.reports.report import Report
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, REMARKS, Findings, Template

_NUMBER, _NONE = (int, float), type(None)
_TYPES: dict[str, tuple[type, ...]] = {"integer": _NUMBER, "number": _NUMBER, "boolean": (bool,)}
_AMOUNTS = ("count", "percent", "threshold", "low", "out_of")
_WORDS = ("unit", "bound", "stage", "part", "severity", "alert")


def check_fit(report: Report) -> None:
    texts = [report.note, *report.prose.values()]
    parts: list[Part | Report] = [report, *report.parts]
    for part in parts:
        texts += [*part.evidence.values(), *(text for flag in part.flags for text in (flag.field, flag.reason))]
    if not all(isinstance(text, str) for text in texts) or not all(fits(one.record, report.template) for one in parts):
        raise InputError(f"this record doesn't fit the template {report.template.name}")


def fits(record: Mapping[str, Any], template: Template) -> bool:
    findings, keys = template.findings, {field.key for field in template.fields}
    lists = {ACTIONS: _is_action, REMARKS: _is_text}
    if findings:
        lists |= {FINDINGS: lambda entry: _is_finding(entry, findings), NOT_CHECKED: _is_text}
    return (
        record.keys() >= keys | ({FINDINGS, NOT_CHECKED} if findings else set())
        and all(_holds(record[field.key], (*_TYPES.get(field.type, (str,)), _NONE)) for field in template.fields)
        and all(
            key in lists and isinstance(record[key], list) and all(map(lists[key], record[key]))
            for key in record.keys() - keys
        )
    )


def _holds(value: object, types: tuple[type, ...]) -> bool:
    return type(value) in types and not (isinstance(value, int | float) and not abs(value) < 1e300)


def _is_text(entry: object) -> bool:
    return isinstance(entry, str) and bool(entry)


def _is_action(entry: object) -> bool:
    is_quoted = isinstance(entry, dict) and _is_text(entry.get("quote"))
    return isinstance(entry, dict) and is_quoted and all(_holds(one, (str, _NONE)) for one in entry.values())


def _is_finding(entry: object, findings: Findings) -> bool:
    return (
        isinstance(entry, dict)
        and entry.keys() >= {"count", "unit"}
        and all(_is_text(entry.get(key)) for key in (findings.key, "name"))
        and entry.get("status") in (PRESENT, ABSENT)
        and all(_holds(entry.get(key), (str, _NONE)) for key in _WORDS)
        and all(_holds(entry.get(key), (*_NUMBER, _NONE)) for key in _AMOUNTS)
    )
