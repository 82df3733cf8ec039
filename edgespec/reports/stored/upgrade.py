"""Version 0.1.0's saved reports and journal entries, as stored reports."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.correction import ATTRIBUTES, REMOVED, Path, findings_by_key, value_at
from edgespec.reports.report import Report
from edgespec.reports.stored.checks import check_fit
from edgespec.reports.stored.report import Reading, StoredReport, report_from_json, row_key
from edgespec.reports.template import FINDINGS, Template

UNKNOWN_DEVICE = "unknown"
_FROM_COLUMN = re.compile(r"column (.*?): (.*)", re.DOTALL)


def from_revisions(contents: Sequence[Mapping[str, Any]], saved: str, template: Template) -> StoredReport:
    """The last revision is kept as it is. Its differences from the first become corrections too, for merging."""
    first, last = (completed(content, template) for content in (contents[0], contents[-1]))
    key, written, speed = (contents[-1].get(name) for name in ("id", "written", "speed"))
    before = StoredReport.of(Reading(str(key), first, str(written), UNKNOWN_DEVICE, reader=1, speed=speed))
    paths: list[Path] = [(0, field.key) for field in template.fields]
    for name in findings_by_key(template, first) | findings_by_key(template, last):
        is_gone = value_at(last, {}, (0, FINDINGS, name, "status")) == REMOVED
        paths += [(0, FINDINGS, name, attribute) for attribute in (("status",) if is_gone else ATTRIBUTES)]
    values = {path: value for path in paths if (value := value_at(last, {}, path)) != value_at(first, {}, path)}
    reading = dataclasses.replace(before.reading, report=last, revision=len(contents))
    return StoredReport(before.key, (reading,), before.corrected(values, saved, UNKNOWN_DEVICE).corrections)


def completed(data: Mapping[str, Any], template: Template) -> Report:
    """With null for each field that the template has gained since."""
    try:
        report = report_from_json({"evidence": {}, "flags": [], "prose": {}, **data}, template)
        for part in (report, *report.split()):
            part.record |= {field.key: None for field in template.fields if field.key not in part.record}
        check_fit(report)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError("it is not a whole report") from error
    return report


def unkeyed(report: Report, written: str, seen: Counter[str], **known: Any) -> StoredReport:
    """Of a report that was kept with no key. It gets the same one from its journal as from its line of JSON."""
    found = {key: _FROM_COLUMN.fullmatch(words) for key, words in report.evidence.items()}
    given = {key: list(match.groups()) for key, match in found.items() if match and key in report.record}
    key = row_key(str(report.id), report.note, sorted(given.items()))
    seen[key] += 1
    numbered = isinstance(report.id, int | None) or str(report.id).startswith("row-")
    rest: dict[str, Any] = {
        "reader": 1,
        "given": given,
        "numbered": numbered,
        "day": given.get("date", ["", None])[1],
    } | known
    return StoredReport.of(Reading(row_key(key, seen[key]), report, written, UNKNOWN_DEVICE, **rest))
