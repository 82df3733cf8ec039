"""Documents as one PDF file, with page numbers and a bookmark for each."""

import functools
import io
import itertools
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
from reportlab import platypus
from reportlab.lib import colors
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfdoc, pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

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
from edgespec.reports.render.style import FILLS, INKS, PAPERS, Style, laid_out

log = logging.getLogger("edgespec")

_FONT, _BOLD = "DejaVuSans", "DejaVuSans-Bold"
# PDF viewers supply these. Each has the letters that its encoding has.
_ASIAN_FONTS = {
    "STSong-Light": "gb2312",
    "HeiseiKakuGo-W5": "shift_jis",
    "MSung-Light": "big5",
    "HYGothic-Medium": "euc_kr",
}
_MARGIN, _PADDING = 56, 4
_PLAIN = re.compile("[ -~\u201c\u201d]*")
# Each page's end measures all that is left of a table, so a long one is set in pieces.
_ROWS_AT_ONCE = 400
_AHEAD = 5  # flowables, enough for a title, a heading and a caption to stay with what follows


def _style(size: float, font: str = _FONT, **more: Any) -> ParagraphStyle:
    return ParagraphStyle("", fontName=font, fontSize=size, leading=1.3 * size, **more)


_HEADING = {"textColor": f"#{INKS['heading']}", "keepWithNext": True}
_TITLE, _SECTION = (
    _style(15, _BOLD, spaceAfter=8, **_HEADING),
    _style(11, _BOLD, spaceBefore=12, spaceAfter=5, **_HEADING),
)
_CAPTION = _style(9, _BOLD, spaceBefore=8, spaceAfter=3, keepWithNext=True)
_BODY, _CELL, _HEADER = _style(9, spaceBefore=4, spaceAfter=4), _style(8), _style(8, _BOLD)
_BULLET = _style(9, leftIndent=12, spaceAfter=2, bulletFontName=_FONT)
_BOXES = {
    tone: _style(9, spaceBefore=9, spaceAfter=9, backColor=f"#{fill}", borderPadding=3, leftIndent=3, rightIndent=3)
    for tone, fill in FILLS.items()
}


