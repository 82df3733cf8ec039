"""A finished report."""

from dataclasses import asdict
from typing import Any

from edgespec.reports.layout import report_document
from edgespec.reports.markdown import document_markdown
from edgespec.reports.record import Flag, Part, ReportData

__all__ = ["MAX_NOTE_CHARACTERS", "READER_VERSION", "Flag", "Part", "Report"]

# The most characters in a note.
MAX_NOTE_CHARACTERS = 4000
# It goes up when notes that were read before should be read again.
READER_VERSION = 2


class Report(ReportData):
    @property
    def text(self) -> str:
        """The report in Markdown. It has no id, so that every figure in it is the note's or the template's."""
        return document_markdown(report_document(self, with_id=False))

    def split(self) -> list["Report"]:
        """A report for each part, or else this one."""
        each = [
            Report(self.id, self.note, self.template, one.record, one.evidence, one.flags, {}) for one in self.parts
        ]
        return each or [self]

    def as_json(self) -> dict[str, Any]:
        flags = [asdict(flag) for flag in self.flags]
        rest = {"note": self.note, "evidence": self.evidence, "prose": self.prose}
        parts = {"parts": [asdict(part) for part in self.parts]} if self.parts else {}
        return {"id": self.id, "record": self.record, "flags": flags, "report": self.text, **rest, **parts}
