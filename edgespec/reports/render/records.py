"""Records as JSON Lines and CSV, and the rows that a workbook shares with CSV."""

import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from edgespec.reports import wording
from edgespec.reports.document import printable
from edgespec.reports.editing import typed_text
from edgespec.reports.outcome import BadRow, Outcome, settled
from edgespec.reports.record import PRESENT, UNCHECKED
from edgespec.reports.report import Report
from edgespec.reports.stored.history import packed
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.templates import Templates
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, REMARKS, Template

# A field's key has no space, so these are always free.
KEY, PART, HISTORY = "report key", "part number", "edgespec history"
BETWEEN_QUOTES = " | "
CHOICE_COLUMNS = ("status", "count", "unit")
# A spreadsheet's cell holds 32,767.
MAX_CELL_CHARACTERS = 32_000

Row = dict[str, Any]

_FORMULA = re.compile(r"[\s\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]|\t")  # with the full-width forms
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
# A reader with another list separator starts a cell at each of its own and at each line, whatever the quotes say.
_LATER_FORMULA = re.compile(r"""([;\t|\n][ "]*)(?=[=\uff1d]|[-+@\uff0d\uff0b\uff20][^\s]*[(|!+*/^=&])""")
_ESCAPE = re.compile(r"""(^|[;\t|\n][ "]*)'(?=[\s']*[-=+@\uff0d\uff1d\uff0b\uff20])""")
_NEEDS_QUOTES = re.compile(r'[,;\t|"\n]')
_LAST = ("alerts", "flags", "note", "error")
_ABOUT = ("corrected", "template", "device", "written")


def as_line(outcome: Outcome, *, whole: bool = True) -> dict[str, Any]:
    """What `report --json` prints. `whole` adds where and when it was written."""
    if isinstance(shown := settled(outcome), BadRow):
        return shown.as_json()
    report, reading = shown.report, shown.reading
    line = report.as_json() | ({"columns": report.columns} if report.columns else {})
    if report.changes or shown.corrections:
        line |= {"corrected": report.changes, "corrections": [dataclasses.asdict(one) for one in shown.corrections]}
    about = {"key": shown.key, "template": report.template.name, "device": reading.device, "written": reading.written}
    return line | about if whole else line


def json_lines(outcomes: Iterable[Outcome]) -> Iterator[str]:
    written = Templates()
    for one in outcomes:
        history = {HISTORY: packed(one, written)} if isinstance(one, StoredReport) else {}
        yield json.dumps(as_line(one) | history) + "\n"


def own_name(template: Template, name: str) -> str:
    """The header of one of our columns, which gives way to a field's."""
    return f"{name} (report)" if any(field.key == name for field in template.fields) else name


def carried_name(header: str, taken: Iterable[str]) -> str:
    return f"{header} (input)" if header in taken or header.startswith(HISTORY) else header


def headers_of(template: Template, *, by_choice: bool) -> tuple[list[str], list[str]]:
    """Those before the input's other columns, and those after."""
    first = ["id", *(field.key for field in template.fields)]
    if findings := template.findings:
        first += [FINDINGS, NOT_CHECKED]
        first += [f"{item} {part}" for item in findings.choices for part in CHOICE_COLUMNS if by_choice]
    first += [*_LAST, *(own_name(template, name) for name in (ACTIONS, REMARKS, _ABOUT[0])), PART]
    return first, [*(own_name(template, name) for name in _ABOUT[1:]), KEY]


def report_rows(stored: StoredReport, *, by_choice: bool) -> Iterator[Row]:
    """One for each part. `by_choice` adds a status, a count and a unit for each of the template's choices."""
    report, template = stored.report, stored.report.template
    for number, part in numbered_parts(report):
        row: Row = {"id": report.id} | {field.key: part.record[field.key] for field in template.fields}
        if template.findings:
            row |= {FINDINGS: "; ".join(finding_texts(part)), NOT_CHECKED: "; ".join(wording.unchecked_of(part))}
            for item in template.findings.choices if by_choice else ():
                entry = shown_finding(part, item)[1]
                row |= {f"{item} {name}": entry.get(name) for name in CHOICE_COLUMNS}
        doubts = dict.fromkeys([*report.flags, *part.flags])
        flags = "; ".join(f"{wording.place_name(part, flag.field)}: {flag.reason}" for flag in doubts)
        row |= {"alerts": "; ".join(wording.alerts_of(part)), "flags": flags, "note": report.note, "error": None}
        both = [report, part] if number else [report]
        ours = {
            ACTIONS: BETWEEN_QUOTES.join(wording.action_text(one) for at in both for one in wording.actions_of(at)),
            REMARKS: BETWEEN_QUOTES.join(one for at in both for one in wording.remarks_of(at)),
        }
        about = "; ".join(report.changes), template.name, stored.reading.device, stored.reading.written
        ours |= zip(_ABOUT, about, strict=True)
        row |= {own_name(template, name): value for name, value in ours.items()} | {
            PART: number or None,
            KEY: stored.key,
        }
        yield row | {carried_name(header, row): cell for header, cell in report.columns.items()}


