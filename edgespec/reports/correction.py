"""People's corrections, kept apart from what the model read, and the report that the two make together.

A correction sets one value, and names the corrections that its author saw there. So any set of them gives one
result, whatever their order, and two that were made unaware of each other show as a conflict.
"""

import copy
import functools
import hashlib
import itertools
import json
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from edgespec.reports import wording
from edgespec.reports.alerts import choice_named, settle
from edgespec.reports.drafting.facts import plain_sentences
from edgespec.reports.record import PRESENT, UNCHECKED, Flag, Part, ReportData, new_finding
from edgespec.reports.report import Report
from edgespec.reports.template import FINDINGS, NOT_CHECKED, OTHER, Template

# The number of a part, or 0 for the report itself, and then one of
#   a key of the record;  "findings", the finding's key, an attribute;  "flags", a place, a reason;
#   "columns", a header;  "prose", a section's key.
# A finding's key is its name, with "#2" for a second of that name. Unlike an index, it outlasts other corrections.
Path = tuple[Any, ...]

FLAGS, COLUMNS, PROSE = "flags", "columns", "prose"
REMOVED = "removed"  # a finding's status
AMOUNTS = ("count", "unit", "low", "bound", "out_of")
ATTRIBUTES = ("name", "status", *AMOUNTS, "stage", "part", "severity")
# Ends the path of the evidence that says a value was corrected, and from what.
CORRECTED = ".corrected"


@dataclass(frozen=True)
class Correction:
    path: Path
    value: Any
    read: Any  # what the model had read there
    replaces: tuple[str, ...]  # by key
    time: str  # in ISO 8601, UTC
    by: str  # a device, or an edited file

    @functools.cached_property
    def key(self) -> str:
        """The same wherever and whenever the same edit is merged."""
        return hashlib.sha256(json.dumps([self.path, self.value, self.read, self.replaces]).encode()).hexdigest()[:12]


@dataclass
class Finding:
    """One that is present, absent, not checked or removed. Evidence and flags go by the rest of their paths."""

    entry: dict[str, Any]
    path: str = ""  # in the record, such as findings.2; empty once it is removed
    evidence: dict[str, str] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)


@dataclass
class CorrectedReport(Report):
    columns: dict[str, Any] = field(default_factory=dict)  # the input's other cells, by header
    changes: list[str] = field(default_factory=list)  # each corrected value, in words
    conflicts: dict[Path, Flag] = field(default_factory=dict)  # these flags are among the report's or its parts'
    keyed: dict[int, dict[str, Finding]] = field(default_factory=dict)  # by part, where keys may have gaps

    def findings_by_key(self, number: int) -> dict[str, Finding]:
        return self.keyed.get(number) or findings_by_key(self.template, part_of(self, number))


def part_of(report: ReportData, number: int) -> Part | ReportData:
    return report.parts[number - 1] if number else report


def free_key(name: str, taken: Container[str]) -> str:
    keys = itertools.chain([name.casefold()], (f"{name.casefold()}#{number}" for number in itertools.count(2)))
    return next(key for key in keys if key not in taken)


def findings_by_key(template: Template, part: Part | ReportData) -> dict[str, Finding]:
    if not (findings := template.findings):
        return {}
    entries = {f"{FINDINGS}.{at}": dict(entry) for at, entry in enumerate(part.record.get(FINDINGS) or ())}
    for at, name in enumerate(part.record.get(NOT_CHECKED) or ()):
        choice = name if name in findings.choices else OTHER
        entries[f"{NOT_CHECKED}.{at}"] = new_finding(findings, choice, name, UNCHECKED)
    keyed: dict[str, Finding] = {}
    for path, entry in entries.items():
        evidence = {at.removeprefix(path): words for at, words in part.evidence.items() if wording.concerns(at, path)}
        flags = [Flag(one.field[len(path) :], one.reason) for one in part.flags if wording.concerns(one.field, path)]
        keyed[free_key(wording.finding_name(findings, entry), keyed)] = Finding(entry, path, evidence, flags)
    return keyed


def value_at(report: ReportData, columns: Mapping[str, Any], path: Path) -> Any:
    number, key, *rest = path
    if number > len(report.parts):
        return None
    if not rest:
        return part_of(report, number).record.get(key)
    if key == FINDINGS:
        found = findings_by_key(report.template, part_of(report, number)).get(rest[0])
        return found.entry.get(rest[1]) if found else REMOVED if rest[1] == "status" else None
    return {COLUMNS: columns, PROSE: report.prose}.get(key, {}).get(rest[0])


