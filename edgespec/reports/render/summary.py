"""A batch on one page: totals, charts and a table, by the template's `group_by` fields."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from edgespec.reports import wording
from edgespec.reports.correction import CorrectedReport
from edgespec.reports.document import Bar, Block, Chart, Document, Heading, Table, Text
from edgespec.reports.outcome import BadRow, Outcome, reports_among, settled
from edgespec.reports.record import UPPER_BOUNDS
from edgespec.reports.report import Report
from edgespec.reports.stored.selection import heading, natural
from edgespec.reports.template import FINDINGS, Field, Findings, Template
from edgespec.reports.wording import capitalized, concerns, counted

MAX_BARS = 30
MAX_COUNT_CHARTS = 8
# Of a template without findings, the table shows this many fields, which is what fits a page.
_MAX_OTHER_FIELDS = 3

Groups = dict[str, list[Report]]


def summary_document(template: Template, outcomes: Sequence[Outcome], waiting: int = 0) -> Document:
    """`waiting` rows are still to come. Each part counts by itself, and reports may be of older templates."""
    fields = [field for key in template.group_by for field in template.fields if field.key == key]
    whole = [one.report for one in reports_among(outcomes)]
    reports = [part for report in whole for part in report.split()]
    reports.sort(key=lambda report: [natural(report.record.get(field.key)) for field in fields])
    bad = [one for one in map(settled, outcomes) if isinstance(one, BadRow)]
    by = f" by {' and '.join(field.label.lower() for field in fields)}" if fields else ""
    blocks = list(_opening(whole, len(bad), waiting))
    if reports:
        groups = _grouped(reports, fields)
        if template.findings:
            blocks += _finding_overview(reports, groups, template.findings, by)
        else:
            sizes = [Bar(label, len(group), str(len(group))) for label, group in groups.items()]
            blocks += [Heading("Charts"), _chart(f"Reports{by}", sizes)]
        blocks += [Heading(f"Reports{by}"), _report_table(template, reports, fields)]
    blocks += _list_of("Actions", ["Id", "Visit", "Action", "Rate", "Interval"], _actions(whole))
    blocks += _list_of("Corrections", ["Id", "Change"], [[one.id, text] for one in whole for text in one.changes])
    blocks += _list_of(
        "Rows without a report", ["Id", "Place", "Cause"], [[one.id, one.place, one.error] for one in bad]
    )
    return Document(f"{template.title}: summary", blocks)


def _opening(reports: list[CorrectedReport], bad: int, waiting: int) -> Iterator[Block]:
    yield Text(f"{counted(len(reports), 'report')} from {counted(len(reports) + bad + waiting, 'row')}.")
    if waiting:
        yield Text(f"This batch is unfinished, with {counted(waiting, 'row')} to go.", "flag")
    if bad:
        yield Text(f"{counted(bad, 'row')} gave no report.", "flag")
    if flagged := sum(bool(report.all_flags) for report in reports):
        yield Text(f"{counted(flagged, 'report')} with flags. Flagged values are counted here as they stand.", "flag")
    if alerted := sum(bool(wording.alerts_of(report)) for report in reports):
        yield Text(f"{counted(alerted, 'report')} with a value at a threshold or past a limit.", "alert")
    if corrected := sum(bool(report.changes) for report in reports):
        yield Text(f"{counted(corrected, 'report')} with corrections, which are counted here.")
    if several := [report for report in reports if report.parts]:
        parts = sum(len(report.parts) for report in several)
        yield Text(f"{counted(len(several), 'report')} in {parts} parts. Each part counts as a report below.")


def _list_of(title: str, headers: list[str], rows: list[list[object]]) -> list[Block]:
    cells = [[[Text("" if cell is None else str(cell))] for cell in row] for row in rows]
    return [Heading(title), Table(headers, cells)] if rows else []


def _actions(whole: list[CorrectedReport]) -> list[list[object]]:
    return [
        [report.id, heading(part), action["quote"], action.get("rate"), action.get("interval")]
        for report in whole
        for part in (report, *(report.split() if report.parts else ()))
        for action in wording.actions_of(part)
    ]


def _name(report: Report, finding: wording.Finding) -> str:
    assert report.template.findings
    return wording.finding_name(report.template.findings, finding)


def _grouped(reports: list[Report], fields: list[Field]) -> Groups:
    groups: Groups = {}
    spellings: dict[str, str] = {}
    for report in reports:
        label = ", ".join(_group_name(field, report.record.get(field.key)) for field in fields) or str(report.id)
        groups.setdefault(spellings.setdefault(label.casefold(), capitalized(label)), []).append(report)
    return groups


def _group_name(field: Field, value: object) -> str:
    text = wording.value_text(field, value)
    speaks_for_itself = value is not None and (field.type in ("date", "choice") or field.label.lower() in text.lower())
    return text if speaks_for_itself else f"{field.label.lower()} {text}"


def _chart(title: str, bars: list[Bar], threshold: float | None = None) -> Chart:
    if len(bars) > MAX_BARS:
        highest = set(sorted(bars, key=lambda bar: -bar.value)[:MAX_BARS])
        title, bars = f"{title} (the highest {MAX_BARS} of {len(bars)})", [bar for bar in bars if bar in highest]
    return Chart(title, bars, threshold)


def _finding_overview(reports: list[Report], groups: Groups, findings: Findings, by: str) -> Iterator[Block]:
    yield Heading(findings.label)
    totals = _totals(reports, findings)
    if totals.rows:
        yield from (totals, Text("Each figure is a number of reports.", "quiet"))
    else:
        yield Text(f"{capitalized(wording.NOT_RECORDED)}.", "quiet")
    present = []
    for label, group in groups.items():
        found = [(report, one) for report in group for one in wording.findings_of(report) if one["status"] == "present"]
        kinds = len({_name(*pair).casefold() for pair in found})
        present.append(_bar(label, kinds, any(wording.finding_alert(one) for _, one in found), False))
    yield from (Heading("Charts"), _chart(f"{findings.label} present{by}", present))
    yield from _count_charts(groups, findings)


def _totals(reports: list[Report], findings: Findings) -> Table:
    kinds = ("present", "at threshold", "absent", "not checked")
    seen: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for index, report in enumerate(reports):
        for finding in wording.findings_of(report):
            states = seen[_name(report, finding).lower()]
            states[finding["status"]].add(index)
            if wording.finding_alert(finding):
                states["at threshold"].add(index)
        for name in wording.unchecked_of(report):
            seen[name.lower()]["not checked"].add(index)
    ranked = sorted(seen, key=lambda name: (-len(seen[name]["present"]), name))
    rows = [[[Text(capitalized(name))], *([Text(str(len(seen[name][kind])))] for kind in kinds)] for name in ranked]
    return Table([capitalized(header) for header in (findings.noun, *kinds)], rows)


def _bar(label: str, value: float, alert: bool, flagged: bool) -> Bar:
    return Bar(label, value, wording.number_text(value) + " ALERT" * alert + " CHECK" * flagged, alert)


def _count_charts(groups: Groups, findings: Findings) -> Iterator[Chart]:
    """One for each thing and unit, since counts in different units can't share an axis."""
    series: dict[tuple[str, str], dict[str, Bar]] = defaultdict(dict)
    for label, group in groups.items():
        for report in group:
            for index, one in enumerate(wording.findings_of(report)):
                if one.get("count") is not None and one.get("unit") and one.get("bound") not in UPPER_BOUNDS:
                    bars = series[_name(report, one).lower(), one["unit"].lower()]
                    if label not in bars or one["count"] > bars[label].value:
                        flagged = _is_flagged(report, f"{FINDINGS}.{index}")
                        bars[label] = _bar(label, one["count"], bool(wording.finding_alert(one)), flagged)
    limits = {(one.item.lower(), one.unit.lower()): one.at_least for one in findings.thresholds if one.unit}
    comparable = [key for key, bars in series.items() if len(bars) > 1]
    for name, unit in sorted(comparable, key=lambda key: (-len(series[key]), key))[:MAX_COUNT_CHARTS]:
        limit = limits.get((name, unit))
        beside = "" if limit is None else f", threshold {wording.number_text(limit)}"
        yield _chart(f"{capitalized(name)}: highest count ({unit}{beside})", list(series[name, unit].values()), limit)


