"""A report as batches, homes and exported files all keep it: what the model read, and what people corrected.

Both only ever grow, so two copies merge by union, to the same result in any order and any number of times.
"""

import dataclasses
import datetime
import functools
import hashlib
import json
import platform
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from edgespec.errors import InputError
from edgespec.reports.correction import CorrectedReport, Correction, Path, corrected, standing, value_at
from edgespec.reports.record import Flag, Part
from edgespec.reports.report import READER_VERSION, Report
from edgespec.reports.stored.checks import check_fit
from edgespec.reports.template import Template

FORMAT_VERSION = 1

# From a template's name and digest.
TemplateFinder = Callable[[str, str], Template]


def digest_of(*parts: object) -> str:
    data = parts[0] if len(parts) == 1 and isinstance(parts[0], bytes) else ascii(parts).encode()
    return hashlib.sha256(data).hexdigest()[:32]


def row_key(*parts: object) -> str:
    return digest_of(*parts)[:16]


def timestamp(seconds: float | None = None) -> str:
    """Of a moment, or of now. They sort as text."""
    now = datetime.datetime.now(datetime.UTC)
    moment = now if seconds is None else datetime.datetime.fromtimestamp(seconds, datetime.UTC)
    return moment.isoformat(timespec="milliseconds")


def this_device() -> str:
    return platform.node() or "unnamed"


@dataclass(frozen=True)
class Reading:
    """What the model made of one version of a note."""

    row: str  # names that version, the same on every device
    report: Report
    written: str  # in ISO 8601, UTC
    device: str
    revision: int = 1  # the highest is the report's present one
    reader: int = READER_VERSION
    setup: dict[str, str] = field(default_factory=dict)  # digests of what else it depends on, such as the model
    content: str = ""  # a digest of the note and the fields' columns
    cells: str = ""  # a digest of the row as the file had it
    numbered: bool = False  # its id is only the number of its row
    given: dict[str, list[str]] = field(default_factory=dict)  # a column's header and text, by the field's key
    columns: dict[str, Any] = field(default_factory=dict)  # the row's other cells, by header
    day: str | None = None  # its row's date
    today: str | None = None  # the day on which the model was told that it was written
    left_out: str = ""  # why it is not counted
    imported: bool = False  # from a file that may hold unmarked corrections, so it is never read again
    speed: dict[str, Any] | None = None

    @property
    def source(self) -> str:
        """The same for all readings of one note with the same fields' columns."""
        return row_key(self.report.note, sorted((key, text) for key, (_, text) in self.given.items()))

    def as_json(self) -> dict[str, Any]:
        template = self.report.template
        return vars(self) | {"report": report_json(self.report), "template": [template.name, template.digest]}


