"""A folder in which someone runs batches, edits exports and merges them, with a stand-in for the model."""

import contextlib
import csv
import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pytest

import edgespec
from edgespec.reports import writer

from support import echoing_writer
from support.commands import call

HEADER = "id", "date", "block", "note", "work order"
# Invented, like every note in these tests.
MONDAY = [
    ("a1", "2026-06-01", "7", "20 vines checked, mealybug on 3 vines, no thrips", "WO-1"),
    (
        "a2",
        "2026-06-01",
        "Côte 9",
        "10 vines checked, leafhopper at 4 per leaf, weevil on 2 vines, sprayed soap",
        "WO-2",
    ),
]
TUESDAY = [("b1", "2026-06-02", "7", "all clear?", "WO-3")]


class Office:
    def __init__(self, monkeypatch):
        self.read = []  # the notes that the last command gave to the model
        self._monkeypatch = monkeypatch

        def write(engine, note, *rest, **options):
            self.read.append(note)
            return echoing_writer.write_report(engine, note, *rest, **options)

        monkeypatch.setattr(writer, "write_report", write)
        monkeypatch.setattr(edgespec, "load", functools.wraps(edgespec.load)(lambda **_: contextlib.nullcontext()))

    def run(self, *arguments, status=0, home=None, **options):
        self.read = []
        with self._monkeypatch.context() as patch:
            if home:
                patch.setenv("EDGESPEC_HOME", str(Path(home).absolute()))
            result = call(*arguments, **options)
        assert result.status == status, result.err
        return result

    def batch(self, rows, *more, out="out", header=HEADER, **options):
        write_csv("export.csv", [header, *rows])
        return self.run("report", "--input", "export.csv", "--out", out, *more, **options)

    def listed(self, *arguments, **options):
        return [
            json.loads(line) for line in self.run("records", "list", "--json", *arguments, **options).out.splitlines()
        ]

    def one(self, key, *arguments, **options):
        (line,) = (line for line in self.listed(*arguments, **options) if line["id"] == key)
        return line


def write_csv(path, rows, encoding="utf-8", **dialect):
    with Path(path).open("w", newline="", encoding=encoding, errors="replace") as file:
        csv.writer(file, **dialect).writerows(rows)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def read_lines(path="out/records.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def edit_csv(path, key, changes):
    rows = [row | changes if row["id"] == key else row for row in read_csv(path)]
    write_csv(path, [list(rows[0]), *(row.values() for row in rows)])


def edit_line(path, key, change):
    lines = read_lines(path)
    change(next(line for line in lines if line["id"] == key))
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))


def edit_sheet(path, title, where, changes):
    """In the first row that has the cells of `where`."""
    book = openpyxl.load_workbook(path)
    headers = [cell.value for cell in book[title][1]]
    rows = (dict(zip(headers, row, strict=True)) for row in book[title].iter_rows(min_row=2))
    row = next(row for row in rows if all(row[name].value == value for name, value in where.items()))
    for name, value in changes.items():
        row[name].value = value
    book.save(path)


def counts(line):
    return {one["name"]: one["count"] for one in line["record"]["findings"]}


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def libreoffice(path, form, folder):
    """Open it, and save it in `folder`."""
    profile = f"-env:UserInstallation={Path('profile').absolute().as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", form, "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True)
    return Path(folder, Path(path).with_suffix(f".{form}").name)
