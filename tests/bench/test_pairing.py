"""`edgespec pair`, and what `--draft auto` makes of its results."""

import json
import os
import shutil
import statistics
from pathlib import Path

import pytest
from edgespec.pairing import auto, ranking, records

from edgespec.decoding.costs import CostCurve
from edgespec.models.loader import Opener, source_of
from edgespec.store import ModelStore

from support.commands import call
from support.tiny_families import PAIRS
from support.tiny_models import write_tiny_gguf

PROMPTS = ("--prompt", "Count the moths.", "--prompt", "Name a pest.")
# Long enough that the real time of a round, on a busy machine, is nothing beside it.
PASSES = CostCurve([10 + 0.2 * width for width in range(32)])


@pytest.fixture
def step_seconds(monkeypatch):
    """By the drafter's file name. A tiny model's real costs are all overhead and noise."""
    seconds = {}

    def time_steps(drafter, *_):
        step = seconds.get(drafter.path.name, 0.2)
        return CostCurve([step * (1 + width / 20) for width in range(32)])

    monkeypatch.setattr(ranking, "time_steps", time_steps)
    monkeypatch.setattr(ranking, "time_passes", lambda *_: CostCurve(PASSES.seconds()))
    monkeypatch.setattr(auto, "_BRIEF_SECONDS", 0.3)
    return seconds


@pytest.fixture
def files(tmp_path, tiny, fair_drafter, step_seconds):
    originals = {"verifier": tiny(), "good": fair_drafter, "useless": tiny(seed=9)}
    return {name: Path(shutil.copy(path, tmp_path / f"{name}.gguf")) for name, path in originals.items()}