@dataclass(frozen=True)
class StoredReport:
    key: str  # unique among all devices' reports, which an id from a user's file is not
    readings: tuple[Reading, ...]  # one for each version of the note, the present one last
    corrections: tuple[Correction, ...] = ()

    @classmethod
    def of(cls, reading: Reading) -> Self:
        return cls(reading.row, (reading,))

    @classmethod
    def new(cls, report: Report, today: str | None = None) -> Self:
        """Of a note that is in no file."""
        return cls.of(Reading(secrets.token_hex(6), report, timestamp(), this_device(), today=today))

    @property
    def reading(self) -> Reading:
        return self.readings[-1]

    @property
    def keys(self) -> set[str]:
        """Two that share one of these are copies of the same report."""
        return {self.key, *(reading.row for reading in self.readings)}

    @functools.cached_property
    def report(self) -> CorrectedReport:
        return corrected(self.reading.report, self.reading.columns, self.corrections)

    @functools.cached_property
    def version(self) -> str:
        """It changes whenever what is shown may."""
        return row_key(self.key, [one.as_json() for one in self.readings], [vars(one) for one in self.corrections])

    def corrected(self, values: Mapping[Path, Any], time: str, by: str) -> "StoredReport":
        reading, seen = self.reading, standing(self.corrections)
        made = []
        for path, value in values.items():
            replaces = tuple(sorted(one.key for one in seen.get(path, ())))
            made.append(Correction(path, value, value_at(reading.report, reading.columns, path), replaces, time, by))
        return self.merged(StoredReport(self.key, self.readings, tuple(made))) if made else self

    def with_reading(self, reading: Reading) -> "StoredReport":
        latest = dataclasses.replace(reading, revision=self.reading.revision + 1)
        return self.merged(StoredReport(self.key, (latest,)))

    def merged(self, other: "StoredReport") -> "StoredReport":
        """This very object if the other adds nothing."""
        if other == self:
            return self
        readings = {one.row: one for one in sorted((*self.readings, *other.readings), key=_rank)}
        corrections: dict[str, Correction] = {}
        for one in sorted((*self.corrections, *other.corrections), key=lambda one: (one.time, one.by, one.key)):
            corrections.setdefault(one.key, one)
        ordered = tuple(sorted(readings.values(), key=_rank))
        result = StoredReport(min(self.key, other.key), ordered, tuple(corrections.values()))
        return self if result == self else result

    def as_json(self) -> dict[str, Any]:
        corrections = [dataclasses.asdict(one) for one in self.corrections]
        readings = [one.as_json() for one in self.readings]
        return {"format": FORMAT_VERSION, "key": self.key, "readings": readings, "corrections": corrections}

    @classmethod
    def from_json(cls, data: Any, find_template: TemplateFinder) -> Self:
        """Raises InputError unless it can be shown and exported."""
        try:
            if data["format"] > FORMAT_VERSION:
                raise InputError(f"a report has format {data['format']}, which needs a newer edgespec")
            readings = []
            for one in map(dict, data["readings"]):
                report = report_from_json(one.pop("report"), find_template(*one.pop("template")))
                readings.append(Reading(**one, report=report))
            corrections = (
                Correction(**one | {"path": tuple(one["path"]), "replaces": tuple(one["replaces"])})
                for one in data["corrections"]
            )
            stored = cls(data["key"], tuple(readings), tuple(corrections))
            _check_types(stored)
            check_fit(stored.report)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise InputError("a stored report is damaged") from error
        return stored


def _check_types(stored: StoredReport) -> None:
    texts = [stored.key, *(text for one in stored.corrections for text in (one.time, one.by, *one.replaces))]
    for one in stored.readings:
        texts += [one.row, one.written, one.device, one.source, one.today or "", one.left_out, *one.setup.values()]
        texts += [
            *one.columns.keys(),
            *(cell or "" for cell in one.columns.values() if not isinstance(cell, int | float)),
        ]
        if not isinstance(one.revision + one.reader, int):
            raise TypeError
    if not all(isinstance(text, str) for text in texts):
        raise TypeError


def _rank(reading: Reading) -> tuple[object, ...]:
    """The last item only breaks ties, the same way everywhere."""
    return reading.revision, reading.reader, reading.written, json.dumps(reading.as_json(), sort_keys=True)


def report_json(report: Report) -> dict[str, Any]:
    def content(part: Part | Report) -> dict[str, Any]:
        return {"record": part.record, "evidence": part.evidence, "flags": [vars(flag) for flag in part.flags]}

    parts = [content(part) for part in report.parts]
    return {"id": report.id, "note": report.note, **content(report), "prose": report.prose, "parts": parts}


def report_from_json(data: Mapping[str, Any], template: Template) -> Report:
    def content(part: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str], list[Flag]]:
        return part["record"], part["evidence"], [Flag(**flag) for flag in part["flags"]]

    parts = [Part(*content(part)) for part in data.get("parts", ())]
    return Report(data.get("id"), data["note"], template, *content(data), data["prose"], parts)


class Collection:
    """Reports in the order in which they came, each once."""

    def __init__(self, reports: Iterable[StoredReport] = ()) -> None:
        self._reports: dict[int, StoredReport] = {}
        self._places: dict[str, int] = {}
        self._added = 0
        for report in reports:
            self.add(report)

    def __iter__(self) -> Iterator[StoredReport]:
        return iter(self._reports.values())

    def __len__(self) -> int:
        return len(self._reports)

    def get(self, key: str) -> StoredReport | None:
        return self._reports.get(self._places.get(key, -1))

    def add(self, report: StoredReport) -> StoredReport:
        """Return it as it is now held, with what its copies had."""
        self._added += 1
        places = sorted({self._places[key] for key in report.keys if key in self._places}) or [self._added]
        for place in reversed(places):
            held = self._reports.get(place) if place == places[0] else self._reports.pop(place)
            report = held.merged(report) if held else report
        self._reports[places[0]] = report
        self._places |= dict.fromkeys(report.keys, places[0])
        return report
