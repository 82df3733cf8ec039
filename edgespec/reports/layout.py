"""What a report says, and in which order."""

from collections.abc import Iterator

from edgespec.reports import wording
from edgespec.reports.document import Block, Bullets, Document, Entries, Entry, Heading, Quote, Text, one_line
from edgespec.reports.record import ReportData
from edgespec.reports.template import FINDINGS, NOT_CHECKED, Field, Findings, Section
from edgespec.reports.wording import NOT_RECORDED, capitalized, concerns

DRAFTED = "Drafted automatically, and checked against the note and the record."
_UNLISTED = "Absent means looked for and not found. What isn't listed is not recorded."
# In words, so that every figure on the page is one of the note's or the template's.
_COUNTS = ("No", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten", "Eleven", "Twelve")


def report_document(report: ReportData, *, with_id: bool = True) -> Document:
    template = report.template
    blocks: list[Block] = [_flag_count(len(report.all_flags))]
    blocks += [Text(alert, "alert") for alert in wording.alerts_of(report)]
    parts = wording.parts_of(report)
    varying = {key for _, part in parts for key, value in part.record.items() if value != report.record.get(key)}
    if shared := [field for field in template.fields if field.key not in varying]:
        blocks += [Heading("Details"), _fields(report, shared)]
    if template.findings and not parts:
        blocks += _findings(report, template.findings, template.findings.label)
    blocks += _quotes(report, "")
    for name, part in parts:
        blocks += [Heading(name), _fields(part, [field for field in template.fields if field.key in varying])]
        if template.findings:
            blocks += _findings(part, template.findings, f"{name}: {template.findings.label}")
        blocks += _quotes(part, f"{name}: ")
    for section in template.sections:
        blocks += _section(report, section)
    listed = [f"{wording.place_name(report, flag.field)}: {flag.reason}" for flag in report.flags]
    for name, part in parts:
        own = (flag for flag in part.flags if flag not in report.flags)
        listed += [f"{name}. {wording.place_name(part, flag.field)}: {flag.reason}" for flag in own]
    if listed:
        blocks += [Heading("Flags"), Bullets(listed)]
    note = Quote(report.note.strip()) if report.note.strip() else Text("There is no note, only columns.", "quiet")
    title = f"{template.title}: {report.id}" if with_id and report.id is not None else template.title
    return Document(title, [*blocks, Heading("Source note"), note])


def _flag_count(count: int) -> Text:
    if not count:
        return Text("No flags.", "quiet")
    number = _COUNTS[count] if count < len(_COUNTS) else f"More than {_COUNTS[-1].lower()}"
    return Text(f"{number} flag{'s' if count > 1 else ''}. Compare what is marked with the source note.", "flag")


def _fields(report: ReportData, fields: list[Field]) -> Entries:
    entries = []
    for field in fields:
        value = report.record.get(field.key)
        shown = Text(wording.value_text(field, value), "quiet" if value is None else "plain")
        entries.append(_entry(report, field.key, field.label, shown, wording.field_alert(field, value)))
    return Entries(["Field", "Value", "Source"], entries)


def _quotes(report: ReportData, lead: str) -> Iterator[Block]:
    if actions := wording.actions_of(report):
        yield from (Heading(f"{lead}Actions"), Bullets([wording.action_text(action) for action in actions]))
    if remarks := wording.remarks_of(report):
        yield from (Heading(f"{lead}Also in the note"), Bullets(remarks))


def _findings(report: ReportData, findings: Findings, heading: str) -> Iterator[Block]:
    entries = []
    for index, finding in enumerate(wording.findings_of(report)):
        name, shown = wording.finding_name(findings, finding), Text(wording.finding_text(report.template, finding))
        entries.append(_entry(report, f"{FINDINGS}.{index}", name, shown, wording.finding_alert(finding)))
    for index, name in enumerate(wording.unchecked_of(report)):
        entries.append(_entry(report, f"{NOT_CHECKED}.{index}", name, Text("not checked", "quiet"), None))
    yield Heading(heading)
    if entries:
        yield Entries([capitalized(findings.noun), "Result", "Source"], entries)
    yield from (Text(flag.reason, "flag") for flag in report.flags if flag.field in (FINDINGS, NOT_CHECKED))
    yield Text(_UNLISTED if entries else f"{capitalized(NOT_RECORDED)}.", "quiet")


def _entry(report: ReportData, place: str, label: str, value: Text, alert: str | None) -> Entry:
    remarks = [Text(alert, "alert")] if alert else []
    remarks += [Text(flag.reason, "flag") for flag in report.flags if concerns(flag.field, place)]
    return Entry(capitalized(label), value, _source(report, place), remarks)


def _source(report: ReportData, place: str) -> str:
    """The note's own words are quoted, which a column's name is not."""
    found = dict.fromkeys(one_line(words) for path, words in report.evidence.items() if concerns(path, place))
    widest = [words for words in found if words and not any(words in other for other in found if other != words)]
    return ", ".join(f"“{words}”" if words in one_line(report.note) else words for words in widest)


def _section(report: ReportData, section: Section) -> Iterator[Block]:
    text = (report.prose.get(section.key, "") if section.instruction else section.text).strip()
    if not text:
        return
    yield Heading(section.title)
    yield from (Text(paragraph) for paragraph in text.split("\n\n") if paragraph.strip())
    if section.instruction:
        yield Text(DRAFTED, "quiet")
        titles = [one.title for one in report.template.sections if one.instruction]
        for flag in report.flags:
            # A flag on the prose stands under the section that it names, or else under each.
            named = [title for title in titles if title in flag.reason]
            if flag.field == "report" and section.title in (named or titles):
                yield Text(flag.reason, "flag")
