"""An exported CSV file or workbook."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.correction import CORRECTED, Correction, corrected
from edgespec.reports.merging.cells import order_shown, typed
from edgespec.reports.merging.gathering import File
from edgespec.reports.merging.row_edits import Cells, RowEdits
from edgespec.reports.record import Flag
from edgespec.reports.render import workbook
from edgespec.reports.render.records import HISTORY, KEY
from edgespec.reports.report import Report
from edgespec.reports.sources.headers import HAS_NOTE
from edgespec.reports.sources.table import Table
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.upgrade import unkeyed
from edgespec.reports.template import FINDINGS, NOT_CHECKED, DateOrder

log = logging.getLogger("edgespec")

_REPORT_HEADERS = {"id", "alerts", "flags", "note", "error"}


@dataclass
class _Rows:
    """Of one report."""

    exported: StoredReport
    whole: StoredReport | None = None  # if the rows have no history
    by_sheet: dict[str, list[tuple[str, Cells]]] = field(default_factory=lambda: defaultdict(list))


def header_score(headers: list[str]) -> int:
    return HAS_NOTE + 1 if lists_reports(headers) or KEY in headers else 0


def lists_reports(headers: Iterable[str]) -> bool:
    return HISTORY in (names := set(headers)) or names >= _REPORT_HEADERS


def read_tables(sheets: Mapping[str, Sequence[Table]], file: File) -> None:
    """By title: the sheet of reports, and a workbook's others."""
    found = _reports(list(_rows(sheets[workbook.REPORTS], file)), file)
    by_key = {one.exported.key: one for one in reversed(found)}
    by_id = defaultdict(list)
    for one in found:
        by_id[str(one.exported.report.id)].append(one)
    for title in (title for title in (workbook.FINDINGS, workbook.ACTIONS) if title in sheets):
        for place, cells in _rows(sheets[title], file):
            own = (
                [by_key[key]]
                if (key := typed(cells.get(KEY))) in by_key
                else []
                if key
                else by_id[typed(cells.get("id"))]
            )
            with file.noting(f"{title}, {place}"):
                if len(own) == 1:
                    own[0].by_sheet[title].append((f"{title}, {place}", cells))
                elif not key:  # or its report's row was deleted, which changes nothing
                    raise InputError(f"its id names {len(own)} reports; copy the {KEY} from its report's row")
    order, ignored = order_shown(_dates(found)), set()
    for one in found:
        edits = _edits(one, order, file, sheets)
        file.add(one.exported, edits.edit.values, one.whole)
        ignored |= set() if one.whole else edits.ignored
    if ignored:
        log.warning(
            "%s: edits to %s are left out, as those follow from other cells", file.name, ", ".join(sorted(ignored))
        )


def _rows(tables: Sequence[Table], file: File) -> Iterator[tuple[str, Cells]]:
    for table in tables:
        for row in table.rows:
            if row.error:
                file.into.problems.append(f"{file.name}, {row.place}: {row.error}")
            else:
                yield row.place, {name: row.cell(column) for column, name in enumerate(table.headers) if name}


def _history(cells: Cells) -> str:
    """A long one goes on in further columns."""
    names = [HISTORY, *(f"{HISTORY} {number}" for number in range(2, len(cells)) if f"{HISTORY} 2" in cells)]
    return "".join(str(cells.get(name) or "").strip() for name in names)


def _reports(rows: list[tuple[str, Cells]], file: File) -> list[_Rows]:
    opened: dict[str, Any] = {}
    for place, cells in rows:  # all first, since any of them may hold the template
        with file.noting(place):
            if (word := _history(cells)) and word not in opened:
                opened[word] = file.opened(word)
    found: dict[object, _Rows] = {}
    for place, cells in rows:
        with file.noting(place):
            if (word := _history(cells)) and word in opened:
                found[word] = _Rows(StoredReport.from_json(opened.pop(word), file.into.templates))
            if word or (typed(cells.get("error")) and not typed(cells.get("note"))):
                own = found.get(word)
            elif (own := found.get(key := (typed(cells.get(KEY)) or place,))) is None:
                own = found[key] = _without_history(place, cells, file)
            if own and not own.exported.reading.left_out:
                own.by_sheet[workbook.REPORTS].append((place, cells))
    return list(found.values())


def _without_history(place: str, cells: Cells, file: File) -> _Rows:
    whole, versions = file.versions_of(typed(cells.get("id")) or None, typed(cells.get("note")))
    if whole:
        return _Rows(min(versions, key=lambda one: len(_tried(one, cells).edit.values)), whole)
    if HISTORY in cells:
        raise InputError("it is not one of the exported reports; give new notes to `edgespec report`")
    stored = _imported(place, cells, file)
    return _Rows(stored, stored)


def _tried(stored: StoredReport, cells: Cells) -> RowEdits:
    """With any problems left for later."""
    edits = RowEdits(stored, None, File.unheeded().attempt(""))
    edits.report_row(cells)
    return edits


def _imported(place: str, cells: Cells, file: File) -> StoredReport:
    """A report that is known only from this row."""
    if not (template := file.into.templates.with_columns(cells)):
        raise InputError("its template is unknown here; merge its batch's folder or its records.jsonl instead")
    record: dict[str, Any] = dict.fromkeys(field.key for field in template.fields)
    record |= {FINDINGS: [], NOT_CHECKED: []} if template.findings else {}
    blank = StoredReport.new(
        Report(typed(cells.get("id")) or None, typed(cells.get("note")), template, record, {}, [], {})
    )
    listed = {name: cell for name, cell in cells.items() if name in record}
    values = enumerate(_tried(blank, listed).edit.values.items())
    filled = corrected(
        blank.reading.report, {}, [Correction(path, new, None, (), f"{at:06}", "") for at, (path, new) in values]
    )
    evidence = {path: words for path, words in filled.evidence.items() if not path.endswith(CORRECTED)}
    flags = [Flag("Earlier flags", text)] if (text := typed(cells.get("flags"))) else []
    report = Report(filled.id, filled.note, template, filled.record, evidence, flags, {})
    if any(path[1] == FINDINGS for path in _tried(StoredReport.new(report), cells).edit.values):
        report.flags.append(Flag(FINDINGS, f"in {file.by}, {place}, they disagreed with their own columns, which won"))
    return unkeyed(report, file.time, file.seen, imported=True)


def _dates(found: list[_Rows]) -> Iterator[tuple[object, Any]]:
    for rows in found:
        report = rows.exported.report
        for key in (one.key for one in report.template.fields if one.type == "date"):
            yield from ((report.record[key], cells.get(key)) for _, cells in rows.by_sheet[workbook.REPORTS])


def _edits(rows: _Rows, order: DateOrder | None, file: File, sheets: Mapping[str, object]) -> RowEdits:
    name = f"report {rows.exported.report.id if rows.exported.report.id is not None else rows.exported.key}"
    edits = RowEdits(rows.exported, order, file.attempt(name))
    for place, cells in rows.by_sheet[workbook.REPORTS]:
        with file.noting(place):
            edits.report_row({at: cell for at, cell in cells.items() if not (rows.whole and at == "flags")})
    for title, take in ((workbook.FINDINGS, edits.finding_rows), (workbook.ACTIONS, edits.action_rows)):
        if title in sheets and not rows.exported.reading.left_out:
            with file.noting(f"{title}, {name}"):
                take([cells for _, cells in rows.by_sheet[title]])
    return edits
