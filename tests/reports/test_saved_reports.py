"""The store of saved reports: what it has acknowledged is never lost, nor replaced unseen."""

import os
import shutil
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from saved_reports import notes, report_of, save

from edgespec.reports.render.formats import render_report
from edgespec.reports.stored import store as database
from edgespec.reports.stored.backup import INTERVAL_SECONDS, Backup
from edgespec.reports.stored.selection import Selection
from edgespec.reports.stored.store import ReportStore, StoreError

from support.commands import finish, start

HERE = Path(__file__).parent
NOTES = ["a fall, café steps", "a burn"]


@pytest.fixture
def folder(home):
    for note in NOTES:
        save(home, note)
    return home / "reports"


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_reading_writes_nothing_and_saving_is_private(home):
    assert (notes(home), home.exists()) == ([], False)
    save(home, "a fall")
    assert [path.stat().st_mode & 0o077 for path in (home / "reports", *home.glob("reports/*.sqlite"))] == [0] * 2


def test_a_save_is_a_merge_and_a_deletion_needs_the_latest(home):
    store, first = ReportStore.of_home(home), report_of("first")
    mine = first.corrected({(0, "hospitalized"): True}, "2026", "one device")
    rival = first.corrected({(0, "date"): "2026-06-12"}, "2026", "another")
    for version in (first, first, mine, rival, first):
        saved = store.save(version)
    assert (saved.report.record["hospitalized"], saved.report.record["date"]) == (True, "2026-06-12")
    assert store.all() == [saved]
    assert (store.delete(mine), store.delete(saved), store.save(saved, unless_deleted=True), notes(home)) == (
        False,
        True,
        None,
        [],
    )


def test_deleting_leaves_nothing_of_that_report(home, folder):
    ReportStore.of_home(home).delete(save(home, "zebra " * 600))
    assert notes(home) == NOTES
    assert not any(b"zebra" in data for data in files_of(folder).values())


def test_one_reports_work_does_not_grow_with_their_number(home, monkeypatch):
    store, steps, connect = ReportStore.of_home(home), [], database._connect

    def counting(path):
        connection = connect(path)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    monkeypatch.setattr(database, "_connect", counting)
    costs = []
    for count in (20, 400):
        store.merge(report_of(f"fall {number}") for number in range(count))
        store.delete(store.save(report_of("gone")))  # which leaves the full-text index in one piece
        steps.clear()
        stored = store.save(report_of("one more"))
        first = store.find(Selection(), "", 5)
        second = store.find(Selection(template="incident"), "fall", 5, before=first[-1].position)
        assert (store.get(stored.key), len({one.number for one in first + second})) == (stored, 10)
        assert [one.number for one in store.find(Selection(), "more")] == [first[0].number]
        costs.append(len(steps))
        store.delete(stored)
    assert costs[1] < 1.1 * costs[0]


def test_saves_at_once_are_all_kept(home):
    wanted = [str(number) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda note: save(home, note), wanted))
    assert sorted(notes(home), key=int) == wanted


DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: b"not a database" * 300,
    "zeroed pages": lambda data: data[:4096] + bytes(len(data) - 4096),
    "newer": lambda data: data[:63] + bytes([database.FORMAT_VERSION + 1]) + data[64:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_what_cannot_be_read_is_left_exactly_as_it_is(home, folder, damage):
    (folder / "saved.sqlite").write_bytes(damage((folder / "saved.sqlite").read_bytes()))
    before = files_of(folder)
    for use in (lambda: notes(home), lambda: save(home, "a cut")):
        with pytest.raises(StoreError, match=r"saved.sqlite can't be used"):
            use()
    assert files_of(folder) == before


def test_the_backup_is_renewed_hourly_and_never_from_a_damaged_file(home, folder, caplog):
    backup, path = Backup(ReportStore.of_home(home)), folder / "backup.sqlite"

    def backed_up():
        return [stored.report.note for stored in ReportStore(path).all()]

    backup.refresh()
    save(home, "a cut")
    backup.refresh()
    assert (backed_up(), path.stat().st_mode & 0o077) == (NOTES, 0)
    os.utime(path, (path.stat().st_mtime - INTERVAL_SECONDS - 1,) * 2)
    backup.refresh()
    assert backed_up() == [*NOTES, "a cut"]
    for damage in DAMAGE.values():
        caplog.clear()
        (folder / "saved.sqlite").write_bytes(damage(path.read_bytes()))
        backup.refresh(now=True)
        assert (backed_up(), "not brought up to date" in caplog.text) == ([*NOTES, "a cut"], True)


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["moved away", "emptied"])
def test_the_backup_takes_the_place_of_a_lost_file(home, folder, caplog, lose):
    Backup(ReportStore.of_home(home)).refresh()
    lose(folder / "saved.sqlite")
    assert (notes(home), "its backup is read" in caplog.text) == (NOTES, True)
    save(home, "a cut")
    assert (notes(home), "has been restored" in caplog.text) == ([*NOTES, "a cut"], True)


