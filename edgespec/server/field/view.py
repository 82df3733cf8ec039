"""A report as the page lays it out: rows of plain text, each with the form that corrects it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from edgespec.reports import wording
from edgespec.reports.correction import CORRECTED, REMOVED, CorrectedReport
from edgespec.reports.editing import STATUSES, typed_text
from edgespec.reports.record import LOWER_BOUNDS, UNCHECKED, UPPER_BOUNDS
from edgespec.reports.report import Report
from edgespec.reports.stored.selection import heading
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, REMARKS, Field, Findings
from edgespec.reports.wording import capitalized, concerns

View = dict[str, Any]


def report_view(report: CorrectedReport) -> View:
    """It may be unfinished. A field that has not been read yet has no value."""
    template = report.template
    names = ["", *(name for name, _ in wording.parts_of(report))]
    parts = [report, *(report.split() if report.parts else ())]
    varying = {key for part in report.parts for key, value in part.record.items() if value != report.record.get(key)}
    groups: list[View] = []
    loose = []
    for number, (name, part) in enumerate(zip(names, parts, strict=True)):
        lead = f"{name}: " * bool(name)
        rows = [_field_row(part, field) for field in template.fields if (field.key in varying) == bool(number)]
        groups.append({"title": name or "Details", "part": number, "rows": rows, "adding": None})
        if (findings := template.findings) and (number or not report.parts):
            things = list(_finding_rows(part, findings))
            adding = {"path": FINDINGS, "label": f"Add {findings.noun}", "inputs": _finding_inputs(findings, "", {})}
            removed = list(_removed_rows(report, number, findings))
            groups.append({"title": lead + findings.label, "part": number, "rows": things + removed, "adding": adding})
            rows = rows + things
        for group in _quote_groups(part, may_add=bool(number or not report.parts)):
            groups.append(group | {"title": lead + group["title"], "part": number})
        for flag in (flag for flag in part.flags if not (number and flag in report.flags)):
            if not any(concerns(flag.field, row["path"]) for row in rows):
                loose.append(vars(flag) | {"part": number, "place": lead + wording.place_name(part, flag.field)})
    lists = [(one.title, [report.prose.get(one.key, "") if one.instruction else one.text]) for one in template.sections]
    lists += [("Corrections", report.changes)]
    lists += [("Other columns", [f"{header}: {typed_text(cell)}" for header, cell in report.columns.items()])]
    return {
        "title": template.title,
        "heading": heading(report),
        "flag_count": len(report.all_flags),
        "template": template.name,
        "alerts": wording.alerts_of(report),
        "flags": loose,
        "groups": [group for group in groups if group["rows"] or group["adding"]],
        "sections": [{"title": title, "text": "\n".join(lines)} for title, lines in lists if any(lines)],
        "note": report.note,
    }


def _row(report: Report, path: str, label: str, value: str | None, alert: str | None, inputs: list[View]) -> View:
    cited = {at: words for at, words in report.evidence.items() if concerns(at, path) and at != path + CORRECTED}
    quotes = list(dict.fromkeys(cited.values()))
    return {
        "path": path,
        "label": capitalized(label),
        "value": value,
        "is_empty": value in (wording.NOT_RECORDED, UNCHECKED),
        "words": [words for words in quotes if not any(words in other for other in quotes if other != words)],
        "correction": report.evidence.get(path + CORRECTED),
        "flags": [flag.reason for flag in report.flags if concerns(flag.field, path)],
        "alert": alert,
        "inputs": inputs,
    }


def _input(name: str, label: str, kind: str, value: object, options: Iterable[str] = ()) -> View:
    return {"name": name, "label": label, "kind": kind, "value": typed_text(value), "options": list(options)}


def _field_row(report: Report, field: Field) -> View:
    value = report.record.get(field.key)
    kinds = {"integer": "number", "boolean": "choice", "name": "line"}
    options = ["", "yes", "no"] if field.type == "boolean" else [""] * (field.type == "choice") + list(field.choices)
    label = f"{field.label} ({field.units[0]})" if field.units else field.label
    inputs = [_input("value", label, kinds.get(field.type, field.type), value, options)]
    shown = wording.value_text(field, value) if field.key in report.record else None
    return _row(report, field.key, field.label, shown, wording.field_alert(field, value), inputs)


def _finding_inputs(findings: Findings, name: str, finding: Mapping[str, Any]) -> list[View]:
    inputs = [
        _input("name", capitalized(findings.noun), "line", name, findings.choices),
        _input("status", "Result", "choice", finding.get("status", STATUSES[0]), STATUSES),
        _input("count", "Count", "number", finding.get("count")),
    ]
    unit = _input("unit", "Unit", "choice", finding.get("unit"), ["", *findings.units])
    inputs.append(unit if findings.units else _input("unit", "Unit", "line", finding.get("unit")))
    # What goes with the count is shown only where the note gave it.
    amounts = {
        "low": _input("low", "Range starts at", "number", finding.get("low")),
        "bound": _input("bound", "The count is", "choice", finding.get("bound"), ["", *UPPER_BOUNDS, *LOWER_BOUNDS]),
        "out_of": _input("out_of", "Out of", "number", finding.get("out_of")),
    }
    inputs += [one for key, one in amounts.items() if finding.get(key) is not None]
    details = (key for key in ("stage", "part", "severity") if key != findings.key)
    return inputs + [_input(key, capitalized(key), "line", finding.get(key)) for key in details]


def _finding_rows(report: Report, findings: Findings) -> Iterator[View]:
    for at, finding in enumerate(wording.findings_of(report)):
        name, text = wording.finding_name(findings, finding), wording.finding_text(report.template, finding)
        inputs = _finding_inputs(findings, name, finding)
        yield _row(report, f"{FINDINGS}.{at}", name, text, wording.finding_alert(finding), inputs)
    for at, name in enumerate(wording.unchecked_of(report)):
        inputs = _finding_inputs(findings, name, {"status": UNCHECKED})
        yield _row(report, f"{NOT_CHECKED}.{at}", name, UNCHECKED, None, inputs)


def _removed_rows(report: CorrectedReport, number: int, findings: Findings) -> Iterator[View]:
    """Their form adds them again."""
    for key, finding in report.findings_by_key(number).items():
        if finding.entry["status"] == REMOVED:
            name = wording.finding_name(findings, finding.entry)
            row = _row(report, f"{REMOVED}.{key}", name, REMOVED, None, _finding_inputs(findings, name, {}))
            yield row | {"is_empty": True, "is_removed": True, "correction": finding.evidence.get(CORRECTED)}


def _action_inputs(action: Mapping[str, Any]) -> list[View]:
    details = (_input(key, capitalized(key), "line", action.get(key)) for key in ("rate", "interval"))
    return [_input("quote", "What was done", "text", action.get("quote")), *details]


def _quote_groups(report: Report, *, may_add: bool) -> Iterator[View]:
    """Its actions, and the rest of the note."""

    def row(path: str, label: str, text: str, inputs: list[View]) -> View:
        return _row(report, path, label, text, None, inputs) | {"is_quote": True}

    actions = [
        row(f"{ACTIONS}.{at}", "Action", wording.action_text(one), _action_inputs(one)) | {"words": [one["quote"]]}
        for at, one in enumerate(wording.actions_of(report))
    ]
    may_add &= all(field.key != ACTIONS for field in report.template.fields)
    adding = {"path": ACTIONS, "label": "Add an action", "inputs": _action_inputs({})} if may_add else None
    yield {"title": "Actions", "rows": actions, "adding": adding}
    remarks = [
        row(f"{REMARKS}.{at}", "Remark", one, [_input("quote", "Remark", "text", one)]) | {"words": [one]}
        for at, one in enumerate(wording.remarks_of(report))
    ]
    yield {"title": "Also in the note", "rows": remarks, "adding": None}
