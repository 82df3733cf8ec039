"""What becomes of a note: a report, or the reason why there is none."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from edgespec.reports.stored.report import StoredReport


@dataclass(frozen=True)
class BadRow:
    id: str | int | None
    place: str  # in the file, such as "line 7"
    error: str
    left_out: bool = False  # on purpose, so that it is no failure

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, "error": f"{self.place}: {self.error}"}


Outcome = StoredReport | BadRow


def settled(outcome: Outcome) -> Outcome:
    """A report whose row has since been rejected is kept, but stands as a row that was left out."""
    if isinstance(outcome, StoredReport) and outcome.reading.left_out:
        return BadRow(outcome.report.id, "left out", outcome.reading.left_out, left_out=True)
    return outcome


def reports_among(outcomes: Iterable[Outcome]) -> list[StoredReport]:
    return [one for one in map(settled, outcomes) if isinstance(one, StoredReport)]