def pair(*arguments):
    result = call("pair", *arguments, *PROMPTS, "--threads=1", "--offline", "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def names(result):
    return [Path(one["name"]).stem for one in result["candidates"]]


@pytest.fixture
def auto_drafter(load):
    return lambda model, **options: (drafter := load(model, **options)._drafter) and drafter.backend.path


def test_candidates_are_ranked_and_auto_takes_the_best(files, home, auto_drafter, tiny, step_seconds):
    assert auto_drafter(files["verifier"]) is None
    dear = shutil.copy(tiny(), files["good"].with_name("dear.gguf"))
    step_seconds["dear.gguf"] = 20
    result = pair(files["verifier"], files["useless"], dear, files["good"])
    found = dict(zip(names(result), result["candidates"], strict=True))
    assert (names(result)[0], result["best"]) == ("good", str(files["good"]))
    assert found["dear"]["agreement"] == 1 > found["good"]["agreement"] > 0.3 > found["useless"]["agreement"]
    assert found["good"]["speedup"] > 1.3 * max(found[name]["speedup"] for name in ("dear", "useless", "memory"))
    assert auto_drafter(files["verifier"]) == files["good"]
    assert auto_drafter(files["verifier"], draft="memory") is auto_drafter(files["verifier"], kernels="stock") is None
    assert not any(b"moths" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_the_prediction_is_what_decoding_gives_at_those_costs(files, load, monkeypatch):
    predicted = pair(files["verifier"], files["good"])["candidates"][0]["speedup"]
    monkeypatch.setattr(CostCurve, "observe", lambda *_: None)
    steps = ranking.time_steps(load(files["good"], draft="none").core.verifier)
    monkeypatch.setattr(
        "edgespec.models.model.Model.cost", lambda model: steps if "good" in model.backend.identity else PASSES
    )
    engine, charged = load(files["verifier"], power="performance"), []
    engine._scheduler.observe_step = lambda width, _: charged.append(steps(width))
    speedups = []
    for prompt in PROMPTS[1::2]:
        reply = engine.generate(prompt, max_tokens=128)
        plain = (len(reply.tokens) - 1) * PASSES(1)
        speedups.append(plain / (sum(charged) + sum(PASSES(one.k + 1) for one in reply.trace)))
        charged.clear()
    assert predicted == pytest.approx(statistics.median(speedups), rel=0.12)


def test_trying_a_poor_drafter_does_not_displace_a_good_one(files, auto_drafter):
    result = pair(files["verifier"], files["useless"])
    assert (result["best"], auto_drafter(files["verifier"])) == ("memory", None)
    pair(files["verifier"], files["good"])
    assert names(pair(files["verifier"], files["useless"]))[0] == "good"


def test_results_follow_content_and_files_are_read_once(files, auto_drafter, monkeypatch, caplog):
    pair(files["verifier"], files["good"])
    os.utime(files["good"])
    renamed = files["verifier"].rename(files["verifier"].with_name("renamed.gguf"))
    assert auto_drafter(renamed) == files["good"]
    monkeypatch.setattr(records.hashlib, "file_digest", lambda *_: pytest.fail("read again"))
    assert auto_drafter(renamed) == files["good"]
    assert "paired again" not in caplog.text


@pytest.mark.parametrize("changed", ["verifier", "useless"])
def test_a_changed_file_is_paired_again_once(files, home, auto_drafter, caplog, tiny, changed):
    """The new file has the old one's size and time, and makes the useless drafter the verifier's twin."""
    pair(files["verifier"], files["good"], files["useless"])
    before = files[changed].stat()
    files[changed].write_bytes(tiny(seed=9).read_bytes() if changed == "verifier" else tiny().read_bytes())
    os.utime(files[changed], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files[changed].stat().st_size == before.st_size
    files["good"].unlink()
    assert auto_drafter(files["verifier"]) == auto_drafter(files["verifier"]) == files["useless"]
    assert caplog.text.count("paired again") == len(list(home.glob("pairings/v1/*"))) == 1


def test_a_removed_drafter_and_a_damaged_record_are_passed_over(files, home, auto_drafter):
    pair(files["verifier"], files["good"])
    (record,) = home.glob("pairings/v1/*.json")
    intact = record.read_bytes()
    for damaged in (intact[:50], intact.replace(b'"speedup": ', b'"speedup": 1'), b'{"ranking": [3]}'):
        record.write_bytes(damaged)
        assert auto_drafter(files["verifier"]) is None
    record.write_bytes(intact)
    assert auto_drafter(files["verifier"]) == files["good"]
    files["good"].unlink()
    assert auto_drafter(files["verifier"]) is None


def test_smaller_installed_models_are_the_candidates_and_the_home_can_move(home, tmp_path, step_seconds, auto_drafter):
    for name, options in {"big": {"weights": "F16"}, "coarse": {}, "larger": {"weights": "F32"}}.items():
        ModelStore(home).pull(str(write_tiny_gguf(tmp_path / f"{name}.gguf", **options)))
    assert names(pair("big")) == ["coarse:q4_0", "memory"]
    moved = home.rename(tmp_path / "moved")
    assert auto_drafter("big", home=moved) == ModelStore(moved).resolve("coarse")


def test_the_catalogues_drafter_stands_until_it_is_beaten(files, auto_drafter, monkeypatch):
    monkeypatch.setattr(auto, "default_drafter", lambda _: str(files["useless"]))
    assert auto_drafter(files["verifier"]) == files["useless"]
    assert sorted(names(pair(files["verifier"]))) == ["memory", "useless"]
    assert auto_drafter(files["verifier"]) is None


@pytest.mark.parametrize("kind", ["assistant", "inner"])
def test_heads_are_candidates_and_auto_uses_them(kind, home, tmp_path, load, step_seconds):
    verifier, assistant = PAIRS[kind](tmp_path, "Q4_0")
    source = assistant or "mtp"
    assert source_of(load(verifier)._drafter) == ("memory" if assistant else "mtp")
    result = pair(verifier, *filter(None, [assistant]))
    heads = next(one for one in result["candidates"] if one["name"] == str(source))
    assert (heads["kind"], len(result["candidates"])) == ("heads", 2)
    assert 0 < heads["acceptance"] < 1

    # Beside a tiny verifier, real steps are too dear for the verdict to be foreseen.
    stored = records.Pairings(home, Opener(home=home).setting)
    stored.save(verifier, [records.Ranked("memory", 2.0), records.Ranked(source, 1.0)])
    assert load(verifier)._drafter is None
    stored.save(verifier, [records.Ranked(source, 2.0), records.Ranked("memory", 1.0)])
    engine = load(verifier, k=3)
    engine.suspend()
    engine.resume()
    assert source_of(engine._drafter) == source
    assert engine.generate("hi", max_tokens=20).tokens == load(verifier, k=0).generate("hi", max_tokens=20).tokens


def test_an_assistant_of_another_model_is_left_out(tiny, tmp_path):
    result = pair(tiny(), PAIRS["assistant"](tmp_path, "Q4_0")[1], "mtp")
    assert (names(result), len(result["skipped"])) == (["memory"], 2)


def test_the_table_with_real_timing_a_bridged_drafter_and_one_that_cannot_load(tiny, tmp_path):
    broken = tmp_path / "broken.gguf"
    broken.write_bytes(tiny().read_bytes().replace(b"llama", b"llamo"))
    verifier, other = tiny(extra_tokens=("one",), chat_template=None), tiny(extra_tokens=("two",), context=64)
    result = call("pair", verifier, other, broken, "--seconds=0", "--threads=1")
    assert result.status == 0
    assert all(text in result.out for text in ("bridged, 100% shared", "field  general", "broken.gguf was left out"))


@pytest.mark.parametrize(
    "arguments",
    [["missing.gguf"], ["none"], ["--seconds=-1"], ["--seconds=nan"], ["--prompt= "], ["--suite=x"], ["--context=16"]],
)
def test_bad_input(tiny, arguments):
    result = call("pair", tiny(), *arguments, "--threads=1", "--offline")
    assert (result.status, result.out) == (2, "")
