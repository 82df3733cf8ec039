"""A report as the page holds it and the store keeps it. Its keys are part of the store's format."""

import dataclasses
import datetime
import secrets
from typing import Annotated, Any, Self

from pydantic import Field

from edgespec.errors import InputError
from edgespec.reports.report import MAX_NOTE_CHARACTERS, Flag, Report
from edgespec.reports.template import FINDINGS, NOT_CHECKED, OTHER, Findings, Template
from edgespec.server.bodies import Body

_NUMBER, _NONE = (int, float), type(None)
_TYPES: dict[str, tuple[type, ...]] = {"integer": _NUMBER, "number": _NUMBER, "boolean": (bool,)}
_AMOUNTS = ("count", "percent", "threshold")


class FlagContent(Body):
    field: str
    reason: str


class Speed(Body):
    """`seconds` is the whole report's. The rest are of its prose, the only part that is decoded."""

    seconds: float
    tokens_per_second: float | None = None
    drafted: int = 0
    accepted: int = 0
    power_mode: str | None = None


class Content(Body):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
    written: Annotated[str, Field(max_length=40)]  # in ISO 8601
    template: str  # its digest
    note: Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)]
    record: dict[str, Any]
    evidence: dict[str, str]
    flags: list[FlagContent]
    prose: dict[str, str]
    speed: Speed | None = None

    @classmethod
    def new(cls, report: Report, speed: Speed | None = None) -> Self:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        head = {"id": new_id(), "written": now, "template": report.template.digest, "speed": speed}
        return cls.model_validate(head | _parts(report))

    def holding(self, report: Report) -> Self:
        return self.model_validate(self.model_dump() | _parts(report))

    def report(self, template: Template) -> Report:
        """Raises unless the record fits the template, so that whatever is saved can be shown and exported."""
        if not _fits(self.record, template):
            raise InputError(f"this record doesn't fit the template {template.name}")
        flags = [Flag(flag.field, flag.reason) for flag in self.flags]
        return Report(self.id, self.note, template, self.record, self.evidence, flags, self.prose)


def new_id() -> str:
    return secrets.token_hex(6)


def _parts(report: Report) -> dict[str, Any]:
    flags = [dataclasses.asdict(flag) for flag in report.flags]
    return {name: getattr(report, name) for name in ("note", "record", "evidence", "prose")} | {"flags": flags}


def _holds(value: object, types: tuple[type, ...]) -> bool:
    return type(value) in types and not (isinstance(value, int | float) and not abs(value) < 1e300)


def _fits(record: dict[str, Any], template: Template) -> bool:
    findings, keys = template.findings, {field.key for field in template.fields}
    if record.keys() != keys | ({FINDINGS, NOT_CHECKED} if findings else set()):
        return False
    if not all(_holds(record[field.key], (*_TYPES.get(field.type, (str,)), _NONE)) for field in template.fields):
        return False
    return not findings or (
        all(isinstance(record[key], list) for key in (FINDINGS, NOT_CHECKED))
        and all(isinstance(name, str) and name for name in record[NOT_CHECKED])
        and all(isinstance(entry, dict) and _is_finding(entry, findings) for entry in record[FINDINGS])
    )


def _is_finding(entry: dict[str, Any], findings: Findings) -> bool:
    return (
        entry.keys() >= {findings.key, "name", "status", "unit", *_AMOUNTS}
        and entry[findings.key] in (*findings.choices, OTHER)
        and bool(isinstance(entry["name"], str) and entry["name"])
        and entry["status"] in ("present", "absent")
        and _holds(entry["unit"], (str, _NONE))
        and all(_holds(entry[key], (*_NUMBER, _NONE)) for key in _AMOUNTS)
    )
