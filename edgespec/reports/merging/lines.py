"""An exported JSON Lines file."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.alerts import settle
from edgespec.reports.correction import part_of
from edgespec.reports.merging.gathering import File
from edgespec.reports.merging.line_edits import line_edit
from edgespec.reports.render.records import HISTORY
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.upgrade import completed, unkeyed

Line = Mapping[str, Any]

_OWN_KEYS = {"record", "flags", "evidence", "note"}
_VALUE_START = re.compile(r"[^\s,\[\]\ufeff]")


def objects_in(texts: Iterable[str], file: File) -> Iterator[tuple[str, Any]]:
    """Each object, with its place. An editor may have spread one over many lines."""
    decoder, number = json.JSONDecoder(strict=False), 1
    for text in texts:
        done = end = 0
        while found := _VALUE_START.search(text, end):
            start = found.start()
            number, done = number + text.count("\n", done, start), start
            try:
                value, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                file.into.problems.append(
                    f"{file.name}, line {number}: it is not JSON ({getattr(error, 'msg', error)})"
                )
                end = text.find("\n{", start) + 1 or len(text)
            else:
                yield f"line {number}", value
        number += text.count("\n", done)


def is_report(line: object) -> bool:
    return isinstance(line, dict) and (HISTORY in line or line.keys() >= _OWN_KEYS)


def read_lines(lines: Iterable[tuple[str, Any]], file: File) -> None:
    later, unknown = [], []
    uses: Counter[str] = Counter()  # of each history, by its key
    for place, line in lines:
        with file.noting(place):
            if not is_report(line):
                if not (isinstance(line, dict) and line.keys() == {"id", "error"}):
                    raise InputError("it is not a report; give new notes to `edgespec report`")
                continue
            line.pop("report", None)  # it only follows from the rest, and lines may have to wait in memory
            if HISTORY not in line:
                unknown += [] if _take_known(place, line, file) else [(place, line)]
            elif not file.into.templates.holds_those_of(history := file.opened(line[HISTORY])):
                later.append((place, line))  # the lines have been sorted, and its template may follow
            else:
                uses[(stored := StoredReport.from_json(history, file.into.templates)).key] += 1
                if _is_line_of(stored, line):
                    _take(place, line, stored, file)
                else:
                    later.append((place, line))
    for place, line in later:
        with file.noting(place):
            stored = StoredReport.from_json(file.opened(line[HISTORY]), file.into.templates)
            if _is_line_of(stored, line):
                _take(place, line, stored, file)
            elif uses[stored.key] > 1 and line.keys() >= _OWN_KEYS:  # a copy of a line, made into another report
                unknown += [] if _take_known(place, line, file) else [(place, line)]
            else:
                file.into.reports.add(stored)
                raise InputError("its id is not that of the report in its history, so none of its edits are taken")
    _import(unknown, file)


def _is_line_of(stored: StoredReport, line: Line) -> bool:
    return str(line.get("id", stored.report.id)) == str(stored.report.id)


def _take(place: str, line: Line, stored: StoredReport, file: File) -> None:
    file.into.reports.add(stored)
    if not stored.reading.left_out:
        file.add(stored, line_edit(stored.report, line, file.attempt(place), is_exact=True).values)


def _take_known(place: str, line: Line, file: File) -> bool:
    whole, versions = file.versions_of(line.get("id"), str(line["note"]))
    if whole:
        line = {key: value for key, value in line.items() if key != "prose"}  # it may only follow a correction
        best = min(
            versions, key=lambda one: (one.report.record != line["record"], one.report.evidence != line["evidence"])
        )
        file.add(best, line_edit(best.report, line, file.attempt(place), is_exact=False).values, whole)
    return bool(whole)


def _import(lines: list[tuple[str, Line]], file: File) -> None:
    """They are taken as they stand, edits and all."""
    records = [line["record"] for _, line in lines if isinstance(line["record"], dict)]
    template = file.into.templates.fitting(records) if records else None
    for place, line in lines:
        with file.noting(place):
            if template is None:
                raise InputError("its record is not a JSON object")
            report = completed(line, template)
            for part in (part_of(report, number) for number in range(bool(report.parts), len(report.parts) + 1)):
                part.flags = settle(template, part.record, part.flags)
            stored = unkeyed(report, file.time, file.seen, imported=True)
            columns = line["columns"] if isinstance(line.get("columns"), dict) else {}
            file.into.reports.add(StoredReport.of(dataclasses.replace(stored.reading, columns=columns)))
