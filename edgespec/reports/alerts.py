"""What code works out from a record with no model: shares, thresholds reached, and what can't be told."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from edgespec.reports.language.measures import converted
from edgespec.reports.language.numerals import tidy_number
from edgespec.reports.language.terms import TermFinder, singular
from edgespec.reports.language.words import Words, fold
from edgespec.reports.record import LOWER_BOUNDS, PRESENT, UPPER_BOUNDS, Flag
from edgespec.reports.template import FINDINGS, OTHER, Field, Findings, Template, Threshold
from edgespec.reports.wording import amount_text

_TOO_MANY = " are affected than the note says were examined"
_UNDECIDED = "can't be compared with the threshold of "
_REQUIRED = "this is required, and the note doesn't give it"
_PERCENT = ("percent", "%", "per cent")


def choice_named(findings: Findings, name: str) -> str:
    """The choice that a name means, or "other"."""
    listed = [(spelling, term) for term, others in findings.choices.items() for spelling in (term, *others)]
    unlisted = [(spelling, OTHER) for spelling in (*findings.others, *findings.ignore)]
    meanings = {term for mention in TermFinder(listed + unlisted).find(Words(name)) for term in mention.meanings}
    return meanings.pop() if len(meanings) == 1 else OTHER


def settle(template: Template, record: dict[str, Any], flags: Sequence[Flag]) -> list[Flag]:
    """Set each finding's `percent`, `threshold` and `alert`. Return `flags`, with those raised here made afresh."""
    kept = [flag for flag in flags if not any(own in flag.reason for own in (_TOO_MANY, _UNDECIDED, _REQUIRED))]
    doubted = {flag.field for flag in kept}
    missing = (one.key for one in template.fields if one.required and record.get(one.key) is None)
    raised = [Flag(key, _REQUIRED) for key in missing if key not in doubted]
    if findings := template.findings:
        sample = next((one for one in template.fields if one.key == findings.share_of), None)
        for index, finding in enumerate(record.get(FINDINGS) or ()):
            raised += _set_share(finding, f"{FINDINGS}.{index}", sample, record)
            raised += _set_alert(finding, f"{FINDINGS}.{index}", findings)
    return list(dict.fromkeys(kept + raised))


def _same(first: str, second: str) -> bool:
    return singular(fold(first)) == singular(fold(second))


def _set_share(finding: dict[str, Any], path: str, sample: Field | None, record: Mapping[str, Any]) -> Iterator[Flag]:
    count, unit, total, doubted = finding["count"], finding["unit"], finding.get("out_of"), [f"{path}.count"]
    finding["percent"] = None
    if total is None and sample and unit and any(_same(unit, one) for one in sample.units):
        total, doubted = record[sample.key], [*doubted, sample.key]
    if count is None or total is None:
        return
    if count > total:
        yield from (Flag(place, f"more {unit or 'things'}{_TOO_MANY}") for place in doubted)
    elif total:
        finding["percent"] = tidy_number(round(100 * count / total, 1))


def _set_alert(finding: dict[str, Any], path: str, findings: Findings) -> Iterator[Flag]:
    finding["threshold"] = finding["alert"] = None
    limits = [one for one in findings.thresholds if one.item == finding[findings.key]]
    if finding["status"] != PRESENT:
        return
    if any(one.at_least is None for one in limits):
        finding["alert"] = "is present"
    verdicts = {one: _reaches(finding, one) for one in limits if one.at_least is not None}
    reached = [one for one, verdict in verdicts.items() if verdict]
    if finding["count"] is None or not verdicts:
        return
    limit = max(reached or verdicts, key=lambda one: one.at_least or 0)
    amount = amount_text(limit.at_least or 0, limit.unit)
    if reached:
        low = finding.get("low")
        partly = low is not None and not _reaches(finding | {"count": low}, limit, low / finding["count"])
        finding["threshold"] = limit.at_least
        finding["alert"] = f"reaches the threshold of {amount}{' at the top of its range' if partly else ''}"
    elif all(verdict is None for verdict in verdicts.values()):
        yield Flag(f"{path}.threshold", f"the count {_UNDECIDED}{amount}")


def _reaches(finding: Mapping[str, Any], limit: Threshold, scale: float = 1) -> bool | None:
    """None if the note doesn't tell. `scale` applies to its share."""
    count, unit, bound = finding["count"], finding["unit"] or "", finding.get("bound")
    if count is None or limit.at_least is None or limit.unit is None:
        return None
    wanted_share, wanted_of = _share(limit.unit)
    is_share, of = _share(unit)
    if wanted_share and not is_share and finding["percent"] is not None:
        # Unrounded where it can be, so that 49.96% isn't 50%.
        share = 100 * count / finding["out_of"] if finding.get("out_of") else finding["percent"] * scale
        count, is_share, of = share, True, unit
    if wanted_share and is_share:
        value = count if not of or not wanted_of or _same(of, wanted_of) else None
    else:
        value = count if _same(unit, limit.unit) else converted(count, unit, limit.unit)
    if value is None:
        # However few leaves they were on, 4 insects in all are under 15 to a leaf.
        is_total = not unit or _same(unit, finding.get("stage") or "")
        return False if is_total and not wanted_share and count < limit.at_least and bound not in LOWER_BOUNDS else None
    if bound in UPPER_BOUNDS:
        return False if value <= limit.at_least else None
    return bool(value >= limit.at_least) or (None if bound in LOWER_BOUNDS else False)


def _share(unit: str) -> tuple[bool, str]:
    """Whether it is a percentage, and of what."""
    lead = next((one for one in _PERCENT if unit.casefold().startswith(one)), None)
    return (True, unit[len(lead) :].strip().removeprefix("of ")) if lead else (False, "")
