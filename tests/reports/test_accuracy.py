"""The scoring tool, and a small sample of the held-out notes on the default model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from edgespec.store import DEFAULT_MODEL

from support.commands import call

TOOLS = Path(__file__).parents[2] / "tools/eval"


def scores(labelled, reports):
    command = [sys.executable, TOOLS / "reports.py", labelled]
    out = subprocess.run(command, input=reports, capture_output=True, text=True, check=True).stdout
    return {line[:22].strip(): line[22:] for line in out.splitlines()}


def test_a_wrong_value_and_a_stray_number_are_counted(tmp_path):
    labelled, note = tmp_path / "notes.jsonl", "block 7, 20 vines"
    labelled.write_text(json.dumps({"id": 1, "note": note, "record": {"block": "seven", "vines_checked": 20}}))
    report = {"id": 1, "record": {"block": "7", "vines_checked": 250}, "evidence": {}, "prose": {}}
    found = scores(labelled, json.dumps(report))
    assert (found["fields right"], found["stray numbers"]) == ("1 of 2 (50.0%)", "1")


@pytest.mark.real_models
def test_held_out_notes_on_the_default_model(real_model, tmp_path):
    sample = tmp_path / "sample.jsonl"
    sample.write_text("\n".join((TOOLS / "data/scouting-held-out.jsonl").read_text("utf-8").splitlines()[:4]), "utf-8")
    model = real_model(DEFAULT_MODEL)
    found = scores(sample, call("report", "--input", sample, "--json", "-m", model, "--threads", 1).out)
    assert int(found["fields right"].split()[0]) >= 15
    assert float(found["findings F1"]) >= 0.85
    assert found["stray numbers"] == "0"