def test_a_full_disk_refuses_the_save_and_keeps_the_rest(home, folder):
    limit = (folder / "saved.sqlite").stat().st_size + 10_000
    result = finish(start(home, limit, entry=[HERE / "saved_reports.py"]))
    assert (result.status, "what was saved before is unchanged" in result.err) == (1, True)
    assert [note.split()[0] for note in notes(home)[2:]] == result.out.split() != []
    assert notes(home)[:2] == NOTES


def save_killed_at(home, step):
    """Save in a child that is killed at its `step`th call into C from the store. Return whether it got to the end."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0

    def count(frame, event, function):
        nonlocal step
        names = ("execute", "executescript", "__exit__", "replace", "rename", "unlink", "fsync", "close")
        if event == "c_call" and function.__name__ in names and (step := step - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def spilling(path, connect=database._connect):
        """So that a change reaches the file before its commit, and a kill leaves it half written."""
        return connect(path).execute("PRAGMA cache_size = 1").connection

    try:
        database._connect = spilling
        sys.setprofile(count)
        save(home, "é" * 4000)
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("state", ["new", "sound"])
def test_a_kill_at_any_step_loses_nothing(home, folder, state):
    before, outcomes = {} if state == "new" else files_of(folder), set()
    earlier = NOTES if before else []
    for step in range(300):
        shutil.rmtree(folder)
        folder.mkdir()
        for name, data in before.items():
            (folder / name).write_bytes(data)
        finished = save_killed_at(home, step)
        found = notes(home)
        assert found == [*earlier, "é" * 4000] or (found == earlier and not finished), step
        outcomes.add((finished, len(found) - len(earlier)))
        if finished:
            break
    assert outcomes == {(False, 0), (False, 1), (True, 1)}


def test_format_3_gains_its_index(home, folder):
    with closing(sqlite3.connect(folder / "saved.sqlite")) as connection:
        tables = ("entries", "words", "places", "deleted")
        connection.executescript("".join(f"DROP TABLE {name};" for name in tables) + "PRAGMA user_version = 3")
    store = ReportStore.of_home(home)
    assert [one.report.note for one in store.chosen(Selection(), "burn")] == ["a burn"]
    save(home, "another burn")
    assert len(store.chosen(Selection(), "burn")) == 2


def test_format_1_is_still_read_and_added_to(home):
    """saved-format-1.sql is a dump of a real store. Never edit it: a new format gets a new sample."""
    (home / "reports").mkdir(parents=True)
    with closing(sqlite3.connect(home / "reports/saved.sqlite")) as connection:
        connection.executescript((HERE / "saved-format-1.sql").read_text(encoding="utf-8"))
    before = files_of(home / "reports")
    (saved,) = ReportStore.of_home(home).all()
    report = saved.report
    assert files_of(home / "reports") == before
    assert (report.id, report.record["plot"], saved.reading.speed["accepted"]) == ("f307a401bc2b", "Côte 9", 30)
    assert [(one.path, one.read, one.value) for one in saved.corrections] == [((0, "plot"), "7", "Côte 9")]
    assert report.record["findings"][0]["count"] == 3
    page = render_report(saved, "md").decode()
    assert all(
        words in page for words in ("Plot visit", "corrected from 7", "3 plants (15%", "may be a further", "slug")
    )
    shutil.copy(home / "reports/saved.sqlite", home / "reports/spare.sqlite")
    save(home, "a cut")
    assert (notes(home), "spare.sqlite" in files_of(home / "reports")) == ([report.note, "a cut"], False)
    assert ReportStore.of_home(home).delete(saved)
    assert b"weevils" not in files_of(home / "reports")["saved.sqlite"]
