"""A record in the making, with each value's supporting words and each doubt."""

from dataclasses import dataclass, field
from typing import Any

from edgespec.reports.record import Flag, Part
from edgespec.reports.template import FINDINGS


@dataclass
class Extraction:
    record: dict[str, Any] = field(default_factory=dict)
    evidence: dict[str, str] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    def flag(self, path: str, reason: str) -> None:
        """A value gets only its first doubt."""
        if reason and (path in (FINDINGS, "report") or all(flag.field != path for flag in self.flags)):
            self.flags.append(Flag(path, reason))
