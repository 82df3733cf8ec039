"""Files that earlier releases wrote still open. Never edit a sample: a new format gets a new folder beside it.

All the samples' content is invented. The saved reports' sample is with the server's tests.
"""

import json
import shutil
import struct
from pathlib import Path

import pytest

from edgespec.drafters.memory.drafter import MemoryDrafter
from edgespec.drafters.memory.store import MemoryStore
from edgespec.drafters.memory.stored_index import load_past_texts
from edgespec.models.config import LoadConfig
from edgespec.models.pairings import Pairings, Ranked
from edgespec.power.trace import TracedRound, trace_text
from edgespec.store import ModelStore

from support.commands import call

# What the sample's records vouch for: a GGUF file with no keys, and one tensor of eight zeros.
MODEL = b"GGUF" + struct.pack("<IQQQsIQIQ", 3, 1, 0, 1, b"w", 1, 8, 0, 0) + bytes(7 + 32)


@pytest.fixture
def sample(tmp_path, home):
    shutil.copytree(Path(__file__).with_name("stored_formats") / "1", tmp_path, dirs_exist_ok=True)
    (home / "models/v1/farm+sample@f32.gguf").write_bytes(MODEL)
    return tmp_path


def test_a_models_record(sample, home, caplog):
    (model,) = ModelStore(home).installed()
    assert (model.name, model.source, model.revision) == ("Farm/Sample:f32", "Farm/Sample", "c0ffee")
    assert ModelStore(home).resolve("farm/sample", offline=True) == model.path
    assert not caplog.text


def test_a_pairing(sample, home):
    pairings = Pairings(LoadConfig(home=home))
    pairings._setting = "a setting"  # which otherwise names this CPU
    assert pairings.find(home / "models/v1/farm+sample@f32.gguf") == [Ranked("mtp", 1.8), Ranked("memory", 1.1)]


def test_draft_memory(sample, home):
    store = MemoryStore(home)
    assert [(entry.kind, entry.name) for entry in store.entries()] == [("taught", "june.txt"), ("reply", "")]
    assert store.texts(0, 9) == ["Aphids in the café row.", "No mites."]
    assert store.teach([("again.txt", "Aphids in the café row."), ("july.txt", "Thrips.")]) == 1


def test_a_cache_file_and_the_index_in_it(sample, home):
    past = load_past_texts(MemoryStore(home), "bytes", lambda text: pytest.fail("the index was made again"))
    assert MemoryDrafter([], past).look_up(list(b"No mit"))[0].token == ord("e")


def test_a_template_and_a_finished_batchs_journal(sample):
    files = "--input", sample / "notes.csv", "--template", sample / "visit.toml", "--out", sample / "out"
    result = call("report", *files, "-m", "smollm2-135m", "--offline", "--json")  # which is not installed, nor needed
    assert (result.status, "damaged" in result.err) == (0, False), result.err
    (line,) = map(json.loads, result.out.splitlines())
    assert (line["id"], line["record"]["block"], line["flags"]) == ("a", "7", [{"field": "block", "reason": "unsure"}])
    assert "Aphids?" in (sample / "out/a.md").read_text()


def test_a_trace(sample):
    text = (sample / "trace.jsonl").read_text()
    assert trace_text([TracedRound(**json.loads(text.splitlines()[1]))]) == text
