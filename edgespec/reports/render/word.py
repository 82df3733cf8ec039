"""Documents as one DOCX file, in our styles or in those of the user's reference document.

python-docx makes the file around the text. The text is written into it as a stream, since a tree of a season's
reports would take gigabytes.
"""

import copy
import datetime
import io
import itertools
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from shutil import copyfileobj

import docx
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.section import Section
from docx.shared import Emu, Inches, Pt

from edgespec.errors import InputError
from edgespec.reports.document import Chart, Document, one_line
from edgespec.reports.render.page import markup
from edgespec.reports.render.style import FILLS, INKS, PAPERS, Style, laid_out

_STYLES = ("Heading 1", "Heading 2", "Heading 3", "Quote", "List Bullet", "Table Grid", "Table Text", "Footer")
_MAX_PROPERTY_CHARACTERS = 255
_TYPES = "[Content_Types].xml"


def documents_docx(title: str, documents: Iterable[Document], style: Style) -> bytes:
    file = open_reference(style.reference) if style.reference else _own_file()
    section = file.sections[-1]
    if style.paper or not (style.reference and section.page_width):
        sides = sorted(PAPERS[style.paper or "a4"], reverse=(section.page_width or 0) > (section.page_height or 0))
        section.page_width, section.page_height = map(Pt, sides)
    margins = (Inches(1) if side is None else side for side in (section.left_margin, section.right_margin))
    width = Emu((section.page_width or 0) - sum(margins))
    styles = _style_ids(file)
    _number_pages(section)
    about = file.core_properties
    about.title, about.comments = one_line(title)[:_MAX_PROPERTY_CHARACTERS], ""
    about.created = about.modified = datetime.datetime.now(datetime.UTC)
    # A style that we had to add has no list of the file's to take its bullets from.
    bullet = "" if file.styles["List Bullet"].element.xpath(".//w:numPr") else "•\u00a0\u00a0"
    given = {"styles": styles, "bullet": bullet, "width": width.twips, "picture": _picture_maker(file, width)}
    pieces = markup("word.xml.jinja").generate(documents=documents, fills=FILLS, inks=INKS, laid_out=laid_out, **given)
    return _with_body(file, pieces)


def open_reference(data: bytes) -> WordFile:
    """A Word file or template, with its text removed. Its first section's letterhead and page are kept."""
    try:
        source, patched = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
        with zipfile.ZipFile(patched, "w") as target:
            for name in source.namelist():
                content = source.read(name)
                target.writestr(
                    name, content.replace(b".template.main", b".document.main") if name == _TYPES else content
                )
        file = docx.Document(patched)
        first = copy.deepcopy(file.sections[0]._sectPr)
    except Exception as error:  # python-docx lets through whatever its zip and XML parsers raise
        raise InputError("the reference document is damaged, or is not a DOCX or DOTX file") from error
    file.element.body[:] = [first]
    return file


def _own_file() -> WordFile:
    file = docx.Document()
    file.sections[0].left_margin = file.sections[0].right_margin = Inches(1)
    normal = file.styles["Normal"]
    normal.font.name, normal.font.size, normal.paragraph_format.space_after = "Arial", Pt(10), Pt(6)
    file.core_properties.author = ""
    return file


def _style_ids(file: WordFile) -> dict[str, str]:
    """Word saves only the styles that a file has used, so those that it lacks are added."""
    if "Table Text" not in file.styles:
        cell = file.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
        cell.base_style, cell.font.size = file.styles.default(WD_STYLE_TYPE.PARAGRAPH), Pt(9)
        cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(1.5)
    if missing := [name for name in _STYLES if name not in file.styles]:
        ours = docx.Document().styles
        for element in (copy.deepcopy(ours[name].element) for name in missing):
            for link in element.xpath(".//w:numPr | .//w:link"):
                link.getparent().remove(link)
            file.styles.element.append(element)
    return {name: file.styles[name].style_id for name in _STYLES}


def _number_pages(section: Section) -> None:
    """Unless the letterhead does."""
    for part in (section.header, section.footer):
        codes = [] if part.is_linked_to_previous else part._element.xpath(".//w:instrText/text() | .//@w:instr")
        if any("PAGE" in code.split() for code in codes):
            return
    footers = [section.footer, *([section.first_page_footer] if section.different_first_page_header_footer else ())]
    for footer in footers:
        is_empty = len(footer._element) == 1 and footer.paragraphs and not footer.paragraphs[0].runs
        line = footer.paragraphs[0] if is_empty else footer.add_paragraph()
        line.style, line.alignment = "Footer", WD_ALIGN_PARAGRAPH.RIGHT
        for lead, code in (("Page ", "PAGE"), (" of ", "NUMPAGES")):
            line.add_run(lead)
            line._p.append(number := OxmlElement("w:fldSimple", {qn("w:instr"): code}))
            number.append(line.add_run("1")._r)


def _picture_maker(file: WordFile, width: Emu) -> Callable[[Chart], str]:
    numbers = itertools.count(1000)  # past those of a letterhead's pictures

    def picture(chart: Chart) -> str:
        from edgespec.reports.render.chart import chart_png

        inline = file.part.new_pic_inline(io.BytesIO(chart_png(chart)), width, None)
        inline.docPr.set("id", str(next(numbers)))
        inline.docPr.set("descr", one_line("; ".join(f"{bar.label}: {bar.caption}" for bar in chart.bars)))
        return str(inline.xml)

    return picture


def _with_body(file: WordFile, pieces: Iterable[str]) -> bytes:
    with tempfile.SpooledTemporaryFile(50_000_000) as body:
        for piece in pieces:  # first, as they add the pictures to the file
            body.write(piece.encode())
        body.seek(0)
        file.save(empty := io.BytesIO())
        source, saved = zipfile.ZipFile(empty), io.BytesIO()
        with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as target:
            for name in source.namelist():
                with target.open(name, "w") as part:
                    if name != file.part.partname.membername:
                        part.write(source.read(name))
                        continue
                    opening, mark, rest = source.read(name).partition(b"<w:sectPr")
                    part.write(opening)
                    copyfileobj(body, part)
                    part.write(mark + rest)
    return saved.getvalue()
