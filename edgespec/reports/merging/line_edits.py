"""What someone changed in a report's line of JSON."""

import functools
from collections.abc import Mapping
from typing import Any

from edgespec.errors import InputError
from edgespec.reports import wording
from edgespec.reports.alerts import choice_named
from edgespec.reports.correction import ATTRIBUTES, COLUMNS, PROSE, CorrectedReport, part_of
from edgespec.reports.editing import Edit, typed_text
from edgespec.reports.merging.row_edits import Attempt
from edgespec.reports.record import UNCHECKED
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, OTHER, REMARKS, Findings


def line_edit(report: CorrectedReport, line: Mapping[str, Any], attempt: Attempt, is_exact: bool) -> Edit:
    """A key that is missing changes nothing. Unless `report` is exactly what was exported, only values are compared."""
    edit = Edit(report)
    attempt("note", functools.partial(_check_source, report, line))
    for number, part in enumerate([line, *_shaped(line.get("parts", []), list)][: len(report.parts) + 1]):
        before, record = part_of(report, number), _shaped(_shaped(part, dict).get("record", {}), dict)
        for key in (key for key, value in record.items() if value != before.record.get(key)):
            attempt(key, functools.partial(_take, edit, number, key, record, is_exact))
        if is_exact and "flags" in part:
            for flag in (flag for flag in before.flags if vars(flag) not in _shaped(part["flags"], list)):
                edit.dismiss(number, flag)
    for name, before_texts in ((COLUMNS, report.columns), (PROSE, report.prose)):
        for key, value in _shaped(line.get(name, {}), dict).items():
            if value != before_texts.get(key):
                edit.set({(0, name, key): _text(value) if name == PROSE or isinstance(value, list | dict) else value})
    return edit


def _shaped(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{str(value)[:40]!r} stands where a JSON {'list' if kind is list else 'object'} should")
    return value


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{str(value)[:40]!r} stands where a single value should")
    return typed_text(value).encode(errors="replace").decode()


def _check_source(report: CorrectedReport, line: Mapping[str, Any]) -> None:
    if line.get("note", report.note) != report.note:
        raise InputError("a report's note is its source's, so change it there and run the batch again")
    if len(line.get("parts", report.parts)) != len(report.parts):
        raise InputError("parts can't be added or removed")


def _take(edit: Edit, number: int, key: str, record: Mapping[str, Any], is_exact: bool) -> None:
    template, before = edit.report.template, part_of(edit.report, number).record
    if template.findings and key in (FINDINGS, NOT_CHECKED):
        found, unchecked = (_shaped(record.get(name, before[name]), list) for name in (FINDINGS, NOT_CHECKED))
        wanted = [_finding(template.findings, _shaped(entry, dict), before[FINDINGS]) for entry in found]
        count = len(edit.values)
        edit.findings(number, [*wanted, *({"name": _text(name), "status": UNCHECKED} for name in unchecked)])
        derived = [[(one.get("percent"), one.get("threshold")) for one in each] for each in (found, before[FINDINGS])]
        if (
            is_exact
            and key == FINDINGS
            and len(edit.values) == count
            and {*map(str, derived[0])} - {*map(str, derived[1])}
        ):
            raise InputError("a percent or a threshold follows from the count, so correct that")
    elif any(field.key == key for field in template.fields) or key not in (ACTIONS, REMARKS):
        edit.field(number, key, _text(record[key]))
    elif key == REMARKS:
        edit.quotes(number, key, [text for one in _shaped(record[key], list) if (text := _text(one))])
    else:
        entries = (_shaped(one, dict) for one in _shaped(record[key], list))
        actions = ({at: _text(one.get(at)) or None for at in ("quote", "rate", "interval")} for one in entries)
        edit.quotes(number, key, [one for one in actions if one["quote"]])


def _finding(findings: Findings, entry: Mapping[str, Any], before: list[dict[str, Any]]) -> dict[str, str]:
    """Either its choice or its name may have been changed to another's."""
    written = _text(entry.get("name"))
    name = wording.finding_name(findings, {"name": written, findings.key: _text(entry.get(findings.key)) or OTHER})
    if written not in (one["name"] for one in before) and choice_named(findings, written) != OTHER:
        name = written
    return {at: _text(entry[at]) for at in ATTRIBUTES if at in entry and at != findings.key} | {"name": name}
