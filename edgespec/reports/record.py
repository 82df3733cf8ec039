"""What was read from a note, apart from how it is shown."""

from dataclasses import dataclass, field
from typing import Any

from edgespec.reports.template import Template


@dataclass(frozen=True)
class Flag:
    """A doubt. `field` is a dotted path into the record, "findings" if one may be missing, or "report" for prose."""

    field: str
    reason: str


@dataclass
class ReportData:
    """`record` has each field's value or None, with dates as YYYY-MM-DD. A template with findings adds two keys.

    "findings": [{<the template's key>: a choice or "other", "name": as written, "status": "present" or "absent",
    "count", "unit", "percent", "threshold": the one that the count reached}], with None for what doesn't apply.
    "not_checked": the names of things that the note says were not looked for.
    """

    id: str | int | None
    note: str
    template: Template = field(repr=False)
    record: dict[str, Any]
    evidence: dict[str, str]  # the note's words for each value, by dotted path; or the column that held it
    flags: list[Flag]
    prose: dict[str, str]  # the drafted sections, by key