def _is_flagged(report: Report, place: str) -> bool:
    return any(concerns(flag.field, place) for flag in report.flags)


def _report_table(template: Template, reports: list[Report], grouping: list[Field]) -> Table:
    findings = template.findings
    others = [] if findings else [field for field in template.fields if field not in grouping and field.type != "text"]
    others = sorted(others, key=lambda field: (not field.alert_on, field.type != "choice"))[:_MAX_OTHER_FIELDS]
    headers = [*(field.label for field in grouping), "Id", *(field.label for field in others)]
    rows = []
    for report in reports:
        row = [_field_cell(report, field) for field in (*grouping, *others)]
        row.insert(len(grouping), [Text(str(report.id))])
        if findings:
            row += [_finding_cell(report, status) for status in ("present", "absent")]
        rows.append([*row, _attention_cell(report)])
    return Table([*headers, *(["Present", "Absent"] if findings else []), "Attention"], rows)


def _field_cell(report: Report, field: Field) -> list[Text]:
    value = report.record.get(field.key)
    text = wording.value_text(field, value)
    return [Text(text, "flag" if _is_flagged(report, field.key) else "quiet" if value is None else "plain")]


def _finding_cell(report: Report, status: str) -> list[Text]:
    lines = []
    for index, finding in enumerate(wording.findings_of(report)):
        if finding["status"] == status:
            details = ", ".join(wording.finding_details(report.template, finding).values())
            parts = (
                _name(report, finding) + f" ({details})" * bool(details),
                wording.finding_amount(report.template, finding),
            )
            flagged = _is_flagged(report, f"{FINDINGS}.{index}")
            lines.append(Text(": ".join(filter(None, parts)), "flag" if flagged else "plain"))
    return lines


def _attention_cell(report: Report) -> list[Text]:
    alerts = [Text(alert, "alert") for alert in wording.alerts_of(report)]
    return [*alerts, Text(counted(len(report.flags), "flag"), "flag")] if report.flags else alerts
