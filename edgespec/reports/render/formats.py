"""The output formats, and a file's bytes in each."""

from collections.abc import Sequence

from edgespec.reports.document import Document
from edgespec.reports.layout import report_document
from edgespec.reports.markdown import document_markdown
from edgespec.reports.outcome import Outcome
from edgespec.reports.render.records import csv_header, csv_row, json_line
from edgespec.reports.render.summary import summary_document
from edgespec.reports.report import Report
from edgespec.reports.template import Template

PAGE_FORMATS = ("md", "html", "docx")
RECORD_FORMATS = ("jsonl", "csv")
FORMAT_OF_SUFFIX = {f".{name}": name for name in PAGE_FORMATS + RECORD_FORMATS} | {
    ".markdown": "md",
    ".txt": "md",
    ".htm": "html",
    ".ndjson": "jsonl",
}


def render_report(report: Report, form: str) -> bytes:
    if form in RECORD_FORMATS:
        return render_batch(report.template, [report], 1, form)
    return _render_documents([report_document(report)], form)


def render_summary(template: Template, outcomes: Sequence[Outcome], total: int, form: str) -> bytes:
    return _render_documents([summary_document(template, outcomes, total)], form)


def render_batch(template: Template, outcomes: Sequence[Outcome], total: int, form: str) -> bytes:
    """All in one file: the records, or the summary and then each report."""
    if form == "jsonl":
        return "".join(map(json_line, outcomes)).encode()
    if form == "csv":
        text = csv_header(template) + "".join(csv_row(template, outcome) for outcome in outcomes)
        # Excel needs the mark to read UTF-8. Other programs may trip on it, so plain ASCII goes without.
        return text.encode("ascii" if text.isascii() else "utf-8-sig")
    reports = [report_document(one) for one in outcomes if isinstance(one, Report)]
    return _render_documents([summary_document(template, outcomes, total), *reports], form)


def _render_documents(documents: Sequence[Document], form: str) -> bytes:
    if form == "html":
        from edgespec.reports.render.page import documents_html

        return documents_html(documents).encode()
    if form == "docx":
        from edgespec.reports.render.word import documents_docx

        return documents_docx(documents)
    return "\n".join(map(document_markdown, documents)).encode()
