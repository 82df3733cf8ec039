"""Reading notes from files as people save them. All the data is invented."""

import dataclasses
import datetime
import io
import json
import zipfile

import openpyxl
import pytest
from made_up_reports import ORCHARD

from edgespec import InputError
from edgespec.reports.outcome import BadRow
from edgespec.reports.sources import table, workbook
from edgespec.reports.sources.notes import ReadOptions, read_notes

CLEAN = 'id,date,block,note\na,2025-06-13,7,"Aphids, 3 per leaf; café row"\nb,2025-06-04,,"No scab.\nSaid ""ok""."\n'
READ = [
    ("a", "Aphids, 3 per leaf; café row", {"date": datetime.date(2025, 6, 13), "block": "7"}),
    ("b", 'No scab.\nSaid "ok".', {"date": datetime.date(2025, 6, 4)}),
]


def read(content, name="notes.csv", template=ORCHARD, **options):
    found = read_notes(
        content.encode() if isinstance(content, str) else content, name, template, ReadOptions(**options)
    )
    if isinstance(found, str):
        return found
    return [
        row if isinstance(row, BadRow) else (row.id, row.text, {key: cell for key, (_, cell) in row.given.items()})
        for row in found.rows
    ]


def column(key, *cells, **options):
    return [given.get(key) for _, _, given in read(f"note;{key}\n" + "".join(f"x;{c}\n" for c in cells), **options)]


def separated(mark):
    return CLEAN.replace(", ", "\0").replace(",", mark).replace("\0", ", ")


def book(**sheets):
    made, saved = openpyxl.Workbook(), io.BytesIO()
    made.remove(made.active)
    for title, rows in sheets.items():
        sheet = made.create_sheet(title)
        for row in rows:
            sheet.append(row)
    made.save(saved)
    return saved.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "declared": "sep=;\n" + separated(";"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": separated("\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Scouting, June; a, b, c, d, e\nBlock,7\n,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nb,", "\n\n,,,\n \nb,") + ",,,\n\n",
    "header again": CLEAN.replace("\nb,", "\n\ufeffid,date,block,note\nb,"),
    "title again": "June\n" + CLEAN.replace("\nb,", "\nJune\nid,date,block,note\nb,"),
    "other names": CLEAN.replace("id,date,block,note", " ID ,Visit_Date,BLOCK,Note:,,"),
    "spaces": separated(", "),
    "footer": CLEAN + "Total,,7,\nExported by someone\n",
    "units": CLEAN.replace("note\n", "note\n,(y-m-d),,\n"),
    "pasted": "```csv\n" + CLEAN.replace("3 per", "\x1b[32m3\xa0per") + "```\n",
    "padded": CLEAN.replace("row", "row\0\0"),
    "missing": CLEAN.replace(",,", ",N/A,"),
    "day first": CLEAN.replace("2025-06-13", "13/06/2025").replace("2025-06-04", "04/06/2025"),
    "month first": CLEAN.replace("2025-06-13", "6/13/25").replace("2025-06-04", "6/4/25"),
    "spelt": CLEAN.replace("2025-06-13", '"June 13, 2025"').replace("2025-06-04", "4-Jun-2025"),
    "stamps": CLEAN.replace("-13", "-13T23:30:32.331-04:00").replace("06-04", "06-04 08:00:00"),
    "day numbers": CLEAN.replace("2025-06-13", "45821").replace("2025-06-04", "45812"),
}


@pytest.mark.parametrize("name", ["notes.csv", "piped"])
@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(way, name):
    assert read(SAVED[way], name) == READ


def test_a_workbook_reads_like_csv(caplog):
    rows = [["June"], [], [None, "id", "date", "block", "note"]]
    rows += [
        [None, "a", datetime.datetime(2025, 6, 13, 9), 7, READ[0][1]],
        [],
        [None, "b", "4 June 2025", "", READ[1][1]],
    ]
    data = book(cover=[["Prepared for the farm"]], visits=rows, old=[["note"], ["stale"]])
    assert read(data, "notes.xlsx") == READ
    assert "and not 'cover' or 'old'" in caplog.text
    assert read(data, sheet="Old") == [(1, "stale", {})]
    with pytest.raises(InputError, match="no sheet 'new'; it has 'cover', 'visits', 'old'"):
        read(data, sheet="new")


