"""What goes into a bundle. Its program is left out here, and is tried in test_install.py."""

import json
import shutil
import subprocess

import pytest

from edgespec.drafters.memory.store import MemoryStore
from edgespec.models.trained_heads import TrainedHeads
from edgespec.reports.template_file import template_path
from edgespec.shipping.checksums import files_in
from edgespec.store import ModelStore

from support.commands import call
from support.tiny_eagle import write_eagle
from support.tiny_models import base_tokens


@pytest.fixture(autouse=True)
def runtimes(monkeypatch):
    asked = []

    def write_runtime(archive, platform, parts, progress):
        asked.append((platform.name, parts))
        archive.touch()

    monkeypatch.setattr("edgespec.shipping.bundle.write_runtime", write_runtime)
    return asked


def made(folder, *arguments):
    result = call("bundle", folder, *arguments)
    assert result.status == 0, result.err
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
    return json.loads((folder / "bundle.json").read_text())


def test_it_holds_what_was_asked_for_and_nothing_else_of_the_home(tmp_path, home, tiny, fair_drafter, runtimes):
    for model, name in ((tiny(), "site"), (fair_drafter, "small"), (tiny(seed=4), "unrelated")):
        ModelStore(home).pull(str(shutil.copy(model, tmp_path / f"{name}.gguf")))
    MemoryStore(home).teach([("june.txt", "Mealybug on three vines.")])
    MemoryStore(home).remember("A private reply.")
    for name in ("reports/saved.sqlite", "cache/prefixes/a", "training/v1/a/text"):
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text("private")
    mine = shutil.copy(template_path("incident"), tmp_path / "near miss.toml")

    options = "-m", "site", "--draft", "small", "--template", mine, "--template", "pest-scouting"
    manifest = made(folder := tmp_path / "stick", *options, "--platform", "linux-aarch64")
    assert (manifest["version"], manifest["model"], manifest["draft"]) == (1, "site:q4_0", "small:q8_0")
    assert files_in(folder) == [
        *("SHA256SUMS", "bundle.json", "home/memory/texts.sqlite"),
        *(f"home/models/v1/{name}.{suffix}" for name in ("site@q4_0", "small@q8_0") for suffix in ("gguf", "json")),
        *("install", "runtime.tar.gz", "templates/near miss.toml", "templates/pest-scouting.toml"),
    ]
    assert MemoryStore(folder / "home").taught() == [("june.txt", "Mealybug on three vines.")]
    assert not any(b"private" in (folder / name).read_bytes() for name in files_in(folder))
    assert runtimes == [("linux-aarch64", ["server"])]

    made(folder, "-m", "site", "--no-memory")
    assert [name for name in files_in(folder) if "/" in name] == [
        "home/models/v1/site@q4_0.gguf",
        "home/models/v1/site@q4_0.json",
    ]


def test_of_the_heads_folder_only_the_models_own_head_goes(tmp_path, home, tiny):
    head, other = (TrainedHeads(home).path_for(model) for model in (tiny(), tiny(seed=4)))
    (head.parent / "run/checkpoints").mkdir(parents=True)
    (head.parent / "run/checkpoints/last.pt").write_text("conversations")
    (home / "heads/notes.txt").write_text("conversations")
    for path in (head, other):
        write_eagle(path, tokens=len(base_tokens()))
    assert made(tmp_path / "stick", "-m", tiny())["draft"] == "auto"
    assert files_in(tmp_path / "stick/home/heads") == [f"v1/{head.name}"]


def test_a_head_from_elsewhere_goes_as_a_model(tmp_path, tiny):
    write_eagle(tmp_path / "published.gguf", tokens=len(base_tokens()))
    draft = made(tmp_path / "stick", "-m", tiny(), "--draft", tmp_path / "published.gguf")["draft"]
    assert ModelStore(tmp_path / "stick/home").resolve(draft).read_bytes() == (tmp_path / "published.gguf").read_bytes()


def test_an_onnx_model_brings_its_back_end(tmp_path, tiny_onnx, runtimes):
    made(tmp_path / "stick", "-m", tiny_onnx())
    assert runtimes[0][1] == ["server", "onnx"]


def test_bad_input_is_refused_and_leaves_no_folder(tmp_path, home, tiny):
    (tmp_path / "bad.toml").write_text("title = ")
    (tmp_path / "Incident.toml").write_bytes(template_path("incident").read_bytes())
    for arguments, cause in [
        (("-m", "no-such-model"), "unknown model"),
        (("-m", tiny(), "--draft", "no-such-model"), "unknown model"),
        (("-m", tiny(), "--template", tmp_path / "bad.toml"), "bad.toml is not valid TOML"),
        (("-m", tiny(), "--template", "incident", "--template", tmp_path / "Incident.toml"), "have one name"),
        (("--platform", "linux-riscv"), "linux-aarch64"),
    ]:
        result = call("bundle", tmp_path / "stick", *arguments)
        assert (result.status, cause in result.err) == (2, True), result.err
        assert not (tmp_path / "stick").exists()


def test_a_model_that_rots_on_its_way_is_not_shipped(tmp_path, home, tiny, monkeypatch):
    def copy_badly(original, copy):
        copy.write_bytes(original.read_bytes()[:-4] + b"rot!" if copy.suffix == ".gguf" else original.read_bytes())

    name = ModelStore(home).pull(str(tiny())).name
    monkeypatch.setattr(shutil, "copyfile", copy_badly)
    result = call("bundle", tmp_path / "stick", "-m", name)
    assert (result.status, f"the copy of {name} is damaged" in result.err) == (1, True)
    assert not (tmp_path / "stick").exists()
