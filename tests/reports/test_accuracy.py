"""The scoring tool, and a small sample of the held-out notes on the default model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from edgespec.store import DEFAULT_MODEL

TOOLS = Path(__file__).parents[2] / "tools/eval"


def scores(*arguments):
    done = subprocess.run(
        [sys.executable, TOOLS / "reports.py", *arguments], capture_output=True, text=True, check=True
    )
    return {line[:22].strip(): line[22:] for line in done.stdout.splitlines()}


def test_wrong_values_and_their_flags_are_counted(tmp_path):
    labelled, saved = tmp_path / "notes.csv", tmp_path / "saved.jsonl"
    labelled.write_text("id,narrative,label_body_part\na,,KNEE/PATELLA\nb,,FINGER(S)/THUMB\nc,,ANKLE\n")
    lines = [
        {"id": "a", "record": {"body_part": "left knee"}, "flags": []},
        {"id": "b", "record": {"body_part": "hand"}, "flags": [{"field": "body_part"}]},
        {"id": "c", "error": "refused"},
    ]
    saved.write_text("\n".join(map(json.dumps, lines)))
    found = scores(labelled, "--template", "incident", "--saved", saved)
    shares = [found[name].split(" (")[0] for name in ("notes refused", "body_part right", "wrong values flagged")]
    assert shares == ["1 of 3", "1 of 3", "1 of 2"]


@pytest.mark.real_models
def test_held_out_notes_on_the_default_model(real_model):
    found = scores(
        TOOLS / "data/scouting-held-out.jsonl", "--rows", ":4", "-m", real_model(DEFAULT_MODEL), "--threads", "1"
    )
    right, _, fields = found["fields right"].split()[:3]
    assert int(right) >= int(fields) - 1
    assert float(found["findings F1"]) >= 0.85
    assert found["notes refused"].startswith("0 of 4")
