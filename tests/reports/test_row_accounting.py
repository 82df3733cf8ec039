"""Every row and filled cell of a table is used, carried along or named. All the data is invented."""

import datetime
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_reports import ORCHARD

from edgespec import InputError
from edgespec.reports.sources.notes import ReadOptions, read_notes

JUNE_4, APRIL_6 = datetime.date(2026, 6, 4), datetime.date(2026, 4, 6)


def read(content, name="notes.csv", **options):
    found = read_notes(content.encode() if isinstance(content, str) else content, name, ORCHARD, ReadOptions(**options))
    return found if isinstance(found, str) else found.rows


def brief(rows):
    return [(row.id, row.text, row.given.get("block", (None, None))[1]) for row in rows]


def book(*rows):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    made.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    "second",
    [
        "id,date,block,trees,note\nb,2026-06-04,8,20,no scab\n",
        "note,block,id\nno scab,8,b\n",
        "block,id,note\n8,b,no scab\n",
        "ID;Block;Seen\nb;8;no scab\n",
        '\ufeff"id";"block";"notes"\n"b";"8";"no scab"\n',
    ],
)
def test_each_header_of_joined_exports_is_followed(second):
    first = "id,block,note\na,7,aphids here\n"
    wanted = [("a", "aphids here", "7"), ("b", "no scab", "8")]
    assert brief(read(first + second)) == brief(read(first + second, "piped")) == wanted
    assert brief(read(second + first)) == wanted[::-1]


def test_headers_that_name_only_the_note():
    assert [row.text for row in read("note\nfirst, one\nsecond\nid,note\nb,third\n")] == [
        "first, one",
        "second",
        "third",
    ]
    assert [row.text for row in read("id,note\na,first\nnotes,ref\nthe second,x\n")] == ["first", "the second"]
    assert brief(read(book(["note", "block"], ["x", 7], ["block", "id", "note"], [8, "b", "y"]))) == [
        (1, "x", "7"),
        ("b", "y", "8"),
    ]


def test_rows_under_a_header_without_a_note_are_named():
    assert "names no column for the note" in read("id,block,note\na,7,x\nid,date,story\nb,2026-06-04,y\n")[1].error


@pytest.mark.parametrize("line", ["id,date,block,trees,note", "block;date;notes", "date\tnote", "notes"])
def test_a_note_with_a_line_like_a_header_stays_whole(line):
    note = f"Aphids on the east side\n{line}\nand more below"
    assert brief(read(f'id,note\na,first\nb,"{note}"\nc,last\n')) == [
        ("a", "first", None),
        ("b", note, None),
        ("c", "last", None),
    ]
    assert read(note, "visit.txt") == read(note, "piped") == note


def test_a_cell_that_says_note_is_no_header():
    rows = read("who,kind,note\nAna,note,saw aphids\nBo,comments,no scab\nCy,call,all fine\n")
    assert [row.text for row in rows] == ["saw aphids", "no scab", "all fine"]
    assert len(read("note\nfirst\nblock, date, notes\nlast\n")) == 3


def test_titles_and_footers_are_named(caplog):
    assert brief(read("Notes\nJune 2026\nid,note\na,x\nTotal,\n")) == [("a", "x", None)]
    assert all(words in caplog.text for words in ("line 1 is above", "'June 2026'", "line 5 is taken for a footer"))


def test_an_empty_note_gives_way_to_a_filled_one():
    first, second = read("note,seen\n,aphids\nscab,mites\n")
    assert (first.text, first.columns, second.text, second.columns) == ("aphids", {}, "scab", {"seen": "mites"})
    assert [row.text for row in read('{"note": "a"}\n{"notes": "b"}\n{"Note": "c"}', "a.jsonl")] == ["a", "b", "c"]


def test_a_formula_without_its_value_is_named():
    bad, doubted, error = read(book(["note", "block", "x"], ['=B2&" ok"', 7], ["fine", "=C3", "=1+1"], ["#REF!", 7]))
    assert """column 'note' holds =B2&" ok" and no value; open the workbook""" in bad.error
    assert ("=C3" in doubted.doubts["block"], doubted.columns["x"], "#REF!" in error.error) == (True, "=1+1", True)