@functools.cache
def _letters() -> set[str]:
    """Register the fonts, and return what ours can show."""
    for name in (_FONT, _BOLD):
        pdfmetrics.registerFont(TTFont(name, Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")))
    for name in _ASIAN_FONTS:
        pdfmetrics.registerFont(UnicodeCIDFont(name))
    return {*map(chr, pdfmetrics.getFont(_FONT).face.charToGlyph), "\n", "\t"}


def documents_pdf(title: str, documents: Iterable[Document], style: Style) -> bytes:
    _letters()
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
    about = {"title": one_line(title), "author": "", "subject": "", "creator": "edgespec", "initialFontName": _FONT}
    file = _File(saved := io.BytesIO(), pagesize=PAPERS[style.paper or "a4"], invariant=True, **margins, **about)
    file.write(documents)
    if file.unshown:
        examples = " ".join(sorted(file.unshown)[:5])
        log.warning("a PDF can't show text such as %s properly; Word and HTML files can", examples)
    if file.borrows_fonts:
        log.warning("the PDF's Chinese, Japanese or Korean text shows only in viewers that have fonts for it")
    return saved.getvalue()


@functools.cache
def _colour(digits: str) -> Any:
    return colors.HexColor(f"#{digits}")


class _Paragraph(platypus.Paragraph):  # type: ignore[misc]
    _wrapped_at = None

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        """A table, and a heading that stays with what follows, ask this again and again."""
        if width != self._wrapped_at or not hasattr(self, "blPara"):
            super().wrap(width, height)
            self._wrapped_at = width
        return self.width, self.height


class _Canvas(Canvas):  # type: ignore[misc]
    def showPage(self) -> None:
        """Compress each page as it ends. ReportLab would hold them all as text until the file is saved."""
        super().showPage()
        page = self._doc.Pages.pages[-1]
        filters = pdfdoc.PDFDictionary({"Filter": pdfdoc.PDFName("FlateDecode")})
        page.Contents, page.stream = pdfdoc.PDFStream(filters, pdfdoc.PDFZCompress.encode(page.stream)), None


class _File(platypus.BaseDocTemplate):  # type: ignore[misc]
    def write(self, documents: Iterable[Document]) -> None:
        self.unshown, self.borrows_fonts = set[str](), False
        self._rest, self._title = self._flowables(documents), ""
        frame = platypus.Frame(_MARGIN, _MARGIN, self.width, self.height, 0, 0, 0, 0)
        self.addPageTemplates(platypus.PageTemplate(frames=[frame], onPageEnd=self._draw_footer))
        self._story = [next(self._rest)]
        self.build(self._story, canvasmaker=_Canvas)

    def filterFlowables(self, flowables: list[Any]) -> None:
        """ReportLab calls this before each one. More are made only as the list runs out: a summary's are large."""
        if flowables is self._story:
            flowables += itertools.islice(self._rest, max(0, _AHEAD - len(flowables)))

    def afterFlowable(self, flowable: Any) -> None:
        if title := getattr(flowable, "document_title", None):
            self._title = title
            self.canv.bookmarkPage(key := str(self.page))
            self.canv.addOutlineEntry(title, key)

    def _draw_footer(self, canvas: Any, _: object) -> None:
        canvas.setFont(_FONT, 7.5)
        canvas.setFillColor(f"#{INKS['quiet']}")
        canvas.drawString(_MARGIN, _MARGIN / 2, self._title[:90] if _letters().issuperset(self._title) else "")
        canvas.drawRightString(_MARGIN + self.width, _MARGIN / 2, f"Page {self.page}")

    def _flowables(self, documents: Iterable[Document]) -> Iterator[Any]:
        for index, document in enumerate(documents):
            if index:
                yield platypus.PageBreak()
            title = self._paragraph(Text(one_line(document.title)), _TITLE)
            title.document_title = one_line(document.title)
            yield title
            for block in document.blocks:
                yield from self._block(block)

    def _block(self, block: Block) -> Iterator[Any]:
        match block:
            case Heading():
                yield self._paragraph(Text(block.text), _SECTION)
            case Text():
                yield self._paragraph(block, _BOXES.get(block.tone, _BODY))
            case Quote():
                yield self._paragraph(Text(block.text), _BOXES["header"])
            case Bullets():
                yield from (self._paragraph(Text(item), _BULLET, "•") for item in block.items)
            case Entries() | Table():
                table, shares = laid_out(block)
                for start in range(0, len(table.rows), _ROWS_AT_ONCE):
                    yield self._table(Table(table.headers, table.rows[start : start + _ROWS_AT_ONCE]), shares)
            case Chart():
                from edgespec.reports.render.chart import chart_png

                yield self._paragraph(Text(block.title), _CAPTION)
                yield platypus.Image(io.BytesIO(chart_png(block)), self.width, self.height, kind="proportional")

    def _table(self, table: Table, shares: list[float]) -> Any:
        look: list[tuple[Any, ...]] = [
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
            ("LINEBELOW", (0, 0), (-1, -1), 0.4, _colour("D5DADD")),
        ]
        look += [("FONT", (0, 0), (-1, -1), _FONT, 8), ("BACKGROUND", (0, 0), (-1, 0), _colour(FILLS["header"]))]
        look += [(f"{side}PADDING", (0, 0), (-1, -1), _PADDING) for side in ("LEFT", "RIGHT")]
        look += [("FONT", (0, 0), (-1, 0), _BOLD, 8), ("LEADING", (0, 0), (-1, -1), _CELL.leading)]
        widths = [share * self.width for share in shares]
        rows = [[self._cell([Text(name)], width, _HEADER) for name, width in zip(table.headers, widths, strict=True)]]
        for down, row in enumerate(table.rows, 1):
            rows.append([self._cell(lines, width, _CELL) for lines, width in zip(row, widths, strict=True)])
            for across, lines in enumerate(row):
                if (tone := cell_tone(lines)) in FILLS:
                    look.append(("BACKGROUND", (across, down), (across, down), _colour(FILLS[tone])))
                elif [line.tone for line in lines] == ["quiet"]:
                    look.append(("TEXTCOLOR", (across, down), (across, down), _colour(INKS["quiet"])))
        # A row is cut only if it is taller than a page.
        return platypus.LongTable(rows, widths, style=look, repeatRows=1, splitInRow=1)

    def _cell(self, lines: list[Text], width: float, style: ParagraphStyle) -> Any:
        """A short line needs no paragraph, which takes many times as long to set."""
        is_plain = len(lines) == 1 and lines[0].tone not in MARKS and _PLAIN.fullmatch(lines[0].text)
        if is_plain and pdfmetrics.stringWidth(lines[0].text, style.fontName, style.fontSize) <= width - 2 * _PADDING:
            return lines[0].text
        return [self._paragraph(line, style) for line in lines] or ""

    def _paragraph(self, line: Text, style: ParagraphStyle, bullet: str | None = None) -> Any:
        text = unicodedata.normalize("NFC", printable(line.text))
        if text.isascii():
            text = escape(text)
        else:
            self.unshown.update(char for char in text if unicodedata.bidirectional(char) in ("R", "AL"))
            runs = ((font, escape("".join(chars))) for font, chars in itertools.groupby(text, self._font_for))
            text = "".join(f'<font name="{font}">{run}</font>' if font else run for font, run in runs)
        if line.tone in MARKS:
            text = f'<font name="{_BOLD}" color="#{INKS[line.tone]}">{MARKS[line.tone]}:</font> {text}'
        elif line.tone == "quiet":
            text = f'<font color="#{INKS["quiet"]}">{text}</font>'
        return _Paragraph(text.replace("\n", "<br/>"), style, bullet)

    def _font_for(self, char: str) -> str:
        """Empty for our own."""
        if char in _letters():
            return ""
        if not (font := next((name for name, code in _ASIAN_FONTS.items() if char.encode(code, "ignore")), "")):
            self.unshown.add(char)
        self.borrows_fonts |= bool(font)
        return font