def test_a_workbook_is_read_as_it_is_shown():
    made, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "note", "soil", "block"], [7, "x", 0.15, 4], [8, "y"], [9, "z"]):
        made.active.append(row)
    made.active["A2"].number_format, made.active["C2"].number_format = "000", "0%"
    made.active.merge_cells("D2:D3")
    made.save(saved)
    rows = [("007", "x", {"block": "4", "soil": "15%"}), (8, "y", {"block": "4"}), (9, "z", {})]
    assert read(saved.getvalue()) == rows


@pytest.mark.parametrize("dump", [lambda rows: "\n\n".join(map(json.dumps, rows)), lambda r: json.dumps(r, indent=1)])
def test_json_reads_like_csv(dump):
    rows = [
        {"id": key, "note": note, "block": None} | given | {"date": str(given["date"])} for key, note, given in READ
    ]
    assert read(dump(rows), "notes.jsonl") == read(dump(rows), "piped") == READ


def test_nested_labels_are_not_taken_for_columns():
    line = {"id": 5, "note": "x", "record": {"block": "7", "date": "2025-06-13"}}
    assert read(json.dumps(line), "notes.jsonl") == [(5, "x", {})]


@pytest.mark.parametrize(
    "note", ["Block 7, aphids\nNo scab", "Note, well\nblock 7, ok", "[block 7] aphids", '"odd', ""]
)
def test_other_text_is_one_note(note):
    assert read(note, "visit.txt") == note


def test_one_column_needs_no_quotes():
    assert read("note\nblock 7, aphids; few\n\nno scab\n") == [(1, "block 7, aphids; few", {}), (2, "no scab", {})]


def test_odk_layout():
    text = "SubmissionDate,today,site-block,obs-more-seen,meta-instanceID,KEY,Status\n"
    text += "2025-07-01T10:00:00Z,2025-06-13,7,Aphids,uuid:1,uuid:2,approved\n"
    assert read(text) == [("uuid:2", "Aphids", {"date": datetime.date(2025, 6, 13), "block": "7"})]
    answer = {"value": [{"__id": "uuid:2", "site": {"block": "7"}, "note": "Aphids"}]}
    assert read(json.dumps(answer), "form.json") == [("uuid:2", "Aphids", {"block": "7"})]


def test_kobo_layout():
    text = '"Site/Block";"Kinds";"Kinds/Trees";"Seen:";"To do";"To do";"_id";"_uuid";"_notes";"_status"\n'
    text += '"7";"Trees";"1";"Aphids";"NA";"Recheck";"25";"9e-b7";"[]";"submitted_via_web"\n'
    assert read(text) == [("9e-b7", "Seen: Aphids\nTo do: Recheck", {"block": "7"})]
    assert read(text, columns=["kinds"])[0][1] == "Trees"


def test_a_name_that_only_ends_like_a_field_is_not_used(caplog):
    assert read("planting-date,note\n2001-06-13,x\n") == [(1, "x", {})]
    assert read("planting-date,spray-date,note,KEY\n2001-06-13,2025-06-13,x,k\n") == [("k", "x", {})]
    assert "'planting-date', 'spray-date' might be 'date'" in caplog.text


def test_a_title_is_taken_before_its_code():
    rows = read("Block,BlockTitle,note\n412,North slope,x\n413,,y\n")
    assert [given for _, _, given in rows] == [{"block": "North slope"}, {"block": "413"}]


def test_columns_of_one_name_must_agree():
    first, second, third = read("block,note,block\n,x,7\n7,x,7\n7,x,8\n")
    assert first[2] == second[2] == {"block": "7"}
    assert "disagree: 7 and 8" in third.error


def test_none_and_zero_are_answers():
    assert column("block", "None", "0", "NA", "#N/A", "-", "null") == ["None", "0", None, None, None, None]


