"""A finished report, as data."""

from dataclasses import asdict, dataclass, field
from typing import Any

from edgespec.reports.layout import report_document
from edgespec.reports.markdown import document_markdown
from edgespec.reports.template import Template

# The most characters in a note.
MAX_NOTE_CHARACTERS = 4000


@dataclass(frozen=True)
class Flag:
    """A doubt. `field` is a dotted path into the record, "findings" if one may be missing, or "report" for prose."""

    field: str
    reason: str


@dataclass
class Report:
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

    @property
    def text(self) -> str:
        """The report in Markdown. It has no id, so that every figure in it is the note's or the template's."""
        return document_markdown(report_document(self, with_id=False))

    def as_json(self) -> dict[str, Any]:
        flags = [asdict(flag) for flag in self.flags]
        parts = {"note": self.note, "evidence": self.evidence, "prose": self.prose}
        return {"id": self.id, "record": self.record, "flags": flags, "report": self.text, **parts}
