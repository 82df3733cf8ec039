"""A person's corrections to a report. Each gives a new report, in which whatever rested on the value follows it."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from edgespec.errors import InputError
from edgespec.reports import wording
from edgespec.reports.document import one_line
from edgespec.reports.drafting.facts import plain_sentences
from edgespec.reports.extraction.given import given_values
from edgespec.reports.extraction.lexicon import spellings
from edgespec.reports.language.numerals import tidy_number
from edgespec.reports.language.terms import singular
from edgespec.reports.language.words import fold
from edgespec.reports.report import Flag, Report
from edgespec.reports.template import FINDINGS, NOT_CHECKED, OTHER, Field, Findings, Template
from edgespec.system.validation import one_of

UNCHECKED = "not checked"
STATUSES = ("present", "absent", UNCHECKED)
# Ends the path of the evidence that says a value was corrected, and from what.
CORRECTED = ".corrected"
_ADDED = "added by hand"
_TOO_MANY = " are affected than the note says were examined"
_LARGEST = 1e15


def correct_field(report: Report, key: str, text: str) -> Report:
    """Empty text means not recorded. The value that it has already confirms it, which clears its flags."""
    wanted = next((one for one in report.template.fields if one.key == key), None)
    if wanted is None:
        raise InputError(f"this report has no field {key!r}")
    old, new = report.record[key], _converted(report.template, wanted, text)
    result = _copied(report)
    result.record[key] = new
    result.flags = [flag for flag in report.flags if flag.field != key]
    _mark(result.evidence, key, wording.value_text(wanted, old), wording.value_text(wanted, new))
    return _settled(result, report)


def correct_finding(report: Report, path: str, *, name: str, status: str, count: str = "", unit: str = "") -> Report:
    """`path` is such as findings.2 or not_checked.0, or findings alone to add one."""
    findings, things = _findings(report), _things(report)
    old = None if path == FINDINGS else _thing_at(things, path)
    entry = _entry(report.template, findings, name, status, count, unit)
    if old is None:
        things[path] = _Thing(entry, {CORRECTED: _ADDED})
    else:
        if wording.finding_name(findings, entry) == wording.finding_name(findings, old.entry):
            entry["name"] = old.entry["name"]
        _mark(old.evidence, "", *(_described(report.template, findings, one) for one in (old.entry, entry)))
        things[path] = _Thing(entry, old.evidence)
    return _with_things(report, things)


def remove_finding(report: Report, path: str) -> Report:
    things = _things(report)
    _thing_at(things, path)
    return _with_things(report, {other: thing for other, thing in things.items() if other != path})


def dismiss_flag(report: Report, flag: Flag) -> Report:
    if flag not in report.flags:
        raise InputError("this report has no such flag")
    return dataclasses.replace(report, flags=[other for other in report.flags if other != flag])


def _copied(report: Report) -> Report:
    parts = {name: copy.deepcopy(getattr(report, name)) for name in ("record", "evidence", "flags", "prose")}
    return dataclasses.replace(report, **parts)


def _converted(template: Template, wanted: Field, text: str) -> Any:
    if not text.strip():
        return None
    read = given_values(dataclasses.replace(template, fields=(wanted,)), {wanted.key: text})
    if read.flags:
        raise InputError(f"{wanted.label}: {read.flags[0].reason}")
    value = read.record[wanted.key]
    if isinstance(value, int | float) and not abs(value) < _LARGEST:
        raise InputError(f"{wanted.label}: that number is too large")
    return value


def _mark(evidence: dict[str, str], path: str, old: str, new: str) -> None:
    """However often a value is corrected, this names what was first read."""
    if evidence.get(path + CORRECTED) == f"corrected from {new}":
        del evidence[path + CORRECTED]
    elif old != new:
        evidence.setdefault(path + CORRECTED, f"corrected from {old}")


@dataclass
class _Thing:
    """A finding, or something not checked. Its evidence and flags go by the rest of their paths, so it can move."""

    entry: dict[str, Any]
    evidence: dict[str, str]
    flags: list[Flag] = field(default_factory=list)


def _findings(report: Report) -> Findings:
    if not report.template.findings:
        raise InputError("this report has no findings")
    return report.template.findings


def _things(report: Report) -> dict[str, _Thing]:
    findings = _findings(report)
    entries = {f"{FINDINGS}.{at}": dict(entry) for at, entry in enumerate(wording.findings_of(report))}
    for at, name in enumerate(wording.unchecked_of(report)):
        choice = name if name in findings.choices else OTHER
        entries[f"{NOT_CHECKED}.{at}"] = {findings.key: choice, "name": name, "status": UNCHECKED}
    return {
        path: _Thing(
            entry,
            {at.removeprefix(path): words for at, words in report.evidence.items() if wording.concerns(at, path)},
            [
                Flag(one.field.removeprefix(path), one.reason)
                for one in report.flags
                if wording.concerns(one.field, path)
            ],
        )
        for path, entry in entries.items()
    }


def _thing_at(things: Mapping[str, _Thing], path: str) -> _Thing:
    if path not in things:
        raise InputError(f"this report has nothing at {path!r}")
    return things[path]


def _entry(template: Template, findings: Findings, name: str, status: str, count: str, unit: str) -> dict[str, Any]:
    if not any(char.isalnum() for char in name):
        raise InputError(f"name the {findings.noun}")
    one_of("the status", status, STATUSES)
    name = one_line(name)
    meant = {term for spelling, term in spellings(findings.choices) if fold(spelling) == fold(name)}
    amount = _converted(template, Field("count", "number", "Count", ""), count) if status == "present" else None
    if amount is not None and amount < 0:
        raise InputError("Count: it can't be below zero")
    if unit and unit not in findings.units:
        raise InputError(f"{unit!r} is not one of this template's units")
    return {
        findings.key: meant.pop() if len(meant) == 1 else OTHER,
        "name": name,
        "status": status,
        "count": amount,
        "unit": unit if unit and amount is not None else None,
        "percent": None,
        "threshold": None,
    }


def _described(template: Template, findings: Findings, entry: Mapping[str, Any]) -> str:
    return f"{wording.finding_name(findings, entry)} {wording.finding_text(template, {**entry, 'percent': None})}"


def _with_things(report: Report, things: Mapping[str, _Thing]) -> Report:
    result, listed = _copied(report), (f"{FINDINGS}.", f"{NOT_CHECKED}.")
    result.record |= {FINDINGS: [], NOT_CHECKED: []}
    result.evidence = {path: words for path, words in report.evidence.items() if not path.startswith(listed)}
    result.flags = [flag for flag in report.flags if not flag.field.startswith(listed)]
    for thing in things.values():
        key = NOT_CHECKED if thing.entry["status"] == UNCHECKED else FINDINGS
        path = f"{key}.{len(result.record[key])}"
        name = wording.finding_name(_findings(report), thing.entry)
        result.record[key].append(thing.entry if key == FINDINGS else name)
        result.evidence |= {path + rest: words for rest, words in thing.evidence.items()}
        result.flags += [Flag(path + flag.field, flag.reason) for flag in thing.flags]
    return _settled(result, report)


def _settled(result: Report, before: Report) -> Report:
    """Bring percentages, thresholds and prose into line with the record."""
    template = result.template
    if template.findings:
        _recount(result, template.findings)
    if result.record != before.record:
        old_facts, facts = (plain_sentences(template, one.record) for one in (before, result))
        for section in (section for section in template.sections if section.key in result.prose):
            fell_back = any(flag.field == "report" and section.title in flag.reason for flag in result.flags)
            if section.source == "record" or fell_back or result.prose[section.key] == old_facts:
                result.prose[section.key] = facts
    return result


def _recount(report: Report, findings: Findings) -> None:
    whole = next((one for one in report.template.fields if one.key == findings.share_of), None)
    report.flags = [flag for flag in report.flags if not flag.reason.endswith(_TOO_MANY)]
    for at, entry in enumerate(report.record[FINDINGS]):
        count, unit = entry["count"], entry["unit"]
        entry["percent"] = entry["threshold"] = None
        if count is None or unit is None:
            continue
        limits = (one.at_least for one in findings.thresholds if (one.item, one.unit) == (entry[findings.key], unit))
        entry["threshold"] = max((limit for limit in limits if count >= limit), default=None)
        if not whole or singular(unit) not in map(singular, whole.units) or report.record[whole.key] is None:
            continue
        if count > (total := report.record[whole.key]):
            doubts = (Flag(path, f"more {unit}{_TOO_MANY}") for path in (f"{FINDINGS}.{at}.count", whole.key))
            report.flags += [doubt for doubt in doubts if doubt not in report.flags]
        elif total:
            entry["percent"] = tidy_number(round(100 * count / total, 1))
