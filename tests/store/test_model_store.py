import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgespec.errors import EdgespecError, InputError
from edgespec.formats.gguf import summarize_gguf
from edgespec.store import DEFAULT_MODEL, ModelStore, default_drafter
from edgespec.store.catalogue import catalogue
from edgespec.store.references import parse_name

from support.commands import call
from support.tiny_checkpoints import random_weights, tiny_config, write_checkpoint
from support.tiny_models import write_tiny_gguf


@pytest.fixture
def store(home):
    return ModelStore(home)


@pytest.fixture
def checkpoint(tmp_path):
    return str(write_checkpoint(tmp_path / "tiny"))


def stored_files(home):
    return sorted(path.name for path in home.rglob("*") if path.is_file() and path.name != "lock")


def start_python(code, *arguments):
    prelude = "import os, sys; from edgespec.system.home import home_folder; from edgespec.store import ModelStore\n"
    return subprocess.Popen(
        [sys.executable, "-c", f"{prelude}store = ModelStore(home_folder())\n{code}", *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def test_the_catalogue_is_consistent():
    assert DEFAULT_MODEL in catalogue()
    for name, entry in catalogue().items():
        assert parse_name(name).name == name
        assert parse_name(entry.repository).repository == entry.repository
        assert entry.drafter is None or parse_name(entry.drafter).name in catalogue().keys() - {name}


def test_the_manual_and_the_list_show_the_whole_catalogue():
    page = (Path(__file__).parents[2] / "docs/guide/models.md").read_text()
    manual = page.partition("## The catalogue")[2].partition("\n## ")[0].splitlines()
    listed = json.loads(call("list", "--catalogue", "--json").out)
    assert [one["name"] for one in listed] == [
        row.split()[0] for row in call("list", "--catalogue").out.splitlines()[1:]
    ]
    for one in listed:
        (row,) = (line for line in manual if line.startswith(f"| `{one['name']}`"))
        memory = f" {one['memory_bytes'] / 1e9:.1f} GB" if one["memory_bytes"] else ""
        assert row.endswith(f"|{memory} | {one['licence']} | {'yes' if one['tested'] else 'no'} |")


def test_default_drafter():
    assert default_drafter("smollm2-1.7b").startswith("smollm2-135m")
    assert default_drafter("SmolLM2-360M:Q4_K_M").startswith("smollm2-135m")
    assert default_drafter("smollm2-135m") is default_drafter("./smollm2-1.7b") is None


def test_a_file_is_used_in_place_and_copied_only_by_pull(store, home, tmp_path):
    file = write_tiny_gguf(tmp_path / "My Model (v1).gguf", weights="Q8_0")
    assert store.resolve(str(file)) == file
    assert not home.exists()

    model = store.pull(str(file))
    assert (model.name, model.bytes) == ("my-model-v1:q8_0", file.stat().st_size)
    assert model.path.read_bytes() == file.read_bytes()
    file.unlink()
    assert store.installed() == [model]
    assert store.resolve("my-model-v1") == store.resolve("My-Model-V1:Q8_0", offline=True) == model.path


def test_an_import_never_hides_or_replaces_another_model(store, tmp_path):
    (tmp_path / "other").mkdir()
    files = ["model.gguf", "other/model.gguf", "smollm2-135m.gguf", "model.gguf"]
    names = [store.pull(str(write_tiny_gguf(tmp_path / file))).name for file in files]
    assert names == ["model:q4_0", "model-2:q4_0", "smollm2-135m-2:q4_0", "model:q4_0"]


def test_a_folder_is_converted_again_only_when_it_changes(store, checkpoint):
    first = store.resolve(checkpoint, offline=True).read_bytes()
    store.resolve(checkpoint, progress=lambda *_: pytest.fail("converted twice"))
    write_checkpoint(Path(checkpoint), weights=random_weights(tiny_config(), seed=1), dtype="F32")
    assert store.resolve(checkpoint).read_bytes() != first
    assert [model.name for model in store.installed()] == ["tiny:q4_0"]


def test_remove_takes_one_quantization_or_all(store, home, checkpoint):
    for quant in ("q4_0", "Q8_0", "f16"):
        store.pull(f"{checkpoint}:{quant}")
    assert [model.name for model in store.remove("tiny:Q8_0")] == ["tiny:q8_0"]
    with pytest.raises(InputError, match="tiny:q8_0 is not installed"):
        store.remove("tiny:q8_0")
    assert [model.name for model in store.remove("tiny")] == ["tiny:f16", "tiny:q4_0"]
    assert stored_files(home) == []


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("smolm2-360m", "did you mean smollm2-360m"),
        ("zebra", "the catalogue has smollm2-1.7b"),
        ("smollm2-135m:q4km", "did you mean q4_k_m"),
        ("smollm2-135m", "run: edgespec pull smollm2-135m:q4_0"),
        ("owner/repo", "not installed"),
        ("missing.gguf", "no such model file"),
        ("/missing/model", "no such model file"),
        ("../missing", "no such model file"),
        ("~nobody-at-all/model", "no such model file"),
        ("owner/../repo", "not a model name"),
        ("owner/repo/../../file.gguf", "not a model name"),
        ("smollm2-135m:../q4_0", "not a model name"),
        ("owner/repo/notes.txt", "neither a path"),
        ("https://example.invalid/model", "not a model name"),
        ("two\nlines", "not a model name"),
        ("nul\0", "not a model name"),
        ("x" * 300, "not a model name"),
        ("", "not a model name"),
    ],
)
def test_a_bad_name_gets_one_line_and_writes_nothing(store, home, model, cause):
    with pytest.raises(InputError, match=cause) as raised:
        store.resolve(model, offline=True)
    assert "\n" not in str(raised.value)
    assert not home.exists()


