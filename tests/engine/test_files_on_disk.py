"""What a run leaves in the home folder: stored prefixes and other caches, and nothing of the user's."""

import errno
import os
import shutil
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest

from edgespec.backends import prefix_cache
from edgespec.backends.llama import backend as llama
from edgespec.drafters.memory.store import MemoryStore
from edgespec.kernels.library import REFERENCE
from edgespec.system import cache
from edgespec.system.cache import Cache
from edgespec.system.home import home_folder, replacing

from support.commands import call
from support.tiny_models import byte_ids, write_tiny_gguf

SYSTEM = "You write short pest reports for a farm manager, in plain words."
NOTE = "Block 4: aphids on 12 of 50 leaves."
ARCHIVE = "".join(f"Row {row}: {row * 7 % 31} aphids.\n" for row in range(1500))  # enough for a cached index
MARKER = "QZJXKVW"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stored_prefixes(home):
    return files_in(home / "cache" / "prefixes")


@pytest.fixture
def ask(load):
    """One request to a new engine, which is then closed."""

    def asked(model=None, note=NOTE, system=SYSTEM, **options):
        with load(model, **options) as engine:
            reply = engine.generate(note, system=system, max_tokens=30)
            assert reply.finish_reason != "cancelled"
        return reply

    return asked


def traces_of(text, folder):
    """The forms in which `text` is on disk: as characters, or as token ids in binary or decimal."""
    ids = byte_ids(text)
    forms = {encoding: text.encode(encoding) for encoding in ("utf-8", "utf-16-le")}
    forms |= {kind: np.array(ids, kind).tobytes() for kind in ("uint8", "uint16", "uint32", "uint64")}
    forms |= {f"decimal{gap}": gap.join(map(str, ids)).encode() for gap in (",", ", ", " ")}
    contents = [os.fsencode(path) + content for path, content in files_in(folder).items()]
    return {name for name, form in forms.items() if any(form in content for content in contents)}


