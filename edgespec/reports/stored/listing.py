"""The index by which saved reports are listed, searched and filtered without being read."""

import json
import re
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from edgespec.reports import wording
from edgespec.reports.document import one_line
from edgespec.reports.editing import typed_text
from edgespec.reports.language.terms import singular
from edgespec.reports.language.words import fold
from edgespec.reports.record import PRESENT
from edgespec.reports.report import Report
from edgespec.reports.stored.report import StoredReport, row_key
from edgespec.reports.stored.selection import Selection, days_of, heading, natural, place_key, place_keys, place_names

# A report has an entry for each day that it is about. Its position is that day and then the report's number, so
# the full-text index holds entries in the list's order, and a range of days is a range of its rows.
SCHEMA = (
    "CREATE TABLE entries (position INTEGER PRIMARY KEY, number INTEGER, next_day INTEGER, summary TEXT)",
    "CREATE INDEX entries_by_number ON entries (number)",
    # Without an index of prefixes, a search for a word's start would read every match before it gave the first.
    """CREATE VIRTUAL TABLE words
       USING fts5(text, tokenize = ascii, detail = none, columnsize = 0, prefix = '1 2 3 4 5 6 7 8 9 10 11 12')""",
    "CREATE TABLE places (number INTEGER, name TEXT, PRIMARY KEY (number, name)) WITHOUT ROWID",
)
_NUMBER_BITS = 32
_LAST_DAY = 99999999
_PIECE = re.compile(r"[^\W\d_]+|\d+")
_UNSPACED = re.compile("[\u3040-\u9fff]")  # Chinese and Japanese, where each sign stands for a word


class Entry(NamedTuple):
    position: int
    number: int
    summary: str  # in JSON


class Listing:
    """Within a transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, number: int, stored: StoredReport, saved: str) -> None:
        if stored.reading.left_out:
            return
        days, summary = sorted({_day_number(day): day for day in days_of(stored)}.items()), _summary(stored, saved)
        words = " ".join(dict.fromkeys([*_tags(stored.report), *_words(" ".join(_texts(stored)))]))
        for (day, text), next_day in zip(days, [*(day for day, _ in days[1:]), _LAST_DAY + 1], strict=True):
            row = day << _NUMBER_BITS | number, number, next_day, json.dumps(summary | {"day": text})
            self._database.execute("INSERT INTO entries VALUES (?, ?, ?, ?)", row)
            self._database.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row[0], words))
        self._database.executemany(
            "INSERT INTO places VALUES (?, ?)", [(number, name) for name in place_names(stored.report)]
        )

    def drop(self, number: int) -> None:
        positions = self._database.execute("SELECT position FROM entries WHERE number = ?", [number]).fetchall()
        self._database.executemany("DELETE FROM words WHERE rowid = ?", positions)
        for table in ("entries", "places"):
            self._database.execute(f"DELETE FROM {table} WHERE number = ?", [number])

    def erase_dropped(self) -> None:
        """FTS5 otherwise only marks their words as deleted."""
        self._database.execute("INSERT INTO words (words) VALUES ('optimize')")

    def find(self, selection: Selection, search: str, limit: int = -1, before: int | None = None) -> list[Entry]:
        """The latest day first, and each report once, at its last day in range. `before` is a position."""
        since, until = _day_number(selection.since), _day_number(selection.until or str(_LAST_DAY))
        end = min((until + 1) << _NUMBER_BITS, before or 2**62)
        rows = self._database.execute(
            """SELECT position, number, summary FROM words CROSS JOIN entries ON position = words.rowid
               WHERE words MATCH ? AND words.rowid >= ? AND words.rowid < ? AND next_day > ?
               ORDER BY words.rowid DESC LIMIT ?""",
            (" AND ".join(self._terms(selection, search)) or _tag(), since << _NUMBER_BITS, end, until, limit),
        )
        return [Entry(*row) for row in rows]

    def places(self) -> list[str]:
        rows = self._database.execute("SELECT DISTINCT name FROM places ORDER BY length(name) DESC")
        names = {place_key(name): name for (name,) in rows}
        return sorted(names.values(), key=natural)

    def _terms(self, selection: Selection, search: str) -> Iterator[str]:
        """In FTS5's syntax, of which nothing that was typed can be a part."""
        if selection.places:
            yield f"({' OR '.join(_tag('place', place_key(name)) for name in selection.places)})"
        yield from [_tag("template", selection.template)] * bool(selection.template)
        yield from (_tag(name) for name in ("flagged", "alerts") if getattr(selection, name))
        typed = _UNSPACED.sub(r" \g<0> ", search).split()
        while typed:
            # "block 7" is not any block with a 7 in its note.
            if typed[1:] and self._has(place := _tag("place", place_key(" ".join(typed[:2])))):
                yield place
                del typed[:2]
            elif pieces := _pieces(word := typed.pop(0)):
                if len(pieces) > 1 and any(map(str.isdigit, word)):
                    yield f'"{"".join(_PIECE.findall(fold(word)))}" *'
                else:
                    yield from (f'"{piece}"' if piece.isdigit() else f'"{singular(piece)}" *' for piece in pieces)

    def _has(self, term: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM words WHERE words MATCH ? LIMIT 1", [term]).fetchone())


def _day_number(day: str) -> int:
    return int(re.sub("[^0-9]", "", day)[:8].ljust(8, "0"))


def _tag(*parts: str) -> str:
    """A word that no text has."""
    return f"§{row_key(*parts)}"


def _tags(report: Report) -> Iterator[str]:
    yield from (_tag(), _tag("template", report.template.name))
    yield from (_tag("place", key) for key in sorted(place_keys(report)))
    yield from [_tag("flagged")] * bool(report.all_flags) + [_tag("alerts")] * bool(wording.alerts_of(report))


def _pieces(word: str) -> list[str]:
    return [piece.lstrip("0") or "0" for piece in _PIECE.findall(fold(word))]


def _words(text: str) -> Iterator[str]:
    """A code or a date is there whole too, so that 2026-06-12 isn't taken for 2026-12-06."""
    for word in dict.fromkeys(_UNSPACED.sub(r" \g<0> ", text).split()):
        pieces = _pieces(word)
        yield from (*pieces, *map(singular, pieces))
        if len(pieces) > 1:
            yield "".join(_PIECE.findall(fold(word)))


def _texts(stored: StoredReport) -> Iterator[str]:
    report = stored.report
    yield from (report.note, typed_text(report.id), heading(report), *days_of(stored), *_present(report))
    yield from map(typed_text, report.columns.values())
    for part in (report, *report.split()):
        yield from (typed_text(part.record[field.key]) for field in report.template.fields if field.type != "boolean")
        yield from (*map(wording.action_text, wording.actions_of(part)), *wording.remarks_of(part))


def _present(report: Report) -> list[str]:
    found = (one for part in report.split() for one in wording.findings_of(part) if one["status"] == PRESENT)
    findings = report.template.findings
    return list(dict.fromkeys(wording.finding_name(findings, one) for one in found)) if findings else []


def _summary(stored: StoredReport, saved: str) -> dict[str, Any]:
    report = stored.report
    return {
        "key": stored.key,
        "saved": saved,
        "heading": heading(report, dated=False) or report.template.title,
        "present": _present(report),
        "excerpt": one_line(report.note)[:120],
        "flag_count": len(report.all_flags),
        "alert_count": len(wording.alerts_of(report)),
    }
