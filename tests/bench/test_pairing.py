"""`edgespec pair`, and what `--draft auto` makes of its results."""

import json
import os
import shutil
import statistics
from pathlib import Path

import pytest

from edgespec.models import pairings, resolve
from edgespec.models.config import LoadConfig
from edgespec.store import ModelStore

from support.commands import call
from support.tiny_families import PAIRS
from support.tiny_models import write_tiny_gguf

PROMPTS = ("--prompt", "Count the moths.", "--prompt", "Name a pest.")


@pytest.fixture
def files(tmp_path, tiny, fair_drafter, clock):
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
    return lambda model, **options: (drafter := load(model, **options).core.drafter) and drafter.source


def test_candidates_are_ranked_and_auto_takes_the_best(files, home, auto_drafter, tiny, clock):
    assert auto_drafter(files["verifier"]) is None
    dear = shutil.copy(tiny(), files["good"].with_name("dear.gguf"))
    clock.step_seconds["dear.gguf"] = 0.1
    result = pair(files["verifier"], files["useless"], dear, files["good"])
    found = dict(zip(names(result), result["candidates"], strict=True))
    assert (names(result)[0], result["best"]) == ("good", str(files["good"]))
    assert found["dear"]["agreement"] == 1 > found["good"]["agreement"] > 0.3 > found["useless"]["agreement"]
    assert found["good"]["speedup"] > 1.3 * max(found[name]["speedup"] for name in ("dear", "useless", "memory"))
    assert auto_drafter(files["verifier"]) == files["good"]
    assert auto_drafter(files["verifier"], draft="memory") is auto_drafter(files["verifier"], kernels="stock") is None
    assert not any(b"moths" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_the_speedup_is_what_decoding_gives(files, load):
    measured = pair(files["verifier"], files["good"])["candidates"][0]["speedup"]
    engines = load(files["verifier"], draft="none"), load(files["verifier"], power="performance")
    seconds = (
        [one.generate(prompt, max_tokens=128).stats.decode_seconds for one in engines] for prompt in PROMPTS[1::2]
    )
    assert measured == pytest.approx(statistics.median(plain / drafted for plain, drafted in seconds), rel=0.05)


def test_trying_a_poor_drafter_does_not_displace_a_good_one(files, auto_drafter):
    result = pair(files["verifier"], files["useless"])
    assert (result["best"], auto_drafter(files["verifier"])) == ("memory", None)
    pair(files["verifier"], files["good"])
    assert names(pair(files["verifier"], files["useless"]))[0] == "good"


def test_results_follow_content_and_files_are_read_once(files, auto_drafter, monkeypatch):
    pair(files["verifier"], files["good"])
    os.utime(files["good"])
    renamed = files["verifier"].rename(files["verifier"].with_name("renamed.gguf"))
    assert auto_drafter(renamed) == files["good"]
    monkeypatch.setattr(pairings.hashlib, "file_digest", lambda *_: pytest.fail("read again"))
    assert auto_drafter(renamed) == files["good"]


@pytest.mark.parametrize("changed", ["verifier", "good"])
def test_a_result_does_not_outlive_the_file_that_it_was_measured_on(files, auto_drafter, tiny, changed):
    """The new file has the old one's size and time."""
    pair(files["verifier"], files["good"])
    before = files[changed].stat()
    files[changed].write_bytes(tiny(seed=9, weights="Q4_0" if changed == "verifier" else "Q8_0").read_bytes())
    os.utime(files[changed], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files[changed].stat().st_size == before.st_size
    assert auto_drafter(files["verifier"]) is None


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


def test_smaller_installed_models_are_the_candidates_and_the_home_can_move(home, tmp_path, clock, auto_drafter):
    for name, options in {"big": {"weights": "F16"}, "coarse": {}, "larger": {"weights": "F32"}}.items():
        ModelStore(home).pull(str(write_tiny_gguf(tmp_path / f"{name}.gguf", **options)))
    assert names(pair("big")) == ["coarse:q4_0", "memory"]
    moved = home.rename(tmp_path / "moved")
    assert auto_drafter("big", home=moved) == ModelStore(moved).resolve("coarse")


def test_the_catalogues_drafter_stands_until_it_is_beaten(files, auto_drafter, monkeypatch):
    monkeypatch.setattr(resolve, "default_drafter", lambda _: str(files["useless"]))
    assert auto_drafter(files["verifier"]) == files["useless"]
    assert sorted(names(pair(files["verifier"]))) == ["memory", "useless"]
    assert auto_drafter(files["verifier"]) is None


@pytest.mark.parametrize("kind", ["assistant", "inner"])
def test_heads_are_candidates_and_auto_uses_them(kind, home, tmp_path, load, auto_drafter, clock):
    verifier, assistant = PAIRS[kind](tmp_path, "Q4_0")
    source = assistant or "mtp"
    assert auto_drafter(verifier) == (None if assistant else "mtp")
    result = pair(verifier, *filter(None, [assistant]))
    heads = next(one for one in result["candidates"] if one["name"] == str(source))
    assert (heads["kind"], len(result["candidates"])) == ("heads", 2)
    assert 0 < heads["acceptance"] < 1

    stored = pairings.Pairings(LoadConfig())
    stored.save(verifier, [pairings.Ranked("memory", 2.0), pairings.Ranked(source, 1.0)])
    assert auto_drafter(verifier) is None
    stored.save(verifier, [pairings.Ranked(source, 2.0), pairings.Ranked("memory", 1.0)])
    engine = load(verifier, k=3)
    engine.suspend()
    engine.resume()
    assert engine.core.drafter.source == source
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