def test_a_column_coded_1_and_2_is_doubted_throughout():
    assert [bool(row.doubts) for row in read("note,status\nx,1\ny,2\n") + read("note,status\nx,1\ny,0\n")] == [
        1,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize("header", ["lot", "lot code", "batch", "ref", "date code"])
def test_codes_that_look_like_dates_settle_nothing(header):
    with pytest.raises(InputError, match="no other date shows which"):
        read(f"note,date,{header}\nx,4/6/2026,21-04-26\n")


def test_the_order_that_was_asked_for_wins_and_the_odd_cell_is_doubted():
    first, typo = read("note,date\nx,4/6/2026\ny,4/13/2026\n", date_order="day-first")
    assert (first.given["date"][1], first.doubts, first.today) == (JUNE_4, {}, JUNE_4)
    assert ("4/13/2026 is not day-first" in typo.doubts["date"], typo.today) == (True, None)


def test_dates_that_a_spreadsheet_may_have_swapped_are_doubted():
    cells = [APRIL_6, datetime.date(2026, 6, 6), datetime.date(2026, 6, 18), "17/06/2026"]
    rows = read(book(["note", "date"], *(["x", cell] for cell in cells)))
    assert ["swapped" in row.doubts.get("date", "") for row in rows] == [True, False, False, False]
    assert not any(row.doubts for row in read(book(["note", "date"], ["x", APRIL_6], ["y", "17 June 2026"])))


@pytest.mark.parametrize(
    "content",
    [
        "note,KEY,ReviewState\nx,uuid:1,rejected\ny,uuid:2,hasIssues\n",
        "note;_uuid;_validation_status\nx;1;Not Approved\ny;2;Approved\n",
        json.dumps([{"note": "x", "__id": "1", "__system": {"reviewState": "rejected"}}, {"note": "y", "__id": "2"}]),
        json.dumps(
            [{"note": "x", "_id": 1, "_validation_status": {"uid": "validation_status_not_approved"}}, {"note": "y"}]
        ),
    ],
)
def test_a_submission_that_was_rejected_is_left_out(content):
    assert [bool(row.left_out) for row in read(content, "piped")] == [True, False]


def test_other_columns_are_carried_along():
    (row,) = read(
        book(["note", "GPS", "photo", "photo", None, "sent"], ["x", -13.5, "a.jpg", "b.jpg", "stray", JUNE_4])
    )
    assert row.columns == {
        "GPS": -13.5,
        "photo": "a.jpg",
        "photo (column 4)": "b.jpg",
        "column 5": "stray",
        "sent": "2026-06-04",
    }
    assert read('{"note": "x", "at": {"lat": 1}}', "a.jsonl")[0].columns == {"at": '{"lat": 1}'}


def test_a_forms_own_columns_give_the_day_of_writing():
    assert read("note,SubmissionDate,start\nx,2026-06-09T10:00:00Z,2026-06-04T23:30:00-04:00\n")[0].today == JUNE_4


HEADERS = st.lists(st.sampled_from(["id", "block", "seen", "notes", "gps", "photo"]), unique=True, min_size=1).flatmap(
    lambda names: st.permutations([*names, "note"])
)


@given(st.lists(st.tuples(HEADERS, st.lists(st.integers(1, 127), min_size=1, max_size=3)), min_size=1, max_size=3))
def test_no_filled_cell_of_any_joined_exports_goes_missing(exports):
    lines, wanted = [], []
    for headers, fillings in exports:
        lines.append(",".join(headers))
        for filling in fillings:
            cells = [
                f"c{len(wanted)}x{at}y" * bool(filling >> at & 1 or name == "gps") for at, name in enumerate(headers)
            ]
            if any(cells):
                lines.append(",".join(cells))
                wanted.append([cell for cell in cells if cell])
    if wanted:
        rows = read("\n".join(lines))
        assert len(rows) == len(wanted)
        assert all(
            cell in str((row.id, row.text, row.given, row.columns))
            for row, cells in zip(rows, wanted, strict=True)
            for cell in cells
        )
