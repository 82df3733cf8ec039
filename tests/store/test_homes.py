"""Homes that are copied, shared between users, and kept up to date."""

import contextlib
import ctypes
import json
import os
import shutil
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest

from edgespec import InputError
from edgespec.store import ModelStore, installed
from edgespec.store.catalogue import catalogue

from support.commands import call
from support.mock_hub import hub_fixture  # noqa: F401
from support.tiny_checkpoints import write_checkpoint

RUN = ("run", "--offline", "--threads", 1, "--max-tokens", 2, "Aphids?", "-m")


def placed(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


def names():
    return [one["name"] for one in json.loads(call("list", "--json").out)]


def spoil(path):
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-4] + b"rot!")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("copied", [True, False], ids=["in a copy", "in place"])
@pytest.mark.parametrize("by_path", [False, True], ids=["by name", "by path"])
@pytest.mark.parametrize("backend", ["llama", "onnx"])
def test_changed_bytes_are_found_though_the_time_was_kept(home, tmp_path, backend, by_path, copied):
    call("pull", write_checkpoint(tmp_path / "tiny"), "--backend", backend)
    name = ModelStore(home).resolve("tiny").name
    there = shutil.copytree(home, tmp_path / "there") if copied else home
    path = there / "models/v1" / name
    spoil(max(path.iterdir(), key=os.path.getsize) if path.is_dir() else path)
    for _ in range(2):
        with pytest.raises(InputError):
            ModelStore(there).resolve(str(path) if by_path else "tiny", offline=True)


def test_a_sound_model_is_read_once_on_each_machine(home, tmp_path, tiny, monkeypatch, caplog):
    call("pull", tiny())
    read, crc = [], installed._crc
    monkeypatch.setattr(installed, "_crc", lambda path: read.append(path.parents[2].name) or crc(path))
    for _ in range(2):
        ModelStore(home).resolve("tiny")
    there = shutil.copytree(home, tmp_path / "there")
    for _ in range(2):
        ModelStore(there).resolve("tiny")
    assert (read, caplog.text) == (["home", "there"], "")


def test_a_model_without_its_record_says_that_it_is_unverified(home, tiny):
    call("pull", tiny())
    (home / "models/v1/tiny@q4_0.json").unlink()
    result = call(*RUN, "tiny")
    assert (result.status, result.err.count("can't be verified")) == (0, 1)


@contextlib.contextmanager
def forbidden(path, mode=0):
    """Root too is held to the mode, by setting this thread's capabilities aside."""
    header, held = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    libc, before = ctypes.CDLL(None), path.stat().st_mode
    assert libc.capget(header, held) == 0
    path.chmod(mode)
    try:
        assert libc.capset(header, (ctypes.c_uint32 * 6)(0, *held[1:3], 0, *held[4:])) == 0
        yield
    finally:
        libc.capset(header, held)
        path.chmod(before)


OF_MODELS = [("list",), ("rm", "tiny"), ("pull", "tiny"), (*RUN, "tiny"), (*RUN, "smollm2-135m")]
OF_MEMORY = [("memory", "show"), ("memory", "rm", "june.txt")]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's capabilities")
@pytest.mark.parametrize(
    ("part", "mode", "commands"),
    [
        (".", 0, [*OF_MODELS, *OF_MEMORY, ("memory", "clear"), ("records", "list")]),
        ("models/v1", 0o400, OF_MODELS),
        ("models/v1/tiny@q4_0.gguf", 0, [("pull", "tiny"), (*RUN, "tiny")]),
        ("memory", 0, OF_MEMORY),
        ("memory/texts.sqlite", 0, OF_MEMORY),
        ("cache", 0, [("memory", "show"), ("memory", "clear")]),
    ],
)
def test_a_home_that_this_user_cannot_read_names_the_cause(home, tmp_path, tiny, part, mode, commands):
    (tmp_path / "june.txt").write_text("No mites.")
    assert call("pull", tiny()).status == call("memory", "add", tmp_path / "june.txt").status == 0
    unbroken = call(*RUN, tiny())
    with forbidden(home / part, mode):
        for command in commands:
            result = call(*command)
            assert result.status and not result.out and "Permission denied" in result.err, (command, result)
        assert (result := call(*RUN, tiny()))[:2] == unbroken[:2], result.err


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's capabilities")
def test_a_file_in_a_forbidden_folder_is_not_called_missing(tmp_path, tiny):
    file = placed(tiny(), tmp_path / "theirs/site.gguf")
    with forbidden(file.parent):
        assert "Permission denied" in call(*RUN, file).err


@pytest.mark.parametrize("weights", ["Q4_0", "Q8_0"])
def test_a_new_file_takes_an_old_ones_name_only_when_asked(home, tmp_path, tiny, weights):
    old, new = placed(tiny(), tmp_path / "may/site.gguf"), placed(tiny(seed=1, weights=weights), tmp_path / "site.gguf")
    call("pull", old)
    kept = call("pull", new)
    assert kept.out.startswith("site-2:") and "--replace" in kept.err
    assert ModelStore(home).resolve("site").read_bytes() == old.read_bytes()
    call("rm", "site-2")
    assert call("pull", new, "--replace").status == 0
    assert names() == [f"site:{weights.lower()}"]
    assert ModelStore(home).resolve("site").read_bytes() == new.read_bytes()
    assert "give the new file" in call("pull", "site", "--replace").err


