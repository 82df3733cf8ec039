"""`edgespec memory`, `--remember`, and the texts that they keep."""

import contextlib
import itertools
import json
import sqlite3
import string
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgespec import EdgespecError
from edgespec.drafters.memory import store
from edgespec.drafters.memory.store import MemoryStore
from edgespec.drafters.memory.stored_index import load_past_texts
from edgespec.drafters.memory.suffix_index import context_key

from support.commands import call
from support.tiny_models import byte_ids

REPORT = "Café block: 12 °C – aphids.\nSpray tomorrow.\n"
# Long enough for its index to be cached.
ARCHIVE = "".join(f"Row {row}: {row * 7 % 31} aphids.\n" for row in range(1500))
# Nothing in it repeats, so only a past text can draft it.
SCRIPT = string.ascii_uppercase


@pytest.fixture
def reciter(tiny):
    return tiny(width=128, successors=tuple(itertools.pairwise([*byte_ids(f"\n{SCRIPT}"), 2])))


@pytest.fixture
def teach(tmp_path):
    def taught(*contents):
        paths = [tmp_path / f"report {number}.txt" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return call("memory", "add", *paths)

    return taught


def kept(home):
    return MemoryStore(home).texts(0, 10**9)


def accepted(engine):
    reply = engine.generate("go", max_tokens=40)
    assert reply.text == SCRIPT
    return reply.stats.accepted


def test_add_show_and_clear(teach, home):
    assert teach(REPORT, "Thrips.").out == "Added 2 of 2 to draft memory.\n"
    assert "Added 1 of 2 to draft memory; 1 already there" in teach(REPORT, "Mites.").out
    shown = call("memory", "show").out
    assert "Taught texts: 3" in shown
    assert "48 B  report 0.txt" in shown
    listed = json.loads(call("memory", "show", "--json").out)["texts"]
    assert [(text["kind"], text["bytes"]) for text in listed] == [("taught", size) for size in (48, 7, 6)]
    assert call("memory", "clear").status == 0
    assert "Taught texts: 0" in call("memory", "show").out
    assert list(home.iterdir()) == []


def test_an_edited_file_replaces_its_earlier_text_only_when_asked(teach, home, tmp_path, monkeypatch):
    teach("Thrips.", REPORT)
    assert "--replace" in teach("Thrips, and mites.").err
    assert kept(home) == ["Thrips.", REPORT, "Thrips, and mites."]
    (file := tmp_path / "report 0.txt").write_text("No thrips.")
    monkeypatch.setattr(store, "MAX_TAUGHT_BYTES", 50)
    assert call("memory", "add", "--replace", file).is_refusal()
    assert len(kept(home)) == 3
    monkeypatch.setattr(store, "MAX_TAUGHT_BYTES", 60)
    assert "2 replaced" in call("memory", "add", "--replace", file).out
    assert kept(home) == [REPORT, "No thrips."]


def test_rm_takes_names_paths_and_ids_or_else_nothing(teach, home, tmp_path):
    teach("Thrips.", "Mites.", "Aphids.")
    MemoryStore(home).remember("A reply.")
    mistyped = call("memory", "rm", "1", "report 1.text")
    assert mistyped.is_refusal() and "did you mean report 1.txt" in mistyped.err
    assert call("memory", "rm", "").is_refusal()
    assert call("memory", "rm", "report 0.txt", tmp_path / "report 2.txt", "4", "1").out.count("Removed") == 3
    assert kept(home) == ["Mites."]


def test_a_removed_text_is_neither_drafted_from_nor_left_on_disk(teach, home, load, reciter):
    teach(SCRIPT, ARCHIVE)
    assert accepted(load(reciter, k=4)) > 0
    assert call("memory", "rm", "report 0.txt").status == 0
    assert not list(home.glob("cache/indexes/*")) and SCRIPT.encode() not in MemoryStore(home).path.read_bytes()
    assert accepted(load(reciter, k=4)) == 0


def test_showing_and_clearing_nothing_creates_nothing(home):
    assert [call("memory", command).status for command in ("show", "clear")] == [0, 0]
    assert not home.exists()


def test_clear_leaves_models_and_other_peoples_files(teach, home):
    teach(REPORT)
    others = [home / name for name in ("models/v1/a.gguf", "memory/diary.txt", "cache/photos/field.jpg")]
    for path in others:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    call("memory", "clear")
    assert {path for path in home.rglob("*") if path.is_file()} == set(others)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_are_read_as_people_save_them(teach, home, encoding, line_end):
    teach(REPORT.replace("\n", line_end).encode(encoding))
    assert kept(home) == [REPORT]


@pytest.mark.parametrize(
    "content",
    [b"", b" \r\n", b"%PDF-1.7 report", b"{\\rtf1 report}", b"PK\x03\x04\x14\0\0\0", "report".encode("utf-16")[:-1]],
    ids=ascii,
)
def test_one_file_that_is_not_text_stops_them_all(teach, home, content):
    result = teach(REPORT, content)
    assert result.is_refusal()
    assert "report 1.txt" in result.err
    assert kept(home) == []


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_missing_file_or_a_folder_is_refused(tmp_path, name):
    assert call("memory", "add", tmp_path / name).is_refusal()


def test_taught_text_past_the_bound_is_refused_and_none_is_dropped(teach, home, monkeypatch):
    monkeypatch.setattr(store, "MAX_TAUGHT_BYTES", 100)
    teach("a" * 60)
    result = teach("b" * 30, "c" * 30)
    assert result.is_refusal()
    assert "100" in result.err and "120" in result.err
    assert kept(home) == ["a" * 60]


def test_old_replies_make_way_but_never_for_an_outsized_one(teach, home, monkeypatch):
    monkeypatch.setattr(store, "MAX_REPLY_BYTES", 100)
    teach(REPORT)
    for letter in "abcde":
        MemoryStore(home).remember(letter * 40)
    with pytest.raises(EdgespecError, match="longer"):
        MemoryStore(home).remember("f" * 101)
    assert kept(home) == [REPORT, "d" * 40, "e" * 40]


def test_writers_at_the_same_time_lose_nothing(home):
    replies = [f"Reply {number}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(MemoryStore(home).remember, replies))
    assert sorted(kept(home)) == sorted(replies)


@pytest.mark.parametrize("others", [[], [ARCHIVE]], ids=["indexed at each start", "cached index"])
def test_a_taught_text_is_drafted_from_unless_memory_is_off(teach, load, reciter, others):
    assert accepted(load(reciter, k=7)) == 0
    teach(SCRIPT, *others)
    assert accepted(load(reciter, k=7)) > 15
    assert accepted(load(reciter, k=7)) > 15
    assert accepted(load(reciter, k=7, memory=False)) == 0


@pytest.mark.parametrize("memory", [True, False])
def test_an_engine_drafts_from_its_own_replies_and_keeps_none(load, reciter, home, memory):
    with load(reciter, k=7, memory=memory) as engine:
        assert accepted(engine) == 0
        assert (accepted(engine) > 15) == memory
    assert kept(home) == []


def test_a_remembered_reply_is_drafted_from_by_the_next_engine(load, reciter, home):
    assert call("run", "-m", reciter, "--remember", "go").out == f"{SCRIPT}\n"
    assert kept(home) == [SCRIPT]
    assert "Remembered replies: 1" in call("memory", "show").out
    assert accepted(load(reciter, k=7)) > 15


def test_a_cancelled_reply_is_not_remembered(load, reciter, home):
    reply = load(reciter, remember=True).generate("go")
    assert next(iter(reply)) == SCRIPT[0]
    reply.cancel()
    assert (reply.finish_reason, kept(home)) == ("cancelled", [])


def test_the_cached_index_spares_tokenizing_and_follows_the_store(teach, home):
    def looked_up(vocabulary="bytes"):
        encoded = []
        past = load_past_texts(MemoryStore(home), vocabulary, lambda text: encoded.append(text) or byte_ids(text))
        return encoded, [word for word in ("Row", "Spray") if (3, byte_ids(word + " ")[3]) in matches(past, word)]

    def matches(past, word):
        return past.neighbours(context_key(byte_ids(word[:3])))

    teach(ARCHIVE)
    assert looked_up() == ([ARCHIVE], ["Row"])
    assert looked_up() == ([], ["Row"])
    teach(REPORT)
    assert looked_up() == ([REPORT], ["Row", "Spray"])
    assert looked_up("another")[0] == [ARCHIVE, REPORT]
    MemoryStore(home).path.unlink()
    teach(REPORT)
    assert looked_up() == ([REPORT], ["Spray"])


def set_format(path, version):
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (store.FORMAT_VERSION,)
        database.execute(f"PRAGMA user_version = {version}")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b"rot" * 9 + path.read_bytes()[27:]), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "malformed"),
        (lambda path: set_format(path, store.FORMAT_VERSION + 1), "newer edgespec"),
    ],
    ids=["overwritten", "cut short", "newer format"],
)
def test_a_store_that_cannot_be_read_is_reported_and_left_as_it_is(teach, home, reciter, damage, cause):
    teach(ARCHIVE)
    path = MemoryStore(home).path
    damage(path)
    before = path.read_bytes()
    for result in (teach(REPORT), call("memory", "show")):
        assert result.is_refusal(1)
        assert cause in result.err
    result = call("run", "-m", reciter, "--remember", "go")
    assert (result.status, result.out) == (0, f"{SCRIPT}\n")
    assert "drafting without it" in result.err and "not remembered" in result.err
    assert path.read_bytes() == before
    assert call("memory", "clear").status == teach(REPORT).status == 0