@pytest.mark.parametrize("remember", [False, True])
def test_no_note_reaches_the_disk_and_a_reply_only_if_remembered(ask, tiny, home, tmp_path, monkeypatch, remember):
    secret_reply = "FGHLMNP"
    ids = byte_ids(f"\n{secret_reply}")
    model = tiny(width=128, successors=tuple(zip(ids, [*ids[1:], 2], strict=True)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for round_number in range(2):  # the second engine writes an index of all that the first one kept
        MemoryStore(home).teach([("archive", f"{ARCHIVE}{round_number}")])
        assert ask(model, f"{MARKER} {NOTE} {MARKER}", draft=model, k=3, remember=remember).text == secret_reply
    assert stored_prefixes(home)
    assert traces_of(MARKER, tmp_path) == set()
    assert traces_of(secret_reply, tmp_path) == ({"utf-8", "uint32"} if remember else set())


def test_a_stored_prefix_is_the_same_bytes_whatever_the_note(ask, fair_drafter, tmp_path):
    for name, note in (("first", NOTE), ("second", MARKER * 9)):
        ask(note=note, draft=fair_drafter, k=3, home=tmp_path / name)
    first, second = (sorted(stored_prefixes(tmp_path / name).values()) for name in ("first", "second"))
    assert len(first) == 2  # the verifier's and the drafter's
    assert first == second


@pytest.mark.parametrize("kernels", ["auto", "stock"])
def test_a_second_engine_reuses_the_system_prompt(ask, kernels):
    assert ask(note="Block 9: clean.", kernels=kernels).stats.cached_tokens == 0
    reused = ask(kernels=kernels)
    assert len(SYSTEM) * 0.8 < reused.stats.cached_tokens <= reused.stats.prompt_tokens - len(NOTE) * 0.8
    assert kernels == "stock" or reused.tokens == ask(memory=False).tokens
    assert ask(system=SYSTEM.upper(), kernels=kernels).stats.cached_tokens == 0


def test_no_memory_neither_writes_nor_reads_prefixes(ask, home):
    ask(memory=False)
    assert not stored_prefixes(home)
    ask()
    assert stored_prefixes(home)
    assert ask(memory=False).stats.cached_tokens == 0


def test_a_prompt_cancelled_part_of_the_way_stores_no_prefix(load, home, monkeypatch):
    reply, feed = load(draft="none").generate(NOTE, system=SYSTEM * 20), llama.LlamaBackend.feed
    monkeypatch.setattr(llama.LlamaBackend, "feed", lambda *arguments: reply.cancel() or feed(*arguments))
    assert (reply.finish_reason, reply.tokens) == ("cancelled", [])
    assert not stored_prefixes(home)


def test_a_prefix_is_invalid_once_the_model_file_changes(ask, tmp_path):
    path = write_tiny_gguf(tmp_path / "model.gguf")
    ask(path)
    before = path.stat()
    write_tiny_gguf(path, seed=1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` might leave it
    assert path.stat().st_size == before.st_size
    assert ask(path).stats.cached_tokens == 0


@pytest.mark.parametrize("change", ["instruction set", "build", "llama.cpp", "format", "stock"])
def test_a_prefix_is_invalid_once_the_kernels_change(ask, monkeypatch, change):
    ask()
    if change == "instruction set":
        monkeypatch.setenv("EDGESPEC_ISA", REFERENCE)
    elif change == "build":
        monkeypatch.setattr(llama, "build_id", lambda: "another")
    elif change == "llama.cpp":
        monkeypatch.setattr(llama, "BUILD", "another")
    elif change == "format":
        monkeypatch.setattr(cache, "FORMAT_VERSION", cache.FORMAT_VERSION + 1)
    assert ask(kernels="stock" if change == "stock" else "auto").stats.cached_tokens == 0


def test_everything_written_is_private_and_memory_clear_wipes_it(ask, home):
    previous = os.umask(0)
    try:
        MemoryStore(home).teach([("archive", ARCHIVE)])
        ask(remember=True)
    finally:
        os.umask(previous)
    assert {path.parent.name for path in files_in(home)} >= {"memory", "prefixes", "indexes", "calibration"}
    for path in home.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    call("memory", "clear")
    assert not files_in(home)
    assert ask().stats.cached_tokens == 0


def test_stored_prefixes_are_bounded(ask, home, monkeypatch):
    ask()
    bound = 5 * sum(map(len, stored_prefixes(home).values())) // 2
    monkeypatch.setattr(prefix_cache, "MAX_BYTES", bound)
    for farm in range(4):
        ask(system=f"{farm}{SYSTEM}")
    ask(system=SYSTEM * 9)  # too large to keep at all
    assert len(stored_prefixes(home)) == 2
    assert sum(map(len, stored_prefixes(home).values())) <= bound


def test_a_cache_drops_what_was_used_longest_ago(home):
    def age_all():
        for path in files_in(home):
            os.utime(path, (0, path.stat().st_mtime - 10))

    small = Cache(home, "small", 3500)
    for key in "abc":
        small.write(key, np.zeros(1000, np.uint8))
        age_all()
    small.write("c", np.zeros(1000, np.uint8))  # takes no more room
    small.read("a")
    small.write("d", np.zeros(1000, np.uint8))
    assert [key for key in "abcd" if small.read(key) is not None] == ["a", "c", "d"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:10],
        lambda data: data[:-8],
        lambda data: data[:60] + bytes([data[60] ^ 4]) + data[61:],
        lambda data: data[:40] + bytes(len(data) - 40),
    ],
    ids=["empty", "no header", "cut short", "one bit", "zeroed"],
)
def test_damaged_caches_are_rebuilt(ask, home, caplog, damage):
    MemoryStore(home).teach([("archive", ARCHIVE)])
    wanted = ask().tokens
    damaged = {path: damage(data) for path, data in files_in(home / "cache").items()}
    for path, data in damaged.items():
        path.write_bytes(data)
    reply = ask()
    assert (reply.tokens, reply.stats.cached_tokens, caplog.text) == (wanted, 0, "")
    assert all(path.read_bytes() != data for path, data in damaged.items())
    assert ask().stats.cached_tokens > 0


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC], ids=["read-only", "full"])
def test_a_home_that_takes_no_writes_is_still_read(ask, home, monkeypatch, code):
    def refuse(*arguments, **options):
        raise OSError(code, os.strerror(code))

    wanted, before = ask().tokens, files_in(home)
    for module, name in ((Path, "touch"), (os, "utime"), (os, "mkdir")):  # modes would not stop root
        monkeypatch.setattr(module, name, refuse)
    reply = ask()
    assert reply.tokens == wanted
    assert reply.stats.cached_tokens > 0
    assert ask(system=SYSTEM.upper()).stats.completion_tokens == 30
    assert files_in(home) == before


def test_a_home_that_cannot_exist_costs_only_the_remembering(ask, home, caplog):
    wanted = ask().tokens
    shutil.rmtree(home)
    home.write_text("a file")
    assert ask(remember=True).tokens == wanted
    assert "not remembered" in caplog.text
    assert home.read_text() == "a file"


def test_a_write_that_fails_leaves_the_old_file_and_no_scratch(tmp_path):
    path = tmp_path / "record"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert files_in(tmp_path) == {path: b"old"}


def test_the_home_is_the_callers_then_the_environments(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert (home_folder(), home_folder("~/other")) == (home, tmp_path / "other")
    assert home_folder("~no such user").name == "~no such user"
