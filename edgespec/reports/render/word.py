"""Documents as one DOCX file."""

import datetime
import io
from collections.abc import Sequence

import docx
from docx.document import Document as WordFile
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Inches, Pt, RGBColor
from docx.text.paragraph import Paragraph

from edgespec.reports.document import (
    MARKS,
    Block,
    Bullets,
    Chart,
    Document,
    Entries,
    Heading,
    Quote,
    Table,
    Text,
    cell_tone,
    one_line,
    printable,
)

_TEXT_INCHES = 6.5  # fits both Letter and A4
_FILLS = {"flag": "FFF1C2", "alert": "FDE3E0", "header": "E9EEF0"}
_INKS = {"flag": "7A4F00", "alert": "B3261E", "quiet": "5A5F63"}
_MAX_PROPERTY_CHARACTERS = 255


def documents_docx(documents: Sequence[Document]) -> bytes:
    file = docx.Document()
    file.sections[0].left_margin = file.sections[0].right_margin = Inches(1)
    normal = file.styles["Normal"]
    normal.font.name, normal.font.size, normal.paragraph_format.space_after = "Arial", Pt(10), Pt(6)
    about = file.core_properties
    about.title, about.author, about.comments = one_line(documents[0].title)[:_MAX_PROPERTY_CHARACTERS], "", ""
    about.created = about.modified = datetime.datetime.now(datetime.UTC)
    for index, document in enumerate(documents):
        _add_styled(file, one_line(document.title), "Heading1").paragraph_format.page_break_before = index > 0
        for block in document.blocks:
            _add_block(file, block)
    saved = io.BytesIO()
    file.save(saved)
    return saved.getvalue()


def _add_block(file: WordFile, block: Block) -> None:
    match block:
        case Heading():
            _add_styled(file, one_line(block.text), "Heading2")
        case Text():
            paragraph = file.add_paragraph()
            _shade(paragraph._p.get_or_add_pPr(), block.tone)
            paragraph.paragraph_format.space_before = Pt(4)
            _write(paragraph, block)
        case Quote():
            _add_styled(file, printable(block.text), "Quote")
        case Bullets():
            for item in block.items:
                _add_styled(file, one_line(item), "ListBullet")
        case Entries():
            _add_table(file, block.as_table(), [22, 39, 39])
        case Table():
            _add_table(file, block, _shares(block))
        case Chart():
            from edgespec.reports.render.chart import chart_png

            _add_styled(file, one_line(block.title), "Heading3")
            picture = file.add_picture(io.BytesIO(chart_png(block)), width=Inches(_TEXT_INCHES))
            described = "; ".join(f"{bar.label}: {bar.caption}" for bar in block.bars)
            picture._inline.docPr.set("descr", one_line(described))


def _add_styled(file: WordFile, text: str, style_id: str) -> Paragraph:
    """By id, since finding a style by its name is most of the time that a long batch takes."""
    paragraph = file.add_paragraph(text)
    paragraph._p.style = style_id
    return paragraph


def _write(paragraph: Paragraph, line: Text) -> None:
    if line.tone in MARKS:
        mark = paragraph.add_run(f"{MARKS[line.tone]}: ")
        mark.bold, mark.font.color.rgb = True, RGBColor.from_string(_INKS[line.tone])
    run = paragraph.add_run(printable(line.text))
    if line.tone == "quiet":
        run.italic, run.font.color.rgb = True, RGBColor.from_string(_INKS["quiet"])


def _shade(properties: BaseOxmlElement, tone: str) -> None:
    if tone in _FILLS:
        properties.append(OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): _FILLS[tone]}))


def _shares(table: Table) -> list[int]:
    """Of the page's width: by each column's longest line, within bounds, and with room for its margins."""
    longest = [max(map(len, header.split()), default=0) for header in table.headers]
    for row in table.rows:
        longest = [max([known, *(len(line.text) for line in lines)]) for known, lines in zip(longest, row, strict=True)]
    return [min(length, 20) + 4 for length in longest]


def _add_table(file: WordFile, table: Table, shares: list[int]) -> None:
    # The file's own `add_table` searches all that is written so far for the page's width.
    grid = file._body.add_table(0, len(table.headers), Inches(_TEXT_INCHES))
    grid._tbl.tblStyle_val, grid.autofit = "TableGrid", False
    for column, share in zip(grid.columns, shares, strict=True):
        column.width = Inches(_TEXT_INCHES * share / sum(shares))
    for index, cells in enumerate([[[Text(header)] for header in table.headers], *table.rows]):
        row = grid.add_row()  # type: ignore[no-untyped-call]
        for setting in ("w:cantSplit",) if index else ("w:cantSplit", "w:tblHeader"):
            row._tr.get_or_add_trPr().append(OxmlElement(setting))
        for cell, lines in zip(row.cells, cells, strict=True):
            _shade(cell._tc.get_or_add_tcPr(), cell_tone(lines) if index else "header")
            for place, line in enumerate(lines):
                paragraph = cell.add_paragraph() if place else cell.paragraphs[0]
                paragraph.paragraph_format.space_before = paragraph.paragraph_format.space_after = Pt(1.5)
                _write(paragraph, line)
                for run in paragraph.runs:
                    run.font.size = Pt(9)
                if not index:
                    paragraph.runs[0].bold = paragraph.paragraph_format.keep_with_next = True
