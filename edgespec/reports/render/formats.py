"""The output formats, and a file's bytes in each."""

import codecs
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence

from edgespec.reports.document import Block, Bullets, Document, Heading, Table, Text
from edgespec.reports.editing import typed_text
from edgespec.reports.layout import report_document
from edgespec.reports.markdown import document_markdown
from edgespec.reports.outcome import BadRow, Outcome, reports_among
from edgespec.reports.render.records import csv_lines, json_lines
from edgespec.reports.render.style import Style
from edgespec.reports.render.summary import summary_document
from edgespec.reports.render.workbook import workbook_bytes
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.template import Template

PAGE_FORMATS = ("md", "html", "docx", "pdf")
RECORD_FORMATS = ("jsonl", "csv", "xlsx")
FORMAT_OF_SUFFIX = {f".{name}": name for name in PAGE_FORMATS + RECORD_FORMATS} | {
    ".markdown": "md",
    ".txt": "md",
    ".htm": "html",
    ".ndjson": "jsonl",
}
_PLAIN = Style()


def render_report(stored: StoredReport, form: str, style: Style = _PLAIN) -> bytes:
    if form in RECORD_FORMATS:
        return render_batch(stored.report.template, [stored], form)
    return render_documents([stored_document(stored)], form, style)


def render_summary(
    template: Template, outcomes: Sequence[Outcome], form: str, style: Style = _PLAIN, waiting: int = 0
) -> bytes:
    return render_documents(_summaries(template, outcomes, waiting), form, style)


def render_batch(
    template: Template, outcomes: Sequence[Outcome], form: str, style: Style = _PLAIN, waiting: int = 0
) -> bytes:
    """All in one file: the records, or the summary and then each report. `waiting` rows are still to come.

    Each report has its own template. `template` stands for them if there are none.
    """
    if form == "xlsx":
        return workbook_bytes(templates_of(outcomes) or [template], outcomes)
    if form == "jsonl":
        return _joined(json_lines(outcomes))
    if form == "csv":
        data = _joined(csv_lines(templates_of(outcomes) or [template], outcomes))
        # Excel needs the mark to read UTF-8. Other programs may trip on it, so plain ASCII goes without.
        return data if data.isascii() else codecs.BOM_UTF8 + data
    reports = map(stored_document, reports_among(outcomes))
    return render_documents(itertools.chain(_summaries(template, outcomes, waiting), reports), form, style)


def templates_of(outcomes: Sequence[Outcome]) -> list[Template]:
    """The one that was last written with comes first."""
    reports = sorted(reports_among(outcomes), key=lambda one: one.reading.written, reverse=True)
    return list({(one.name, one.digest): one for one in (stored.report.template for stored in reports)}.values())


def stored_document(stored: StoredReport) -> Document:
    """A report's page, with its corrections and the input's other columns before the note."""
    report = stored.report
    page = report_document(report)
    added: list[Block] = []
    if stored.reading.left_out:
        page.blocks.insert(0, Text(f"This report is no longer counted: {stored.reading.left_out}.", "flag"))
    if report.changes:
        added += [Heading("Corrections"), Bullets(report.changes)]
    if rows := [[[Text(name)], [Text(typed_text(cell))]] for name, cell in report.columns.items() if cell is not None]:
        added += [Heading("Other columns"), Table(["Column", "Value"], rows)]
    return Document(page.title, [*page.blocks[:-2], *added, *page.blocks[-2:]])


def _summaries(template: Template, outcomes: Sequence[Outcome], waiting: int) -> Iterator[Document]:
    """One for each template's name, by its latest version."""
    latest: dict[str, Template] = {}
    for one in templates_of(outcomes) or [template]:
        latest.setdefault(one.name, one)
    for index, (name, one) in enumerate(latest.items()):
        own = [
            outcome
            for outcome in outcomes
            if (not index if isinstance(outcome, BadRow) else outcome.report.template.name == name)
        ]
        yield summary_document(one, own, 0 if index else waiting)


def render_documents(documents: Iterable[Document], form: str, style: Style) -> bytes:
    """Each document is made only when its turn comes, so that a season's fit in memory."""
    rest = iter(documents)
    first = next(rest)
    documents = itertools.chain([first], rest)
    if form == "html":
        from edgespec.reports.render.page import documents_html

        return _joined(documents_html(first.title, documents))
    if form == "docx":
        from edgespec.reports.render.word import documents_docx

        return documents_docx(first.title, documents, style)
    if form == "pdf":
        from edgespec.reports.render.pdf import documents_pdf

        return documents_pdf(first.title, documents, style)
    return _joined("\n" * bool(index) + document_markdown(one) for index, one in enumerate(documents))


def _joined(pieces: Iterable[str]) -> bytes:
    data = io.BytesIO()
    data.writelines(piece.encode(errors="replace") for piece in pieces)
    return data.getvalue()