def test_the_order_of_day_and_month():
    march, april = datetime.date(2025, 3, 4), datetime.date(2025, 4, 3)
    usual = dataclasses.replace(ORCHARD, date_order="month-first")
    assert column("date", "3/4/2025", "soon", "31/31/2025", template=usual) == [march, "soon", "31/31/2025"]
    assert column("date", "3/4/2025", template=usual, date_order="day-first") == [april]
    assert column("date", "3/4/2025", "4/13/2025", date_order="day-first")[0] == april
    assert column("date", "3/3/2025") == [datetime.date(2025, 3, 3)]
    assert read("note,date,planted\nx,3/4/2025,21/2/2014\n")[0][2] == {"date": april}
    with pytest.raises(InputError, match=r"line 2, column 'date': 3/4/2025 could be .* --date-order"):
        column("date", "3/4/2025")
    with pytest.raises(InputError, match=r"has both 4/13/2025 \(line 3\) and 13/4/2025"):
        column("date", "3/4/2025", "4/13/2025", "13/4/2025", template=usual)


def test_the_decimal_mark():
    assert column("soil", "12,345", "-1,5", "1.234,5", "1.234", "warm") == ["12.345", "-1.5", "1234.5", "1234", "warm"]
    assert column("soil", "12,345", "1.5", "1.234") == ["12345", "1.5", "1.234"]
    assert column("soil", "(3.5)", "3.5-", "−３.５") == ["-3.5"] * 3
    assert column("trees", "1,200", "1 200") == ["1200", "1200"]
    assert column("trees", "1.200", "3.000", "25") == ["1200", "3000", "25"]
    assert column("soil", "2.5E+01", "1,200e3", "-5E-01") == ["25", "1200", "-0.5"]
    with pytest.raises(InputError, match=r"the point in 3\.000 .* write 3000 or 3$"):
        column("trees", "3.000", "25")
    with pytest.raises(InputError, match=r"line 2, column 'soil': .* write 12345 or 12\.345"):
        column("soil", "12,345")


def test_a_broken_line_spoils_only_itself():
    rows = read(f'id,note\na,"never closed\nb,too,many\nc,"fine, too"\nd,"Big" ones\ne,{"x" * 200_000}\n')
    assert rows[:2] == [
        BadRow("a", "line 2", "a quotation mark is never closed"),
        BadRow("b", "line 3", "it has 3 cells under 2 headers; put quotation marks around text that holds ','"),
    ]
    assert [(key, len(note)) for key, note, _ in rows[2:]] == [("c", 9), ("d", 8), ("e", 200_000)]
    rows = read('{"note": "cut\n[1]\n{"note": "\\ud800"}\n' + "[" * 100_000 + '\n{"note": "fine"}', "notes.jsonl")
    assert [row.place for row in rows[:4]] == ["line 1", "line 2", "line 3", "line 4"]
    assert rows[4] == (5, "fine", {})


@pytest.mark.parametrize(
    ("content", "name", "options", "cause"),
    [
        ("", "a.csv", {}, "is empty"),
        ("\n", "a.jsonl", {}, "is empty"),
        ("id,note\n", "a.csv", {}, "no rows"),
        ("Traps\nrow;bees;date\n1;2;3\n", "a.csv", {}, "--column, from 'row', 'bees', 'date'"),
        (CLEAN, "a.csv", {"columns": ["story"]}, "no column 'story'; its columns are 'id', 'date'"),
        (CLEAN, "a.csv", {"sheet": "one"}, "--sheet is for XLSX"),
        ("words", "a.jsonl", {}, "line 1: it is not JSON"),
        ("words", "a.xlsx", {}, "not an XLSX"),
        (b"PK\x03\x04 cut", "a.xlsx", {}, "not an XLSX"),
        (b"\xd0\xcf\x11\xe0", "a.xls", {}, "save it as XLSX"),
        (b"\x89PNG\r\n\x1a\n\0\0", "a.png", {}, "not plain text"),
        ("note," + "a," * table.MAX_COLUMNS + "\nx", "a.csv", {}, "more than 2,000 columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_the_cause(content, name, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name, **options)


def test_size_limits(monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    assert len(read("note\na\nb\n")) == 2
    for content, name in (("id;note\n1;a\n2;b\n3;c\n", "a.csv"), ('{"note": "a"}\n' * 3, "a.jsonl")):
        with pytest.raises(InputError, match="more than 2 rows"):
            read(content, name)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("part", " " * 1001)
    with pytest.raises(InputError, match="unpacks to more"):
        read(packed.getvalue())


def test_a_choice_of_other_gives_way_to_what_was_specified():
    rows = read("note,block,block_other\nx,Other,Far end\ny,Other,NA\nz,7,Far end\n")
    assert [given["block"] for _, _, given in rows] == ["Far end", "Other", "7"]
