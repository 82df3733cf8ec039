"""A record's values in words, the same in a report, a summary and a spreadsheet."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from edgespec.reports.record import ReportData
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, OTHER, REMARKS, Field, Findings, Template

NOT_RECORDED = "not recorded"
Finding = Mapping[str, Any]


def findings_of(report: ReportData) -> list[Finding]:
    return report.record.get(FINDINGS) or [] if report.template.findings else []


def unchecked_of(report: ReportData) -> list[str]:
    return report.record.get(NOT_CHECKED) or [] if report.template.findings else []


def _listed(report: ReportData, key: str) -> list[Any]:
    """A template may have a field of this name, and then there is no such list."""
    value = report.record.get(key)
    return value if isinstance(value, list) else []


def actions_of(report: ReportData) -> list[Mapping[str, Any]]:
    return _listed(report, ACTIONS)


def remarks_of(report: ReportData) -> list[str]:
    return _listed(report, REMARKS)


def parts_of(report: ReportData) -> list[tuple[str, ReportData]]:
    """Each with its name, such as "Block 3"."""
    field = report.template.part_field
    return [
        (
            f"{field.label} {value_text(field, part.record[field.key])}" if field else "Part",
            ReportData(report.id, report.note, report.template, part.record, part.evidence, part.flags, {}),
        )
        for part in report.parts
    ]


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def number_text(number: float) -> str:
    """Every digit, with no exponent and no ".0"."""
    return format(Decimal(str(number)), "f").removesuffix(".0")


def amount_text(number: float, unit: str | None) -> str:
    return number_text(number) + ("" if not unit else unit if unit == "%" else f" {unit}")


def value_text(field: Field, value: object) -> str:
    if value is None:
        return NOT_RECORDED
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return amount_text(value, next(iter(field.units), None))
    return str(value)


def field_alert(field: Field, value: object) -> str | None:
    if isinstance(value, bool | str):
        return value_text(field, value) if value_text(field, value) in field.alert_on else None
    if not isinstance(value, int | float):
        return None
    if field.alert_below is not None and value < field.alert_below:
        return f"below the limit of {value_text(field, field.alert_below)}"
    if field.alert_above is not None and value > field.alert_above:
        return f"above the limit of {value_text(field, field.alert_above)}"
    return None


def finding_name(findings: Findings, finding: Finding) -> str:
    item = finding[findings.key]
    return str(finding.get("name") or item if item == OTHER else item)


def finding_amount(template: Template, finding: Finding) -> str:
    """Such as "3 vines (15% of vines checked)". It is empty if nothing was counted."""
    if finding.get("count") is None:
        return ""
    count, unit, low, bound = finding["count"], finding.get("unit"), finding.get("low"), finding.get("bound")
    lead = f"{number_text(low)} to " if low is not None else f"{bound} " if bound else ""
    if (whole := finding.get("out_of")) is not None:
        share = "" if finding.get("percent") is None else f" ({_up_to(finding)}{number_text(finding['percent'])}%)"
        return f"{lead}{number_text(count)} of {amount_text(whole, unit)}{share}"
    amount = lead + amount_text(count, unit)
    if finding.get("percent") is None:
        return amount
    share_of = template.findings.share_of if template.findings else None
    sample = "".join(f" of {field.label.lower()}" for field in template.fields if field.key == share_of)
    return f"{amount} ({_up_to(finding)}{number_text(finding['percent'])}%{sample})"


def _up_to(finding: Finding) -> str:
    return "up to " if finding.get("low") is not None else f"{finding['bound']} " if finding.get("bound") else ""


def finding_details(template: Template, finding: Finding) -> dict[str, str]:
    """Its stage, part and severity, where the note gives them and its amount doesn't say the same."""
    own, unit = template.findings.key if template.findings else "", (finding.get("unit") or "").casefold()
    details = {key: finding.get(key) for key in ("stage", "part", "severity") if key != own}
    return {key: words for key, words in details.items() if words and words.casefold() != unit}


def finding_text(template: Template, finding: Finding) -> str:
    details = (f"{key}: {words}" for key, words in finding_details(template, finding).items())
    return "; ".join([", ".join(filter(None, (finding["status"], finding_amount(template, finding)))), *details])


def action_text(action: Mapping[str, Any]) -> str:
    details = "; ".join(f"{key}: {action[key]}" for key in ("rate", "interval") if action.get(key))
    return f"{action['quote']} ({details})" if details else str(action["quote"])


def finding_alert(finding: Finding) -> str | None:
    if finding.get("alert"):
        return str(finding["alert"])
    if finding.get("threshold") is None:
        return None
    return f"reaches the threshold of {amount_text(finding['threshold'], finding.get('unit'))}"


def alerts_of(report: ReportData) -> list[str]:
    template = report.template
    named = [(field.label, field_alert(field, report.record.get(field.key))) for field in template.fields]
    if template.findings:
        named += [(finding_name(template.findings, one), finding_alert(one)) for one in findings_of(report)]
    own = [f"{capitalized(name)}: {alert}" for name, alert in named if alert]
    return own + [
        f"{name}. {alert}" for name, part in parts_of(report) for alert in alerts_of(part) if alert not in own
    ]


def concerns(path: str, place: str) -> bool:
    """Whether a dotted path is `place`, or lies inside it."""
    return path == place or path.startswith(f"{place}.")


def place_name(report: ReportData, path: str) -> str:
    """A flag's dotted path as a reader would name it."""
    template = report.template
    if template.findings:
        for index, finding in enumerate(findings_of(report)):
            if concerns(path, f"{FINDINGS}.{index}"):
                return capitalized(finding_name(template.findings, finding))
        if concerns(path, FINDINGS):
            return template.findings.label
    labels = {"report": "Drafted text", NOT_CHECKED: "Not checked", ACTIONS: "Actions"}
    labels |= {one.key: one.label for one in template.fields}
    key = path.partition(".")[0]
    return labels.get(key, key)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