def standing(corrections: Iterable[Correction]) -> dict[Path, list[Correction]]:
    """By path, those that no other has replaced. The last is the latest, and is the one that is shown."""
    ordered = sorted(corrections, key=lambda one: (one.time, one.key))
    replaced, found = {key for one in ordered for key in one.replaces}, defaultdict(list)
    for one in ordered:
        if one.key not in replaced:
            found[one.path].append(one)
    return dict(found)


def corrected(report: Report, columns: Mapping[str, Any], corrections: Iterable[Correction]) -> CorrectedReport:
    """Shares, alerts and prose follow the values. `report` is left as it is."""
    result = CorrectedReport(**vars(report), columns=dict(columns))
    if latest := standing(corrections):
        for name in ("record", "evidence", "flags", "prose", "parts"):
            setattr(result, name, copy.deepcopy(getattr(report, name)))
        values = {path: found[-1].value for path, found in latest.items()}
        for number in range(len(report.parts) + 1):
            _correct_part(result, report, number, values)
        _share(result, values)
        _follow_in_prose(result, report, values)
        for header, value in _under(values, 0, COLUMNS):
            if value != columns.get(header):
                result.changes.append(f"{header}: corrected from {_text(columns.get(header))}, now {_text(value)}")
            result.columns[header] = value
        for path, found in latest.items():
            _flag_conflict(result, path, found, value_at(report, columns, path))
    result.changes[:0] = _marked(result)
    return result


def _under(values: Mapping[Path, Any], *start: object) -> list[tuple[Any, Any]]:
    return [(path[-1], value) for path, value in values.items() if path[:-1] == start]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return " | ".join(one if isinstance(one, str) else wording.action_text(one) for one in value) or "nothing"
    return wording.number_text(value) if isinstance(value, int | float) else str(value or wording.NOT_RECORDED)


def _correct_part(result: CorrectedReport, read: Report, number: int, values: Mapping[Path, Any]) -> None:
    template, part, before = result.template, part_of(result, number), part_of(read, number).record
    fields = {one.key: one for one in template.fields}
    shared = {key: value for key, value in _under(values, 0) if key in fields and before.get(key) == read.record[key]}
    for key, value in (shared | dict(_under(values, number))).items():
        if value != before.get(key) and (key in fields or isinstance(value, list)):
            old = wording.value_text(fields[key], before[key]) if key in fields else _text(before.get(key))
            part.record[key] = value
            part.evidence.setdefault(key + CORRECTED, f"corrected from {old}")
            part.flags = [flag for flag in part.flags if not wording.concerns(flag.field, key)]
    dismissed = {path[2:] for path in values if path[:2] in ((0, FLAGS), (number, FLAGS)) and len(path) == 4}
    if template.findings and (number or not read.parts):
        keyed = result.keyed[number] = findings_by_key(template, part)
        for key in dict.fromkeys(path[2] for path in values if path[:2] == (number, FINDINGS) and len(path) == 4):
            _correct_finding(result, number, key, dict(_under(values, number, FINDINGS, key)))
        for key, finding in keyed.items():
            finding.flags = [flag for flag in finding.flags if (key, flag.reason) not in dismissed]
        _list_findings(template, part, keyed.values())
    part.flags = [flag for flag in part.flags if (flag.field, flag.reason) not in dismissed]
    if part.record != before and (number or not read.parts):
        part.flags = settle(template, part.record, part.flags)


def _correct_finding(result: CorrectedReport, number: int, key: str, values: dict[str, Any]) -> None:
    template, keyed = result.template, result.keyed[number]
    assert template.findings
    if key not in keyed:
        name = values.get("name") or key.partition("#")[0]
        entry = new_finding(template.findings, choice_named(template.findings, name), name, PRESENT)
        keyed[key] = Finding(entry, evidence={CORRECTED: "added by hand"})
    finding, old = keyed[key], dict(keyed[key].entry)
    finding.entry |= values
    if finding.entry["status"] != PRESENT:
        finding.entry |= {name: None for name in AMOUNTS if name in finding.entry}
    if changed := {f".{name}" for name, value in finding.entry.items() if value != old.get(name)}:
        was = (
            f"{wording.finding_name(template.findings, old)} {wording.finding_text(template, old | {'percent': None})}"
        )
        finding.evidence.setdefault(CORRECTED, f"corrected from {was}")
        finding.flags = [flag for flag in finding.flags if flag.field not in changed]
    if finding.entry["status"] == REMOVED:
        name = wording.capitalized(wording.finding_name(template.findings, old))
        was = f", corrected from {wording.finding_text(template, old)}" * bool(finding.path)
        result.changes.append(f"{_part_name(result, number)}{name}: removed{was}")


