"""What becomes of a note: a report, or the reason why there is none."""

from dataclasses import dataclass
from typing import Any

from edgespec.reports.report import Report


@dataclass(frozen=True)
class BadRow:
    id: str | int | None
    place: str  # in the file, such as "line 7"
    error: str
    left_out: bool = False  # on purpose, so that it is no failure

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, "error": f"{self.place}: {self.error}"}


Outcome = Report | BadRow
