"""Whatever a program writes, the file readers give its notes back."""

import csv
import io
import json

import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from edgespec.reports.sources.notes import ReadOptions, read_notes
from edgespec.reports.template_file import load_template
from edgespec.text.files import decode_text

SCOUTING = load_template("pest-scouting")
# It begins and ends with a letter, since cells are trimmed, and "-" or "NA" alone counts as empty.
NOTES = st.lists(st.text("ab1 ,;|\t\"'\n=#{é–", max_size=12).map("x{}y".format), min_size=1, max_size=5)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])


def notes_in(data, name):
    return [(str(row.id), row.text) for row in read_notes(data, name, SCOUTING, ReadOptions()).rows]


def numbered(notes):
    return [(str(number), note) for number, note in enumerate(notes, 7)]


@given(NOTES, ENCODINGS, st.sampled_from(["\n", "\r\n", "\r"]))
def test_text_is_read_as_it_was_written(notes, encoding, line_end):
    text = "\n".join(notes)
    assert decode_text(text.replace("\n", line_end).encode(encoding), "a file") == text


@given(NOTES, ENCODINGS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.booleans())
def test_any_csv_that_a_program_writes_gives_its_notes_back(notes, encoding, separator, quoting, note_first):
    rows, file = [("id", "note"), *numbered(notes)], io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows(row[::-1] if note_first else row for row in rows)
    assert notes_in(file.getvalue().encode(encoding), "notes.csv") == numbered(notes)


@given(NOTES, ENCODINGS, st.booleans(), st.booleans())
def test_any_json_gives_its_notes_back(notes, encoding, as_list, escaped):
    lines = [json.dumps({"id": key, "note": note}, ensure_ascii=escaped) for key, note in numbered(notes)]
    text = f"[{','.join(lines)}]" if as_list else "\n".join(lines)
    assert notes_in(text.encode(encoding), "notes") == numbered(notes)


@settings(max_examples=15)
@given(NOTES)
def test_any_workbook_gives_its_notes_back(notes):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("id", "note"), *numbered(notes)]:
        book.active.append(row)
    book.save(file)
    assert notes_in(file.getvalue(), "notes.xlsx") == numbered(notes)
