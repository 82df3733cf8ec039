"""Records as an XLSX workbook with typed cells: a sheet of reports, one of findings and one of actions."""

import contextlib
import datetime
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from edgespec.reports import wording
from edgespec.reports.correction import CORRECTED, findings_by_key
from edgespec.reports.document import printable
from edgespec.reports.outcome import Outcome, reports_among
from edgespec.reports.render.records import (
    HISTORY,
    KEY,
    MAX_CELL_CHARACTERS,
    PART,
    Row,
    carried_name,
    numbered_parts,
    outcome_rows,
    own_name,
    table_headers,
)
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.templates import Templates
from edgespec.reports.template import Template

REPORTS, FINDINGS, ACTIONS = "Reports", "Findings", "Actions"
FINDING_COLUMNS = ("status", "count", "unit", "percent", "alert", "stage", "part", "severity", "low", "bound", "out_of")
ACTION_COLUMNS = ("quote", "rate", "interval")

_DATE = re.compile(r"(19|2\d)\d\d-\d\d-\d\d(T\d\d:\d\d:\d\d)?")
# Only what a spreadsheet would show again as it was written.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,10})(\.\d{1,10})?")
_MAX_DIGITS = 15
_WIDTHS = range(9, 50)
_ROWS_MEASURED = 200
_FILLS = {"alerts": "FDE3E0", "alert": "FDE3E0", "flags": "FFF1C2", "corrected": "E3F1E4"}


def finding_rows(stored: StoredReport) -> Iterator[Row]:
    template = stored.report.template
    for number, part in numbered_parts(stored.report):
        for one in findings_by_key(template, part).values():
            assert template.findings
            cells = {name: one.entry.get(name) for name in FINDING_COLUMNS}
            cells |= {template.findings.key: wording.finding_name(template.findings, one.entry)}
            cells |= {"alert": wording.finding_alert(one.entry), "flags": "; ".join(at.reason for at in one.flags)}
            cells |= {"corrected": one.evidence.get(CORRECTED)}
            yield beside(stored, number, {template.findings.key: None} | cells)


def action_rows(stored: StoredReport) -> Iterator[Row]:
    report = stored.report
    for number, part in enumerate([report, *(report.split() if report.parts else ())]):
        for action in wording.actions_of(part):
            yield beside(stored, number, {name: action.get(name) for name in ACTION_COLUMNS})


def beside(stored: StoredReport, number: int, cells: Row) -> Row:
    """With what tells its report from others, and the input's other columns."""
    report, template = stored.report, stored.report.template
    record = report.parts[number - 1].record if number else report.record
    row = {"id": report.id} | {field.key: record[field.key] for field in template.fields if field.type != "text"}
    row |= {own_name(template, name): value for name, value in cells.items()}
    last = {PART: number or None, KEY: stored.key}
    return row | {carried_name(header, row | last): cell for header, cell in report.columns.items()} | last


def workbook_bytes(templates: Sequence[Template], outcomes: Sequence[Outcome]) -> bytes:
    import openpyxl

    book, written, reports = openpyxl.Workbook(write_only=True), Templates(), reports_among(outcomes)
    book.properties.creator = None
    # An id or a name such as 007 or 3-4 stays text, also when it is typed in later.
    texts = {"id", KEY, *(field.key for one in templates for field in one.fields if field.type in ("name", "choice"))}
    rows = [row for one in outcomes for row in outcome_rows(one, written, by_choice=False)]
    _add_sheet(book, REPORTS, table_headers(templates, rows, by_choice=False), rows, texts)
    for title, rows_of in ((FINDINGS, finding_rows), (ACTIONS, action_rows)):
        if rows := [row for stored in reports for row in rows_of(stored)]:
            headers = dict.fromkeys(header for row in rows for header in row if header not in (PART, KEY))
            _add_sheet(book, title, [*headers, PART, KEY], rows, texts)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def _add_sheet(book: Any, title: str, headers: list[str], rows: list[Row], texts: set[str]) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font, PatternFill
    from openpyxl.utils import get_column_letter

    sheet = book.create_sheet(title)

    def cell(value: object, **style: object) -> Any:
        if isinstance(value, str):  # "_x000D_" is the format's own escape
            value = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", printable(value))[:MAX_CELL_CHARACTERS]
        made = WriteOnlyCell(sheet, value)  # type: ignore[arg-type]
        if isinstance(value, str):
            made.data_type = "s"  # never a formula or an error
            style |= {"quotePrefix": True} if value.startswith(("=", "+", "-", "@")) else {}
        for name, setting in style.items():
            setattr(made, name, setting)
        return made

    styles: dict[str, dict[str, object]] = {name: {"number_format": "@"} for name in texts}
    styles |= {name: {"fill": PatternFill("solid", start_color=colour)} for name, colour in _FILLS.items()}
    columns = [_typed([row.get(header) for row in rows], header in texts or header == "note") for header in headers]
    for place, (header, values) in enumerate(zip(headers, columns, strict=True), 1):
        longest = max([len(header) + 3, *(len(str(value or "")) for value in values[:_ROWS_MEASURED])])
        width = len(header) + 3 if header.startswith(HISTORY) else min(max(longest + 2, _WIDTHS[0]), _WIDTHS[-1])
        sheet.column_dimensions[get_column_letter(place)].width = width
    sheet.freeze_panes, sheet.auto_filter.ref = "B2", f"A1:{get_column_letter(len(headers))}{len(rows) + 1}"
    heading = {"font": Font(name="Calibri", size=11, bold=True), "fill": PatternFill("solid", start_color="E9EEF0")}
    sheet.append([cell(header, **heading) for header in headers])
    for line in zip(*columns, strict=True):
        cells = zip(headers, line, strict=True)
        sheet.append([None if value in (None, "") else cell(value, **styles.get(name, {})) for name, value in cells])


def _typed(values: list[Any], is_text: bool) -> list[Any]:
    """A column of text that is all dates or all numbers, as from a CSV file, becomes that."""
    texts = [] if is_text else [value for value in values if isinstance(value, str) and value]
    with contextlib.suppress(ValueError):  # 31 June
        if texts and all(map(_DATE.fullmatch, texts)):
            return [_date(value) if isinstance(value, str) and value else value for value in values]
    if texts and all(_NUMBER.fullmatch(text) and sum(map(str.isdigit, text)) <= _MAX_DIGITS for text in texts):
        return [float(value) if isinstance(value, str) and value else value for value in values]
    return [str(value) if isinstance(value, int) and abs(value) >= 10**_MAX_DIGITS else value for value in values]


def _date(text: str) -> datetime.date:
    return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)
