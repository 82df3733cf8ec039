"""A finished report."""

from dataclasses import asdict
from typing import Any

from edgespec.reports.layout import report_document
from edgespec.reports.markdown import document_markdown
from edgespec.reports.record import Flag, ReportData

__all__ = ["MAX_NOTE_CHARACTERS", "Flag", "Report"]

# The most characters in a note.
MAX_NOTE_CHARACTERS = 4000


class Report(ReportData):
    @property
    def text(self) -> str:
        """The report in Markdown. It has no id, so that every figure in it is the note's or the template's."""
        return document_markdown(report_document(self, with_id=False))

    def as_json(self) -> dict[str, Any]:
        flags = [asdict(flag) for flag in self.flags]
        parts = {"note": self.note, "evidence": self.evidence, "prose": self.prose}
        return {"id": self.id, "record": self.record, "flags": flags, "report": self.text, **parts}
