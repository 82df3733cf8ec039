"""A Word file gives all the text that it shows."""

import io

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from edgespec import InputError
from edgespec.text import word
from edgespec.text.files import decode_text

MARKUP = 'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def file_with(paragraph, *rows):
    made = docx.Document()
    made.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')} {MARKUP}>{paragraph}</w:p>"))
    for row in rows:
        for cell, text in zip(made.add_table(1, len(row)).rows[0].cells, row, strict=True):
            cell.text = text
    made.save(saved := io.BytesIO())
    return saved.getvalue()


BOX = f"<w:txbxContent><w:p>{run('3')}</w:p></w:txbxContent>"
CHOICE = f"<mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent>"


@pytest.mark.parametrize(
    "count",
    [
        f"<w:del><w:r><w:delText>8</w:delText></w:r></w:del><w:ins>{run(3)}</w:ins>",
        f"<w:moveFrom>{run(8)}</w:moveFrom><w:moveTo>{run(3)}</w:moveTo>",
        f"<w:sdt><w:sdtContent>{run(3)}</w:sdtContent></w:sdt>",
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Click')}</w:sdtContent></w:sdt>{run(3)}",
        f"<w:r><w:instrText>PAGE</w:instrText></w:r><w:hyperlink>{run(3)}</w:hyperlink>",
        f"<w:r>{CHOICE}</w:r>",
    ],
    ids=["tracked", "moved", "form field", "unfilled field", "link", "text box"],
)
def test_what_is_shown_is_read_once(count):
    text = decode_text(file_with(run("mites on ") + count + run(" vines")), "a.docx")
    assert text.split() == ["mites", "on", "3", "vines"]


def test_a_row_of_a_table_is_a_line():
    text = decode_text(file_with(run("Visit"), ("Block:", "7"), ("mites", "3", "", "vines")), "a.docx")
    assert text == "Visit\nBlock: 7\nmites, 3, vines"


def test_a_damaged_or_huge_file_is_refused(monkeypatch):
    data = file_with(run("x"))
    with pytest.raises(InputError, match="is damaged"):
        decode_text(data[:-30], "a.docx")
    monkeypatch.setattr(word, "_MAX_XML_BYTES", 1000)
    with pytest.raises(InputError, match="too long a Word file"):
        decode_text(data, "a.docx")
