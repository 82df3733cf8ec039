"""Windows isn't run here. These tests impose what it is documented to do."""

import io
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

import edgespec
from edgespec import cli
from edgespec.drafters.memory.store import MemoryStore
from edgespec.drafters.memory.stored_index import load_past_texts
from edgespec.system.cache import cached_files


def test_a_note_is_not_expanded(monkeypatch):
    seen = []
    monkeypatch.setattr(click.core, "os", SimpleNamespace(name="nt", environ=os.environ))
    monkeypatch.setattr(cli.run, "callback", lambda words, **_: seen.extend(words))
    monkeypatch.setattr(sys, "argv", ["edgespec", "run", "~/ 20 vines in $EDGESPEC_HOME"])
    assert (cli.main(), seen) == (0, sys.argv[2:])


def test_redirected_output_is_utf_8_whatever_the_code_page(monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdin", "stdout", "stderr")}
    monkeypatch.setattr(cli, "sys", SimpleNamespace(platform="win32", **streams))
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr(cli.run, "callback", lambda words, **_: print(*words, file=streams["stdout"], flush=True))
    assert cli.main(["run", "≈ 20 Łąka"]) == 0
    assert streams["stdout"].buffer.getvalue().decode() == "≈ 20 Łąka\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc/self/maps")
def test_an_index_is_replaced_though_a_mapped_file_cannot_be(home, monkeypatch):
    replace = Path.replace

    def unless_mapped(source, target):
        if str(target) in Path("/proc/self/maps").read_text():
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", unless_mapped)
    store, sizes = MemoryStore(home), []
    for word in ("aphids ", "mites "):
        store.teach([(word, word * 4000)])
        load_past_texts(store, "bytes", lambda text: list(text.encode()))
        sizes += [status.st_size for status in cached_files(home).values()]
    assert sizes[1] > sizes[0]


def test_no_gpu_is_opened_unless_it_is_asked_for(tiny, monkeypatch):
    from edgespec.backends.llama.library import llama

    lists, load = [], llama.llama_model_load_from_file

    def recording(path, params):
        lists.append(params.devices)
        return load(path, params)

    monkeypatch.setattr(llama, "llama_model_load_from_file", recording)
    edgespec.load(tiny(), threads=1).close()
    assert lists
    assert all(lists)  # a null list means every device
