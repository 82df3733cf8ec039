"""Telling an exported file from a file of notes, and reading it whatever its format."""

import codecs
import contextlib
import itertools
import logging
import re
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.merging import lines, tables
from edgespec.reports.merging.gathering import File, Gathering
from edgespec.reports.render import workbook
from edgespec.reports.render.records import KEY
from edgespec.reports.sources.delimited import read_delimited
from edgespec.reports.sources.headers import HEADER_WITHIN, tables_of
from edgespec.reports.sources.notes import ZIP, decoded, read_bytes
from edgespec.reports.sources.table import Table, filled, header_names
from edgespec.reports.stored.report import timestamp
from edgespec.text.files import MAX_TEXT_BYTES

log = logging.getLogger("edgespec")

_OPENING_CHARACTERS = 1_000_000
_MAX_SHEET_ROWS = 200_000  # a report has several findings
_GARBLED_MARK = codecs.BOM_UTF8.decode("cp1252")
_OPENS_JSON = re.compile(r"[\s\[]*\{")


def is_export(data: bytes) -> bool:
    with contextlib.suppress(InputError):
        if data.startswith(ZIP):
            from edgespec.reports.sources.workbook import opened_sheets, sheet_rows

            with opened_sheets(data, "") as sheets:
                openings = (itertools.islice(filled(sheet_rows(sheet, "")), HEADER_WITHIN) for sheet in sheets)
                return any(tables.lists_reports(header_names(row)) for rows in openings for row in rows)
        text = decoded(data if len(data) <= MAX_TEXT_BYTES else data[:_OPENING_CHARACTERS], "")[:_OPENING_CHARACTERS]
        if _OPENS_JSON.match(text):
            found = lines.objects_in([text], File.unheeded())
            return any(lines.is_report(line) for _, line in found)
        return any(
            tables.lists_reports(re.split(r'"?[,;\t|]"?', line.strip('"'))) for line in text.split("\n")[:HEADER_WITHIN]
        )
    return False


def read_export(path: Path, into: Gathering) -> None:
    """Its edits are corrections by this file, made when it was last saved."""
    data = read_bytes(path)
    file = File(into, str(path), path.name, timestamp(path.stat().st_mtime))
    if len(data) <= MAX_TEXT_BYTES:
        read_data(data, file)
    elif data.startswith(b"{"):  # a season's JSON Lines, one at a time
        with path.open(encoding="utf-8", errors="replace") as texts:
            lines.read_lines(lines.objects_in(texts, file), file)
    else:
        raise InputError(f"{path} is larger than {MAX_TEXT_BYTES:,} bytes; split it, or use JSON Lines")


def read_data(data: bytes, file: File) -> None:
    sheets = _sheets(data, file.name) if data.startswith(ZIP) else {}
    if not data.startswith(ZIP):
        if _OPENS_JSON.match(text := decoded(data, file.name)) or not text.strip():
            return lines.read_lines(lines.objects_in([text], file), file)
        sheets[workbook.REPORTS] = read_delimited(text, tables.header_score, file.name)
    if workbook.REPORTS not in sheets or not tables.lists_reports(sheets[workbook.REPORTS][0].headers):
        raise InputError(f"{file.name} holds no exported reports; give notes to `edgespec report`")
    if any(name.startswith(_GARBLED_MARK) for name in sheets[workbook.REPORTS][0].headers):
        raise InputError(f"{file.name} was opened in an encoding that garbles its text; open the export as UTF-8")
    return tables.read_tables(sheets, file)


def _sheets(data: bytes, source: str) -> dict[str, list[Table]]:
    """They are known by their headers, since people rename sheets."""
    from edgespec.reports.sources.workbook import opened_sheets, sheet_rows

    found: dict[str, list[Table]] = {}
    with opened_sheets(data, source) as sheets:
        for sheet in sheets:
            rows = list(filled(sheet_rows(sheet, source)))
            names = {name.removesuffix(" (report)") for row in rows[:HEADER_WITHIN] for name in header_names(row)}
            kinds = {
                workbook.REPORTS: tables.lists_reports(names),
                workbook.FINDINGS: names >= {KEY, "status", "count"},
                workbook.ACTIONS: names >= {KEY, "quote"},
            }
            if title := next((title for title, fits in kinds.items() if fits and title not in found), None):
                found[title] = tables_of(rows, tables.header_score, source, _MAX_SHEET_ROWS)
            elif rows:
                log.warning("%s: the sheet %r is not one that was exported, and is left out", source, sheet.title)
    return found
