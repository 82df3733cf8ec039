"""What was read from a note, apart from how it is shown."""

from dataclasses import dataclass, field
from typing import Any

from edgespec.reports.template import FINDING_KEYS, Findings, Template

PRESENT, ABSENT, UNCHECKED = "present", "absent", "not checked"
# A count with one of these is a limit, and no measurement.
UPPER_BOUNDS, LOWER_BOUNDS = ("under", "at most"), ("over", "at least")


@dataclass(frozen=True)
class Flag:
    """A doubt. `field` is a dotted path into the record, "findings" if one may be missing, or "report" for prose."""

    field: str
    reason: str


@dataclass
class Part:
    """What a note says of one of several blocks, machines or the like. It repeats the values that they share."""

    record: dict[str, Any]
    evidence: dict[str, str]
    flags: list[Flag]


@dataclass
class ReportData:
    """`record` has each field's value or None, with dates as YYYY-MM-DD, and these lists.

    "findings": see `new_finding`. "not_checked": the names of things that the note says were not looked for.
    "actions": [{"quote", "rate", "interval"}], in the note's words. "other_remarks": the rest of the note.
    The first two are there if the template has findings. Records of reader 1 lack the last two.
    """

    id: str | int | None
    note: str
    template: Template = field(repr=False)
    record: dict[str, Any]
    evidence: dict[str, str]  # the note's words for each value, by dotted path; or the column that held it
    flags: list[Flag]
    prose: dict[str, str]  # the drafted sections, by key
    parts: list[Part] = field(default_factory=list)  # if there are any, `record` holds only what they share

    @property
    def all_flags(self) -> list[Flag]:
        return [*self.flags, *(flag for part in self.parts for flag in part.flags if flag not in self.flags)]


def new_finding(findings: Findings, choice: str, name: str, status: str, **known: Any) -> dict[str, Any]:
    """With every key. `alerts.settle` works out `percent`, `threshold` and `alert`."""
    rest = dict.fromkeys(FINDING_KEYS) | {"name": name, "status": status} | known
    return {findings.key: choice} | {key: value for key, value in rest.items() if key != findings.key}
