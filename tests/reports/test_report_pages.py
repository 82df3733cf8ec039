"""A report and a summary as Markdown, HTML, DOCX and CSV."""

import csv
import dataclasses
import io
import re
import subprocess
import sys

import docx
import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_reports import HOSTILE, NOTE, ORCHARD, finding, full_report, kept, report_full_of
from markdown_it import MarkdownIt

from edgespec.reports.document import Chart, Table
from edgespec.reports.outcome import BadRow
from edgespec.reports.render import formats
from edgespec.reports.render.summary import MAX_BARS, summary_document

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


PAGE_FORMATS = ("md", "html", "docx")


def render_report(report, form):
    return formats.render_report(*kept(report), form)


def render_batch(template, outcomes, form):
    return formats.render_batch(template, kept(*outcomes), form)


def page_of(data, form):
    return lxml.html.fromstring(MARKDOWN.render(data.decode()) if form == "md" else data)


def shown(data, form):
    """The text that a reader sees, in order."""
    if form == "docx":
        return " ".join(node.text or "" for node in docx.Document(io.BytesIO(data)).element.xpath("//w:t"))
    return page_of(data, form).text_content()


def squeezed(text):
    return "".join(text.split())


def tags(data, form):
    return [(node.tag, sorted(node.attrib)) for node in page_of(data, form).iter()]


def csv_rows(*outcomes):
    return list(csv.DictReader(io.StringIO(render_batch(ORCHARD, outcomes, "csv").decode("utf-8-sig"))))


@pytest.mark.parametrize("form", PAGE_FORMATS)
def test_a_report_says_everything_in_order(form):
    flags = [("findings.1.count", "it may be five"), ("findings", "moths are named"), ("report", "an odd word")]
    expected = [
        *("Orchard report: v-one", "CHECK: Three flags"),
        *("Block", "7", "“blk 7”", "20 trees", "-2 °C", "ALERT: below the limit of -1.5 °C"),
        *("Irrigated", "not recorded", "Aphid", "present, 17 per leaf", "ALERT: reaches the threshold of 15 per leaf"),
        *("Weevils", "3 trees (15% of trees examined)", "CHECK: it may be five"),
        *("Scab", "absent", "“No scab”", "Mite", "not checked", "CHECK: moths are named"),
        *("A routine visit.", "Aphids abound.", "Drafted automatically", "CHECK: an odd word", "The manager decides."),
        *("Flags", "Weevils: it may be five", "Drafted text: an odd word", "Source note", NOTE),
    ]
    rest = squeezed(shown(render_report(full_report(flags=flags), form), form))
    for piece in expected:
        assert squeezed(piece) in rest, piece
        rest = rest.partition(squeezed(piece))[2]


def test_a_flag_stands_beside_its_own_value_only():
    findings = [finding("other", name=f"pest {letter}") for letter in "abcdefghijkl"]
    page = page_of(render_report(full_report(flags=[("findings.10.count", "odd")], findings=findings), "html"), "html")
    assert [cell.getparent()[0].text_content() for cell in page.xpath("//td[contains(@class, 'flag')]")] == ["Pest k"]


@pytest.mark.parametrize(("soil", "alert"), [(-1.5, None), (30, None), (0, None), (30.5, "above the limit of 30 °C")])
def test_a_limit_must_be_passed(soil, alert):
    text = full_report(soil=soil, findings=[]).text
    assert re.findall(r"- \*\*ALERT:\*\* (.*)", text) == ([alert] if alert else [])
    assert f"{soil} °C" in text


@pytest.mark.parametrize("flags", [0, 1, 9, 44])
def test_the_text_brings_in_no_number(flags):
    text = full_report(id="note-99", flags=[("findings.1.count", "unsure")] * flags).text
    assert set(re.findall(r"\d+", text)) - set(re.findall(r"\d+", NOTE)) == {"15", "1", "5"}  # of the limits


def test_ordinary_text_is_not_escaped():
    note = "-2 at dawn, <5% & ~20 vines_checked (#7), $4\n3.5 per leaf"
    assert note.replace("\n", "  \n> ") in dataclasses.replace(full_report(), note=note).text


@pytest.mark.parametrize("form", PAGE_FORMATS)
@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text(text, form):
    data = render_report(report_full_of(text), form)
    assert squeezed(shown(data, form)).lower().count(squeezed(text).lower()) >= 12
    if form != "docx":
        assert tags(data, form) == tags(render_report(report_full_of("plain"), form), form)


@given(st.text("ab1 *_`~[]()<>&;#|\\!-+=.:@/$\t", min_size=1, max_size=14).filter(str.strip))
def test_no_text_becomes_markdown(text):
    plain, data = (render_batch(ORCHARD, [report_full_of(one)], "md") for one in ("plain", text))
    assert tags(data, "md") == tags(plain, "md")
    assert squeezed(page_of(data, "md").find(".//blockquote").text_content()) == squeezed(text) * 2


@pytest.mark.parametrize("form", [*PAGE_FORMATS, "csv"])
def test_control_characters_are_dropped(form):
    data = render_report(report_full_of("é\x1b[2J\x00\u202e\uffffz"), form)
    assert "é[2Jz" in (data.decode() if form == "csv" else shown(data, form))