def test_remove_never_takes_a_path(store, tmp_path):
    file = write_tiny_gguf(tmp_path / "mine.gguf")
    for model in (str(file), "../../../mine.gguf"):
        with pytest.raises(InputError, match="not a model name"):
            store.remove(model)
    assert file.exists()


def test_a_quantization_that_cannot_be_had_is_refused(store, tmp_path, checkpoint):
    with pytest.raises(InputError, match="can't be chosen"):
        store.resolve(f"{write_tiny_gguf(tmp_path / 'a.gguf')}:q8_0")
    with pytest.raises(InputError, match="can't make iq2_xs"):
        store.resolve(f"{checkpoint}:iq2_xs")


def test_a_stored_model_that_was_cut_is_not_trusted_and_is_made_again(store, checkpoint):
    model = store.pull(checkpoint)
    os.truncate(model.path, 20)
    assert store.installed() == []
    assert store.pull(checkpoint) == model
    summarize_gguf(model.path)


def test_too_little_space_is_noticed_before_starting(store, home, checkpoint, monkeypatch):
    usage = shutil.disk_usage(checkpoint)._replace(free=5000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(EdgespecError, match=r"not enough disk space for tiny:q4_0: .* 5 kB is free"):
        store.pull(checkpoint, lambda *_: pytest.fail("started"))
    assert stored_files(home) == []


@pytest.mark.parametrize(
    ("failure", "reported", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), EdgespecError, "ran out of disk space"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_failure_midway_leaves_nothing(store, home, checkpoint, failure, reported, cause):
    def fail_halfway(stage, done, total):
        if 2 * done > total:
            raise failure

    with pytest.raises(reported, match=cause):
        store.pull(checkpoint, fail_halfway)
    assert stored_files(home) == []


def test_a_home_that_cannot_be_written_gets_one_line(store, home, checkpoint):
    home.write_text("a file in the way")
    with pytest.raises(EdgespecError, match=r"models.v1: Not a directory"):
        store.pull(checkpoint)


def test_what_a_killed_pull_left_is_ignored_and_then_cleaned(store, home, tmp_path, checkpoint):
    with start_python("store.pull(sys.argv[1], lambda *_: os.kill(os.getpid(), 9))", checkpoint) as killed:
        assert killed.wait() == -signal.SIGKILL
    assert stored_files(home)
    assert store.installed() == []
    store.pull(str(write_tiny_gguf(tmp_path / "next.gguf")))
    assert stored_files(home) == ["next@q4_0.gguf", "next@q4_0.json"]


def test_a_second_process_waits_and_takes_the_first_ones_file(store, checkpoint):
    pause_until_input_ends = "lambda *_: (print('working', flush=True), sys.stdin.read())"
    with start_python(f"store.pull(sys.argv[1], {pause_until_input_ends})", checkpoint) as first:
        assert first.stdout.readline() == "working\n"
        stages = []
        model = store.pull(checkpoint, lambda stage, *_: (stages.append(stage), first.stdin.close()))
        assert first.wait() == 0
    assert stages == ["Waiting for another pull to finish"]
    summarize_gguf(model.path)


def test_finding_a_model_loads_nothing_heavy_and_no_sockets(store, tmp_path, checkpoint):
    store.pull(checkpoint)
    code = "for model in sys.argv[1:]: store.resolve(model)\nprint(*sys.modules)"
    with start_python(code, "tiny", checkpoint, write_tiny_gguf(tmp_path / "a.gguf")) as process:
        modules = set(process.communicate()[0].split())
    assert "edgespec.store" in modules
    assert not modules & {"numpy", "gguf", "huggingface_hub", "filelock", "llama_cpp", "rich", "socket"}