def numbered_parts(report: Report) -> Iterator[tuple[int, Report]]:
    return enumerate(report.split(), 1 if report.parts else 0)


def finding_texts(report: Report) -> list[str]:
    template, found = report.template, wording.findings_of(report)
    names = [wording.finding_name(template.findings, one) for one in found if template.findings]
    return [f"{name}: {wording.finding_text(template, one)}" for name, one in zip(names, found, strict=True)]


def shown_finding(report: Report, item: str) -> tuple[str | None, Mapping[str, Any]]:
    """The one that a choice's columns hold, with its path: the first that is present and counted."""
    key = report.template.findings.key if report.template.findings else ""
    own = [(f"{FINDINGS}.{at}", one) for at, one in enumerate(wording.findings_of(report)) if one[key] == item]
    if own:
        return min(own, key=lambda found: (found[1]["status"] != PRESENT, found[1].get("count") is None))
    unchecked = wording.unchecked_of(report)
    return (f"{NOT_CHECKED}.{unchecked.index(item)}", {"status": UNCHECKED}) if item in unchecked else (None, {})


def outcome_rows(outcome: Outcome, written: Templates | None, *, by_choice: bool) -> list[Row]:
    """With `written`, the templates that the file holds so far, each has the report's history."""
    if isinstance(shown := settled(outcome), BadRow):
        rows = [shown.as_json()]
    else:
        rows = list(report_rows(shown, by_choice=by_choice))
    if written is not None and isinstance(outcome, StoredReport):
        word = packed(outcome, written)
        for number, start in enumerate(range(0, len(word), MAX_CELL_CHARACTERS), 1):
            for row in rows:
                row[f"{HISTORY} {number}".removesuffix(" 1")] = word[start : start + MAX_CELL_CHARACTERS]
    return rows


def table_headers(templates: Sequence[Template], rows: Iterable[Row], *, by_choice: bool) -> list[str]:
    """Every version of a template shares one table, so an edit to it doesn't split a season."""
    known = [headers_of(template, by_choice=by_choice) for template in templates]
    fields = ["id", *(field.key for template in templates for field in template.fields)]
    first = dict.fromkeys([*fields, *(header for before, _ in known for header in before)])
    last = dict.fromkeys(header for _, after in known for header in after)
    others = dict.fromkeys(header for row in rows for header in row if header not in first and header not in last)
    histories = [header for header in others if header.startswith(HISTORY) and not header.endswith("(input)")]
    return [*first, *(header for header in others if header not in histories), *last, *histories]


def printed_headers(templates: Sequence[Template], columns: Iterable[Mapping[str, Any]]) -> list[str]:
    """For standard output, which has no history, and is the same in every run. `columns` are each row's others."""
    known = [headers_of(template, by_choice=True) for template in templates]
    ours = {header for first, last in known for header in (*first, *last)}
    others = (carried_name(header, ours) for one in columns for header in one)
    return list(dict.fromkeys([*(header for first, _ in known for header in first), *others]))


def csv_lines(templates: Sequence[Template], outcomes: Iterable[Outcome]) -> Iterator[str]:
    written = Templates()
    rows = [row for one in outcomes for row in outcome_rows(one, written, by_choice=True)]
    yield csv_line(headers := table_headers(templates, rows, by_choice=True))
    yield from (csv_line(map(row.get, headers)) for row in rows)


def csv_line(cells: Iterable[object]) -> str:
    texts = (inert(cell) if cell is not None else "" for cell in cells)
    return (
        ",".join('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text for text in texts) + "\r\n"
    )


def inert(cell: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(cell, str):
        return typed_text(cell)
    text = printable(cell)
    lead = "'" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else ""
    return lead + _LATER_FORMULA.sub(r"\1'", text)


def unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1", text)
