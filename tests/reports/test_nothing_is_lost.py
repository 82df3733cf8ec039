"""Random sequences of exports, reruns, edits, merges and kills, against a plain account of what must be there.

EDGESPEC_TEST_ALL_FAULTS=1 runs ten times as many.
"""

import itertools
import os
import random
from pathlib import Path

import pytest
from office import HEADER, edit_csv, edit_line, edit_sheet, read_csv, read_lines

from edgespec.reports.stored import store
from edgespec.reports.stored.journal import Journal

SEEDS = 40 if os.environ.get("EDGESPEC_TEST_ALL_FAULTS") else 4
STEPS, HOMES = 20, ("north", "south")


class Killed(BaseException):
    pass


class Season:
    def __init__(self, office, monkeypatch, seed):
        self.office, self.monkeypatch, self.dice = office, monkeypatch, random.Random(seed)
        self.rows = {}  # each as it now is, by id
        self.notes = set()  # every version of every note
        self.numbers = itertools.count(100)  # so each edit has a value of its own
        # For each place, the ids that it must hold, each with the values that people have given it there.
        self.held = {place: {} for place in ("out", *HOMES)}

    def killed(self, run):
        """Before or after some write, or not at all. It is then run again, as a user would."""
        left = self.dice.choice([self.dice.randrange(30), -1])

        def step():
            nonlocal left
            if (left := left - 1) == -1:
                raise Killed

        def dying(write):
            def call(*arguments, **options):
                step()
                result = write(*arguments, **options)
                step()
                return result

            return call

        with self.monkeypatch.context() as patch:
            for owner, name in ((Path, "replace"), (Journal, "_append"), (store._Reports, "merge")):
                patch.setattr(owner, name, dying(getattr(owner, name)))
            try:
                return run()
            except Killed:
                pass
        self.check(complete=False)
        return run()

    def batch(self):
        dice, rows = self.dice, [self.rows[key] for key in self.dice.sample(sorted(self.rows), min(len(self.rows), 3))]
        if len(rows) > 1 and dice.random() < 0.5:
            rows[0] = (*rows[0][:3], self.note(), rows[0][4])
        rows += [
            (f"r{next(self.numbers)}", "2026-06-01", "7", self.note(), "WO") for _ in range(dice.randint(not rows, 2))
        ]
        dice.shuffle(rows)
        form = dice.choice(["md", "md", "csv", "xlsx"])
        self.killed(lambda: self.office.batch(rows, "--format", form, header=HEADER))
        self.rows |= {row[0]: row for row in rows}
        self.notes |= {row[3] for row in rows}
        self.held["out"] = {key: self.held["out"].get(key, set()) for key in self.rows}
        assert {line["id"]: line["note"] for line in read_lines()} == {key: row[3] for key, row in self.rows.items()}
        pages = "".join(path.read_text() for path in Path("out").glob("*.*") if path.suffix in (".md", ".jsonl"))
        assert all(note in pages for note in self.notes)

    def note(self):
        return self.dice.choice(["mealybug on 3 vines", f"mealybug on 2 vines, tag {next(self.numbers)}"])

    def edit(self, path, held):
        key, value = self.dice.choice(sorted(held)), next(self.numbers)
        if path.suffix == ".csv":
            edit_csv(path, key, {self.dice.choice(["mealybug count", "vines_checked"]): str(value)})
        elif path.suffix == ".xlsx":
            edit_sheet(path, "Findings", {"id": key}, {"count": value})
        else:
            edit_line(path, key, lambda line: line["record"].update(vines_checked=value))
        held[key] = held[key] | {value}

    def edit_folder(self):
        if self.rows:
            for path in self.dice.sample(sorted(Path("out").glob("records.*")), self.dice.randint(1, 2)):
                self.edit(path, self.held["out"])
            if self.dice.random() < 0.5:
                self.merge("out")
            self.batch()

    def edit_export(self):
        if held := dict(self.held[home := self.dice.choice(HOMES)]):
            path = Path(f"export{next(self.numbers)}.{self.dice.choice(['csv', 'xlsx', 'jsonl'])}")
            self.office.run("records", "export", "--out", path, home=home)
            self.edit(path, held)
            for _ in range(2):
                self.merge(path, held)

    def merge(self, source=None, held=None):
        source, home = source or self.dice.choice(sorted(self.held)), self.dice.choice(HOMES)
        if held := held or self.held[source]:
            self.killed(lambda: self.office.run("records", "merge", source, home=home))
            self.held[home] |= {key: values | self.held[home].get(key, set()) for key, values in held.items()}

    def check(self, complete=True):
        for place, held in self.held.items():
            lines = self.office.listed("--from", place) if held else []
            found = {line["id"]: [one["value"] for one in line.get("corrections", ())] for line in lines}
            assert len(found) == len(lines)
            assert all(len(values) == len(set(values)) for values in found.values())
            assert all(values <= set(found[key]) for key, values in held.items())
            assert not complete or {key: set(values) for key, values in found.items()} == held
            for line in lines:
                shown = {line["record"]["vines_checked"], line["record"]["findings"][0]["count"]}
                assert not found[line["id"]] or shown & set(found[line["id"]])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_report_or_correction_is_lost_or_doubled(office, monkeypatch, seed):
    season = Season(office, monkeypatch, seed)
    for _ in range(STEPS):
        season.dice.choice([season.batch, season.edit_folder, season.edit_export, season.merge])()
        season.check()
    assert len(read_csv("out/records.csv")) == len(season.rows)
    assert any(values for held in season.held.values() for values in held.values())
