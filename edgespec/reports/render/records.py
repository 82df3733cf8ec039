"""Records as JSON Lines and CSV, one line for each note."""

import csv
import io
import json
import re
from collections.abc import Iterable

from edgespec.reports import wording
from edgespec.reports.document import printable
from edgespec.reports.outcome import BadRow, Outcome
from edgespec.reports.report import Report
from edgespec.reports.template import FINDINGS, NOT_CHECKED, Findings, Template

_FORMULA = re.compile(r"[\s\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]|\t")  # with the full-width forms
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def json_line(outcome: Outcome) -> str:
    return json.dumps(outcome.as_json()) + "\n"


def csv_header(template: Template) -> str:
    return _csv_line(_columns(template))


def csv_row(template: Template, outcome: Outcome) -> str:
    if isinstance(outcome, BadRow):
        return _csv_line([outcome.id, *[None] * (len(_columns(template)) - 2), outcome.as_json()["error"]])
    cells = [outcome.id, *(outcome.record.get(field.key) for field in template.fields)]
    if template.findings:
        cells += _finding_cells(outcome, template.findings)
    flags = "; ".join(f"{wording.place_name(outcome, flag.field)}: {flag.reason}" for flag in outcome.flags)
    return _csv_line([*cells, "; ".join(wording.alerts_of(outcome)), flags, outcome.note, None])


def _columns(template: Template) -> list[str]:
    columns = ["id", *(field.key for field in template.fields)]
    if template.findings:
        columns += [FINDINGS, NOT_CHECKED]
        columns += [f"{item} {part}" for item in template.findings.choices for part in ("status", "count", "unit")]
    return [*columns, "alerts", "flags", "note", "error"]


def _finding_cells(report: Report, findings: Findings) -> list[object]:
    found, unchecked = wording.findings_of(report), wording.unchecked_of(report)
    listed = (f"{wording.finding_name(findings, one)}: {wording.finding_text(report.template, one)}" for one in found)
    cells: list[object] = ["; ".join(listed), "; ".join(unchecked)]
    for item in findings.choices:
        own = [one for one in found if one[findings.key] == item]
        best = min(own, key=lambda one: (one["status"] != "present", one.get("count") is None), default={})
        status = best.get("status", "not checked" if item in unchecked else None)
        cells += [status, best.get("count"), best.get("unit")]
    return cells


def _csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue()


def _inert(cell: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int | float):
        return wording.number_text(cell)
    text = "" if cell is None else printable(str(cell))
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text
