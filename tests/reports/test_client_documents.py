"""Word and PDF files, as LibreOffice and Poppler show them."""

import dataclasses
import io
import pickle
import re
import subprocess
import zipfile
from pathlib import Path

import docx
import pytest
from docx.shared import Mm, Pt
from made_up_reports import HOSTILE, ORCHARD, full_report, kept, report_full_of
from office import MONDAY, libreoffice, program

from edgespec.reports.render import pdf
from edgespec.reports.render.formats import render_batch, render_report
from edgespec.reports.render.style import Style


def pages_of(data):
    command = [program("pdftotext"), "-raw", "-", "-"]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode().split("\f")[:-1]


def squeezed(text):
    return "".join(text.split())


def letterhead():
    """As Word saves one: with only the styles that it has used, under ids in its own language."""
    file = docx.Document()
    file.sections[0].header.paragraphs[0].text = "Hillside Agronomy"
    file.sections[0].footer.paragraphs[0].text = "In confidence"
    file.sections[0].page_width, file.sections[0].page_height = Mm(148), Mm(210)
    file.styles["Heading 1"].font.size, file.styles["Heading 1"].style_id = Pt(23), "berschrift1"
    for name in ("Heading 2", "Quote", "List Bullet", "Table Grid"):
        file.styles[name].delete()
    file.add_paragraph("Sample text")
    file.save("letterhead.docx")
    return "letterhead.docx"


def test_a_pdf_has_a_numbered_page_for_each_report_and_shows_other_scripts(caplog):
    note = "Araña, Žižkov, Ελιά, тля: 20 °C"
    reports = kept(*(dataclasses.replace(full_report(f"v{at}"), note=note) for at in range(6)))
    pages = pages_of(render_batch(ORCHARD, reports, "pdf"))
    assert all(f"Page {number}" in page for number, page in enumerate(pages, 1))
    assert [(page.split("\n")[0], note in page) for page in pages[-6:]] == [
        (f"Orchard report: v{at}", True) for at in range(6)
    ]
    assert (caplog.text, "ALERT: reaches the threshold" in " ".join(pages[-1].split())) == ("", True)


def test_a_pdf_names_letters_that_it_cannot_show(caplog):
    assert b"STSong" in render_report(*kept(report_full_of("葡萄 ไร่")), "pdf")
    assert ("ไ" in caplog.text, "viewers that have fonts" in caplog.text) == (True, True)


@pytest.mark.parametrize("text", [*HOSTILE, '<font name="x">a</font> &bull; <br/>'])
def test_text_stays_text_in_a_pdf(text):
    assert squeezed("".join(pages_of(render_report(*kept(report_full_of(text)), "pdf")))).count(squeezed(text)) >= 6


def test_a_finished_page_is_not_held_as_text():
    canvas = pdf._Canvas(io.BytesIO())
    canvas.drawString(50, 50, "mealybug")
    canvas.showPage()
    assert b"mealybug" not in pickle.dumps(canvas._doc.Pages.pages)
    assert pages_of(canvas.getpdfdata())[0].strip() == "mealybug"


def test_a_cell_may_be_longer_than_a_page():
    assert len(pages_of(render_report(*kept(full_report(block="long " * 1500 + "x" * 500)), "pdf"))) > 2


@pytest.mark.parametrize(("paper", "size"), [(None, (595, 842)), ("letter", (612, 792))])
def test_paper(paper, size):
    word, portable = (render_report(*kept(full_report()), form, Style(paper)) for form in ("docx", "pdf"))
    section = docx.Document(io.BytesIO(word)).sections[0]
    assert (round(section.page_width.pt), round(section.page_height.pt)) == size
    assert tuple(round(float(side)) for side in re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", portable).groups()) == size


def test_a_word_file_takes_a_references_styles_page_and_letterhead(office):
    office.batch(MONDAY, "--reference-doc", letterhead(), out="all.docx")
    file = docx.Document("all.docx")
    assert (file.paragraphs[0].style.font.size, round(file.sections[0].page_width.mm)) == (Pt(23), 148)
    assert {one.style.name for one in file.paragraphs} >= {"Heading 1", "Heading 2", "Quote", "List Bullet"}
    pages = pages_of(libreoffice("all.docx", "pdf", ".").read_bytes())
    for number, page in enumerate(pages, 1):
        assert all(words in page for words in ("Hillside Agronomy", "In confidence", f"Page {number} of {len(pages)}"))
    assert ("WO-2" in "".join(pages), "Sample text" in "".join(pages)) == (True, False)


def test_a_word_template_serves_as_a_reference(office):
    with zipfile.ZipFile(letterhead()) as source, zipfile.ZipFile("letterhead.dotx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"document.main", b"template.main"))
    office.run("report", "no thrips", "--out", "a.docx", "--reference-doc", "letterhead.dotx", "--paper", "letter")
    section = docx.Document(str(Path("a.docx"))).sections[0]
    assert (section.header.paragraphs[0].text, section.page_width.pt) == ("Hillside Agronomy", 612)