def _list_findings(template: Template, part: Part | ReportData, findings: Iterable[Finding]) -> None:
    assert template.findings
    listed = (f"{FINDINGS}.", f"{NOT_CHECKED}.")
    part.record |= {FINDINGS: [], NOT_CHECKED: []}
    part.evidence = {path: words for path, words in part.evidence.items() if not path.startswith(listed)}
    order = {flag: place for place, flag in enumerate(part.flags)}
    flags = [flag for flag in part.flags if not flag.field.startswith(listed)]
    for finding in findings:
        key = NOT_CHECKED if finding.entry["status"] == UNCHECKED else FINDINGS
        finding.path = "" if finding.entry["status"] == REMOVED else f"{key}.{len(part.record[key])}"
        if finding.path:
            name = wording.finding_name(template.findings, finding.entry)
            part.record[key].append(finding.entry if key == FINDINGS else name)
            part.evidence |= {finding.path + rest: words for rest, words in finding.evidence.items()}
            flags += [Flag(finding.path + flag.field, flag.reason) for flag in finding.flags]
    part.flags = sorted(flags, key=lambda flag: order.get(flag, len(order)))


def _share(result: CorrectedReport, values: Mapping[Path, Any]) -> None:
    """The top of a report with parts holds only what they have in common."""
    for key in (one.key for one in result.template.fields):
        if any((number, key) in values for number in range(1, len(result.parts) + 1)):
            held = {part.record[key] for part in result.parts}
            result.record[key] = held.pop() if len(held) == 1 else None


def _follow_in_prose(result: CorrectedReport, read: Report, values: Mapping[Path, Any]) -> None:
    template = result.template
    if [one.record for one in result.split()] != [one.record for one in read.split()]:
        old, new = (" ".join(plain_sentences(template, part.record) for part in one.split()) for one in (read, result))
        for section in (section for section in template.sections if section.key in result.prose):
            fell_back = any(flag.field == "report" and section.title in flag.reason for flag in read.flags)
            if section.source == "record" or fell_back or result.prose[section.key] == old:
                result.prose[section.key] = new
    for key, text in _under(values, 0, PROSE):
        result.prose[key] = text
        result.changes.append(f"{wording.capitalized(key)}: corrected by hand")


def _flag_conflict(result: CorrectedReport, path: Path, found: list[Correction], read: object) -> None:
    number, key, *rest = path
    if key == FLAGS and rest:
        return
    what, latest = " ".join(rest) or key.replace("_", " "), found[-1]
    is_finding, fields = key == FINDINGS, {one.key for one in result.template.fields}
    has_place = number <= len(result.parts) and (
        number in result.keyed if is_finding else bool(rest) or key in fields or isinstance(latest.value, list)
    )
    if not has_place and latest.value in (None, REMOVED):
        return
    if not has_place:
        reason = f"{what} was corrected to {_text(latest.value)}, and the report no longer has a place for that"
    elif any(one.value != latest.value for one in found):
        versions = " and to ".join(f"{_text(one.value)} ({one.by}, {one.time[:10]})" for one in found)
        reason = f"conflict: {what} was corrected to {versions}; the last is shown"
    elif read not in (latest.read, latest.value) and key != PROSE:
        reason = f"conflict: {what} was corrected to {_text(latest.value)}, and the note now reads {_text(read)}"
    else:
        return
    if has_place:
        place = (result.keyed[number][rest[0]].path or FINDINGS) if is_finding else key
        result.conflicts[path] = flag = Flag(place, reason)
        part_of(result, number).flags.append(flag)
    elif (flag := Flag("corrections", reason)) not in result.flags:
        result.conflicts[path] = flag
        result.flags.append(flag)


def _part_name(report: ReportData, number: int) -> str:
    return f"{wording.parts_of(report)[number - 1][0]}. " if number else ""


def _marked(report: Report) -> list[str]:
    """From the evidence, which is also where version 0.1.0 kept its corrections."""
    return [
        f"{_part_name(report, number)}{wording.place_name(part, path)}: {words}{_now(part, path)}"
        for number, part in enumerate([report, *(report.split() if report.parts else ())])
        for path, words in part.evidence.items()
        if path.endswith(CORRECTED) and not (number and path in report.evidence)
    ]


def _now(report: ReportData, path: str) -> str:
    key, _, index = path.removesuffix(CORRECTED).partition(".")
    if wanted := next((one for one in report.template.fields if one.key == key), None):
        return f", now {wording.value_text(wanted, report.record[key])}"
    if key == FINDINGS and index:
        return f", now {wording.finding_text(report.template, report.record[key][int(index)])}"
    return f", now {_text(report.record[key][int(index)] if index else report.record[key])}"