def test_a_replacement_that_is_refused_leaves_the_old_model(home, tmp_path, tiny):
    call("pull", placed(tiny(), tmp_path / "may/site.gguf"))
    (tmp_path / "site.gguf").write_bytes(tiny(seed=1).read_bytes()[:-9])
    assert call("pull", tmp_path / "site.gguf", "--replace").is_refusal()
    assert ModelStore(home).resolve("site").read_bytes() == tiny().read_bytes()


def test_a_crash_at_any_rename_of_a_replacement_leaves_a_model_that_runs(home, tmp_path, tiny, monkeypatch):
    old, new = placed(tiny(), tmp_path / "may/site.gguf"), placed(tiny(seed=1), tmp_path / "site.gguf")
    rename, found = Path.replace, []

    def watched(path, target):
        found.append(ModelStore(home).resolve("site").read_bytes())
        return rename(path, target)

    call("pull", old)
    monkeypatch.setattr(Path, "replace", watched)
    assert call("pull", new, "--replace").status == 0
    assert set(found) == {old.read_bytes(), new.read_bytes()}


def test_a_hub_model_is_updated_only_when_asked_and_only_if_it_has_changed(home, hub, tiny, monkeypatch):
    hub.repositories["farm/site"] = {"site-Q8_0.gguf": tiny(weights="Q8_0").read_bytes()}
    assert call("pull", "farm/site").status == call("pull", "farm/site", "--replace").status == 0
    newer = tiny(weights="Q8_0", seed=1).read_bytes()
    hub.repositories["farm/site"] = {"site-Q8_0.gguf": newer, "site-Q4_0.gguf": tiny().read_bytes()}
    monkeypatch.setattr("support.mock_hub.COMMIT", "beef" * 10)
    assert (call("pull", "farm/site").status, len(hub.downloads)) == (0, 1)
    assert call("pull", "farm/site", "--replace").status == 0
    assert ModelStore(home).resolve("farm/site").read_bytes() == newer


@pytest.mark.parametrize(("backend", "quant"), [("llama", "q4_0"), ("onnx", "int4")])
def test_pull_fetches_the_drafter_that_an_installed_model_lacks(hub, tmp_path, backend, quant):
    pull, folder = ("pull", "smollm2-360m", "--backend", backend), write_checkpoint(tmp_path / "tiny")
    hub.publish_folder(catalogue()["smollm2-360m"].repository, folder)
    alone = call(*pull)
    assert alone.status == 0 and "smollm2-135m is not ready" in alone.err
    hub.publish_folder(catalogue()["smollm2-135m"].repository, folder)
    call(*pull, "--no-drafter")
    assert names() == [f"smollm2-360m:{quant}"]
    assert call(*pull).out == alone.out
    assert names() == [f"smollm2-135m:{quant}", f"smollm2-360m:{quant}"]
    assert "memory alone" not in call(*RUN, "smollm2-360m", "--backend", backend).err


def write_other_gguf(path, architecture, **keys):
    writer = gguf.GGUFWriter(path, architecture)
    for method, value in keys.items():
        getattr(writer, f"add_{method}")(value)
    writer.add_tensor("blk.0.attn_q.weight.lora_a", np.zeros((4, 32), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(
    ("architecture", "keys", "cause"),
    [
        ("llama", {"type": "adapter"}, "LoRA adapter"),
        ("clip", {}, "projector"),
        ("llama", {"type": "imatrix"}, "importance matrix"),
        ("controlvector", {}, "control vector"),
        ("bert", {"causal_attention": False}, "encoder"),
    ],
)
def test_a_gguf_file_that_is_no_language_model_is_never_ready(hub, tmp_path, architecture, keys, cause):
    file = write_other_gguf(tmp_path / "vines-F16.gguf", architecture, **keys)
    hub.repositories["farm/vines"] = {file.name: file.read_bytes()}
    for model in (file, "farm/vines"):
        result = call("pull", model)
        assert (result.status, result.out, cause in result.err) == (2, "", True)
    assert names() == []


def test_an_adapter_is_refused_in_every_form_and_role(hub, tmp_path, tiny):
    folder, file = tmp_path / "tuned", write_other_gguf(tmp_path / "tuned.gguf", "llama", type="adapter")
    folder.mkdir()
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    (folder / "adapter_model.safetensors").write_bytes(bytes(8))
    hub.publish_folder("farm/tuned", folder)
    pulls = [("pull", one, *more) for one in (folder, "farm/tuned") for more in ((), ("--backend", "onnx"))]
    for command in (*pulls, (*RUN, folder), (*RUN, file), (*RUN, tiny(), "--draft", file)):
        result = call(*command)
        assert result.is_refusal() and "LoRA adapter" in result.err, command
    assert hub.downloads == []
