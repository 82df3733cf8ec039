"""A record's values in words, the same in a report, a summary and a spreadsheet."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from edgespec.reports.record import ReportData
from edgespec.reports.template import FINDINGS, NOT_CHECKED, OTHER, Field, Findings, Template

NOT_RECORDED = "not recorded"
Finding = Mapping[str, Any]


def findings_of(report: ReportData) -> list[Finding]:
    return report.record.get(FINDINGS) or [] if report.template.findings else []


def unchecked_of(report: ReportData) -> list[str]:
    return report.record.get(NOT_CHECKED) or [] if report.template.findings else []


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
    if isinstance(value, bool) or not isinstance(value, int | float):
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
    amount = amount_text(finding["count"], finding.get("unit"))
    if finding.get("percent") is None:
        return amount
    share_of = template.findings.share_of if template.findings else None
    whole = "".join(f" of {field.label.lower()}" for field in template.fields if field.key == share_of)
    return f"{amount} ({number_text(finding['percent'])}%{whole})"


def finding_text(template: Template, finding: Finding) -> str:
    return ", ".join(filter(None, (finding["status"], finding_amount(template, finding))))


def finding_alert(finding: Finding) -> str | None:
    if finding.get("threshold") is None:
        return None
    return f"reaches the threshold of {amount_text(finding['threshold'], finding.get('unit'))}"


def alerts_of(report: ReportData) -> list[str]:
    template = report.template
    named = [(field.label, field_alert(field, report.record.get(field.key))) for field in template.fields]
    if template.findings:
        named += [(finding_name(template.findings, one), finding_alert(one)) for one in findings_of(report)]
    return [f"{capitalized(name)}: {alert}" for name, alert in named if alert]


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
    labels = {"report": "Drafted text", NOT_CHECKED: "Not checked"} | {one.key: one.label for one in template.fields}
    key = path.partition(".")[0]
    return labels.get(key, key)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