def test_a_page_with_charts_needs_nothing_else():
    data = render_batch(ORCHARD, [report_full_of(HOSTILE[0]), report_full_of(HOSTILE[-1] + " 葡萄")], "html")
    page = page_of(data, "html")
    assert len(page.xpath("//figure/svg")) == 1
    assert not page.xpath("//script | //img | //link | //*[@src or @href or @onerror]")
    assert b"http:" not in data
    assert b"https:" not in data


def test_a_summary_in_docx_has_its_charts():
    file = docx.Document(io.BytesIO(render_batch(ORCHARD, [full_report(), full_report(block="8")], "docx")))
    assert len(file.inline_shapes) == 3
    assert {one.style.name for one in file.paragraphs} == {"Normal", "Quote", "Heading 1", "Heading 2", "Heading 3"}
    assert {table.style.name for table in file.tables} == {"Table Grid"}


def test_a_summary_groups_and_counts():
    def visit(block, count, flags=()):
        found = [finding("aphid", count=count, unit="per leaf", threshold=15 if count >= 15 else None)]
        return full_report(f"{block}-{count}", flags, block=block, findings=found, soil=None)

    reports = [visit(None, 1), visit("10", 4, [("findings.0.count", "odd")]), visit("9", 16), visit("9", 2)]
    blocks = summary_document(ORCHARD, kept(*reports, BadRow("x", "line 3", "the note is empty")), 2).blocks
    tables = [block for block in blocks if isinstance(block, Table)]
    totals, listed, bad = ([[" ".join(line.text for line in cell) for cell in row] for row in t.rows] for t in tables)
    assert totals == [["Aphid", "4", "1", "0", "0"], ["Mite", "0", "0", "0", "4"]]
    assert [row[2] for row in listed] == ["9-16", "9-2", "10-4", "None-1"]
    assert bad == [["x", "line 3", "the note is empty"]]
    counts = [block for block in blocks if isinstance(block, Chart)][-1]
    assert counts.threshold == 15
    assert [(bar.label, bar.caption) for bar in counts.bars] == [
        ("Block 9, 2025-06-12", "16 ALERT"),
        ("Block 10, 2025-06-12", "4 CHECK"),
        ("Block not recorded, 2025-06-12", "1"),
    ]
    assert "2 rows to go" in blocks[1].text


def test_a_long_chart_keeps_the_highest_and_says_so():
    reports = [full_report(block=str(n), findings=[finding("mite", count=n, unit="trees")]) for n in range(50)]
    chart = [block for block in summary_document(ORCHARD, kept(*reports)).blocks if isinstance(block, Chart)][-1]
    assert [bar.value for bar in chart.bars] == list(range(50 - MAX_BARS, 50))
    assert f"highest {MAX_BARS} of 50" in chart.title


@pytest.mark.parametrize("form", PAGE_FORMATS)
def test_a_summary_needs_no_findings_groups_or_reports(form):
    bare = dataclasses.replace(ORCHARD, findings=None, group_by=())
    assert "20 trees" in shown(render_batch(bare, [dataclasses.replace(full_report(), template=bare)], form), form)
    assert "0 reports" in shown(render_batch(ORCHARD, [BadRow(1, "line 2", "empty")], form), form)


def test_records_in_csv():
    good, bad = csv_rows(full_report(flags=[("block", "unsure")]), BadRow(2, "line 3", "the note is empty"))
    assert (good["soil"], good["status"], good["flags"], good["note"]) == ("-2", "", "Block: unsure", NOTE)
    assert [good[f"{pest} status"] for pest in ("aphid", "scab", "mite")] == ["present", "absent", "not checked"]
    assert (good["aphid count"], good["scab count"]) == ("17", "")
    assert "Weevils: present, 3 trees" in good["findings"]
    assert {key: cell for key, cell in bad.items() if cell} == {"id": "2", "error": "line 3: the note is empty"}


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(1)", "\t=1", "  =1", "\n=1", "\x00=1", "＝1"])
def test_no_cell_is_a_formula(text):
    (row,) = csv_rows(report_full_of(text))
    assert all(row[column].startswith("'") for column in ("id", "block", "note", "findings", "not_checked"))


@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize(
    "text", ["a{}=1+1", "a{} =A1{}b", "a\n=1+1", 'a{}"=1+1"', "a{}@SUM(1)", "a{}-2+cmd|x", "a{}+A1*2"]
)
def test_no_cell_is_a_formula_under_another_list_separator(text, separator):
    data = render_batch(ORCHARD, [report_full_of(text.replace("{}", separator))], "csv").decode("utf-8-sig")
    cells = [cell.strip(' "') for line in data.splitlines() for cell in line.split(separator)]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_a_cell_with_any_separator_is_quoted_and_is_otherwise_as_written():
    note = "wet; -2 at dawn\n- item\t+ more"
    assert f',"{note}",' in render_batch(ORCHARD, [dataclasses.replace(full_report(), note=note)], "csv").decode()


def test_markdown_needs_only_the_standard_library():
    code = "import sys; known = set(sys.modules); import edgespec.reports.markdown; print(*set(sys.modules) - known)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"edgespec"}
