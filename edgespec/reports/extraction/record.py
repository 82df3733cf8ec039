"""From a note to a record, with each value's supporting words and each doubt."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from edgespec.reports.extraction.fields import read_field
from edgespec.reports.extraction.findings import Finding, read_findings
from edgespec.reports.extraction.leftovers import unexplained_numbers, unlisted_thing
from edgespec.reports.extraction.note import Note, indexes_of
from edgespec.reports.extraction.polarity import PRESENT, UNCHECKED
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.weighing import Reading
from edgespec.reports.language.numerals import tidy_number
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.report import Flag
from edgespec.reports.template import FINDINGS, NOT_CHECKED, Findings

# Each type's values are less easily mistaken than the next's, and a stretch of the note gives only one value.
_ORDER = ("date", "name", "integer", "number", "choice", "boolean", "text")


@dataclass
class Extraction:
    record: dict[str, Any] = field(default_factory=dict)
    evidence: dict[str, str] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)

    def flag(self, path: str, reason: str) -> None:
        if reason and (path in (FINDINGS, "report") or all(flag.field != path for flag in self.flags)):
            self.flags.append(Flag(path, reason))

    def cite(self, path: str, reading: Reading, note: Note) -> Any:
        """Keep a reading's words and doubt, and return its value."""
        if reading.value is not None and reading.support:
            self.evidence[path] = note.words.quote(reading.support)
        self.flag(path, reading.doubt)
        return reading.value


def extract(note: Note, questions: Questions, known: Extraction) -> Extraction:
    """Add to `known` whatever fields it lacks, and the findings."""
    template, taken = note.template, frozenset[int]()
    for wanted in sorted(template.fields, key=lambda one: (_ORDER.index(one.type), bool(one.choices))):
        if wanted.key not in known.record:
            reading = read_field(note, wanted, questions, taken)
            known.record[wanted.key] = known.cite(wanted.key, reading, note)
            if reading.span and wanted.type in _ORDER[:4]:
                taken |= indexes_of(reading.span)
    known.record = {wanted.key: known.record[wanted.key] for wanted in template.fields}
    counted: dict[str, list[Mention]] = {}
    if template.findings:
        known.record |= {FINDINGS: [], NOT_CHECKED: []}
        found = read_findings(note, template.findings, questions, taken)
        taken |= indexes_of(*(finding.count.span for finding in found if finding.count.span))
        for finding in found:
            if path := _add_finding(known, note, template.findings, finding):
                counted[f"{path}.{'count' if finding.status.value == PRESENT else 'status'}"] = finding.mentions
        known.flag(FINDINGS, unlisted_thing(note, template.findings, questions, found, taken))
    for path, reason in unexplained_numbers(note, known.record, counted, taken):
        known.flag(path, reason)
    return known


def _add_finding(result: Extraction, note: Note, findings: Findings, finding: Finding) -> str | None:
    """Return its path, unless it was not checked."""
    written = note.words.quote(finding.mentions[0].span)
    if finding.status.value == UNCHECKED:
        result.evidence[f"{NOT_CHECKED}.{len(result.record[NOT_CHECKED])}"] = note.words.quote(
            finding.status.support or finding.mentions[0].span
        )
        result.record[NOT_CHECKED].append(finding.name)
        result.flag(FINDINGS, finding.status.doubt and f"{finding.name} is read as not checked, but may have been")
        return None
    path = f"{FINDINGS}.{len(result.record[FINDINGS])}"
    result.evidence[f"{path}.{findings.key}"] = written
    result.flag(f"{path}.{findings.key}", finding.doubt)
    status = result.cite(f"{path}.status", finding.status, note)
    count = result.cite(f"{path}.count", finding.count, note)
    unit = finding.unit.meanings[0] if finding.unit and count is not None else None
    if finding.unit and unit:
        result.evidence[f"{path}.unit"] = note.words.quote(finding.unit.span)
    entry = {findings.key: finding.choice, "name": written, "status": status, "count": count, "unit": unit}
    entry["percent"] = _percent(result, note, findings, path, entry)
    limits = (one.at_least for one in findings.thresholds if (one.item, one.unit) == (finding.choice, unit))
    entry["threshold"] = max((limit for limit in limits if count >= limit), default=None)
    result.record[FINDINGS].append(entry)
    return path


def _percent(result: Extraction, note: Note, findings: Findings, path: str, entry: Mapping[str, Any]) -> float | None:
    whole = next((one for one in note.template.fields if one.key == findings.share_of), None)
    if not whole or not entry["unit"] or singular(entry["unit"]) not in map(singular, whole.units):
        return None
    total = result.record[whole.key]
    if total is not None and entry["count"] > total:
        for doubted in (f"{path}.count", whole.key):
            result.flag(doubted, f"more {entry['unit']} are affected than the note says were examined")
        return None
    return tidy_number(round(100 * entry["count"] / total, 1)) if total else None
