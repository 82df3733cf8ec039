"""A home's saved reports, in SQLite. Its transactions cover a crash or a full disk; a damaged file is left as it is.

Saving or opening one report, a search and a page of the list each cost about the same however many there are.
"""

import itertools
import json
import logging
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from edgespec.errors import EdgespecError
from edgespec.reports.stored import listing
from edgespec.reports.stored.report import StoredReport, timestamp
from edgespec.reports.stored.selection import Selection, days_of
from edgespec.reports.stored.spare import retire_spare, sound_copy
from edgespec.reports.stored.templates import Templates, parsed
from edgespec.reports.stored.upgrade import from_revisions
from edgespec.reports.template import Template
from edgespec.system.disk import locked, sync_folder
from edgespec.system.home import replacing

log = logging.getLogger("edgespec")

FORMAT_VERSION = 4
FILE = Path("reports", "saved.sqlite")
_LOCK_SECONDS = 60
# Versions 1 and 2 had `revisions`, with a row for each save. Its rows stay until their report is deleted.
_SCHEMA = (
    f"PRAGMA application_id = {int.from_bytes(b'ESrp')}",
    "CREATE TABLE IF NOT EXISTS revisions (report TEXT)",
    "CREATE TABLE sources (name TEXT, digest TEXT, source TEXT NOT NULL, PRIMARY KEY (name, digest))",
    # `number` rises with each save, and `day` is the last that the report is about.
    "CREATE TABLE reports (number INTEGER PRIMARY KEY, saved TEXT NOT NULL, day TEXT NOT NULL, content TEXT NOT NULL)",
    "CREATE INDEX reports_by_day ON reports (day)",
    "CREATE TABLE keys (key TEXT PRIMARY KEY, number INTEGER NOT NULL) WITHOUT ROWID",
)
_ADDED_IN_4 = (*listing.SCHEMA, "CREATE TABLE deleted (key TEXT PRIMARY KEY) WITHOUT ROWID")


class StoreError(EdgespecError):
    pass


class Saved(NamedTuple):
    stored: StoredReport
    saved: str  # in ISO 8601
    number: int


class ReportStore:
    """Safe from any thread or process. Nothing is written, not even an upgrade, until the first save."""

    def __init__(self, path: Path) -> None:
        self.path, self.backup_path = path, path.with_name("backup.sqlite")
        self._is_checked = self._has_warned = False
        self._upgraded: tuple[object, sqlite3.Connection] | None = None  # an older file's state, and its copy
        self._upgraded_lock = threading.Lock()

    @classmethod
    def of_home(cls, home: Path) -> "ReportStore":
        return cls(home / FILE)

    def all(self, since: str = "") -> list[StoredReport]:
        with self._opened() as reports:
            return [one.stored for one in reports.select("WHERE day >= ? ORDER BY number", since)]

    def find(
        self, selection: Selection, search: str, limit: int = -1, before: int | None = None
    ) -> list[listing.Entry]:
        with self._opened() as reports:
            return reports.listing.find(selection, search, limit, before)

    def chosen(self, selection: Selection, search: str = "", keys: Sequence[str] | None = None) -> list[StoredReport]:
        """Those with these keys, or else all that match, in the order of an export."""
        with self._opened() as reports:
            if keys is None:
                numbers = (one.number for one in reports.listing.find(selection, search))
                found = [one for number in numbers for one in reports.select("WHERE number = ?", number)]
            else:
                found = list({one.number: one for key in keys for one in reports.copies([key])}.values())
        return Selection().of(one.stored for one in found)

    def places(self) -> list[str]:
        with self._opened() as reports:
            return reports.listing.places()

    def get(self, key: str) -> StoredReport | None:
        with self._opened() as reports:
            return next((one.stored for one in reports.copies([key])), None)

    def templates(self) -> list[Template]:
        with self._opened() as reports:
            return reports.templates

    def save(self, stored: StoredReport, *, unless_deleted: bool = False) -> StoredReport | None:
        """Return it with whatever was saved elsewhere meanwhile, or None if it has been deleted."""
        with self._opened(writing=True) as reports:
            return None if unless_deleted and reports.has_deleted(stored.keys) else reports.merge(stored)[1]

    def merge(self, incoming: Iterable[StoredReport]) -> list[tuple[StoredReport | None, StoredReport]]:
        """All or none. Return each as it was here, and as it is now: the same object, if it is unchanged."""
        with self._opened(writing=True) as reports:
            return [reports.merge(one) for one in incoming]

    def delete(self, seen: StoredReport) -> bool:
        """Unless it has gained something since it was seen."""
        with self._opened(writing=True) as reports:
            copies = reports.copies(seen.keys)
            if any(seen.merged(one.stored) is not seen for one in copies):
                return False
            for one in copies:
                reports.drop(one)
                reports.database.executemany("DELETE FROM revisions WHERE report = ?", zip(one.stored.keys))
                reports.database.executemany("INSERT OR IGNORE INTO deleted VALUES (?)", zip(one.stored.keys))
            reports.listing.erase_dropped()
        return True

    def copy_to(self, path: Path) -> None:
        """As they are at one moment, whoever is saving. Raises if the copy isn't sound."""
        with self._opened() as reports, closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            reports.database.backup(copy)
            _check(copy)

    @contextmanager
    def _opened(self, *, writing: bool = False) -> Iterator["_Reports"]:
        """One transaction."""
        try:
            with self._for_writing() if writing else self._for_reading() as database, database:
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                if (version := _version(database)) > FORMAT_VERSION:
                    raise sqlite3.DatabaseError(f"it has format {version}, which needs a newer edgespec")
                if writing and not self._is_checked:
                    _check(database)
                self._is_checked |= writing
                yield _Reports(database)
        except (sqlite3.Error, OSError, ValueError, LookupError) as error:
            cause = getattr(error, "strerror", None) or error
            advice = f". If it is damaged, move it away, and {self.backup_path.name} takes its place"
            advice *= self.backup_path.exists()
            raise StoreError(
                f"{self.path} can't be used: {cause}; what was saved before is unchanged{advice}"
            ) from error

    def _for_writing(self) -> closing[sqlite3.Connection]:
        retire_spare(path := self.path, FORMAT_VERSION)
        if self._is_lost(path):
            with locked(path.with_name("lock"), bool):
                self._restore()
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            for folder in path.parents[:3]:  # the store's folder may be new, and so may the home
                sync_folder(folder)
        return closing(_connect(path))

    def _is_lost(self, path: Path) -> bool:
        """SQLite would take an emptied file for a new one, and that would soon replace the backup."""
        return self.backup_path.exists() and not (path.exists() and path.stat().st_size)

    def _restore(self) -> None:
        if self._is_lost(self.path):
            Path(f"{self.path}-journal").unlink(missing_ok=True)  # SQLite would play it back into the copy
            with replacing(self.path, alone=True) as scratch:
                shutil.copyfile(self.backup_path, scratch)
            log.warning("%s was missing, and has been restored from %s", self.path, self.backup_path.name)

    @contextmanager
    def _for_reading(self) -> Iterator[sqlite3.Connection]:
        if self._is_lost(path := sound_copy(self.path, FORMAT_VERSION)):
            path = self.backup_path
        if path != self.path and not self._has_warned:
            log.warning("%s is damaged or missing, so its %s is read; the next save restores it", self.path, path.stem)
            self._has_warned = True
        with closing(_connect(path if path.exists() else ":memory:")) as database:
            if _version(database) >= FORMAT_VERSION:
                self._upgraded = None
                yield database
                return
            state = path.exists() and (path, path.stat().st_mtime_ns, path.stat().st_size)
            with self._upgraded_lock:  # an older file is upgraded in a copy, which serves until the file changes
                if not (upgraded := self._upgraded) or upgraded[0] != state:
                    database.backup(copy := _connect(":memory:"))
                    with copy:
                        _Reports(copy.execute("BEGIN").connection)
                    upgraded = self._upgraded = state, copy
                yield upgraded[1]


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA synchronous = EXTRA")
    database.execute("PRAGMA secure_delete = ON")
    return database


def _check(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA quick_check").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("it is damaged")


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


class _Reports:
    """The tables, within a transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, self.listing, version = database, listing.Listing(database), _version(database)
        if version < FORMAT_VERSION:
            for statement in (*_SCHEMA * (version < 3), *_ADDED_IN_4, f"PRAGMA user_version = {FORMAT_VERSION}"):
                database.execute(statement)
        self.templates = [parsed(*row) for row in database.execute("SELECT name, source FROM sources ORDER BY rowid")]
        self._templates = Templates(self.templates)
        if 0 < version < 3:
            self._upgrade()
        for one in self.select("") if version == 3 else ():
            self.listing.add(one.number, one.stored, one.saved)

    def _upgrade(self) -> None:
        rows = self.database.execute(
            """SELECT report, saved, content, name, source FROM revisions AS one JOIN templates ON digest = template
               ORDER BY (SELECT max(rowid) FROM revisions WHERE report = one.report), revision"""
        ).fetchall()
        for _, group in itertools.groupby(rows, lambda row: row[0]):
            revisions = list(group)
            _, saved, _, name, source = revisions[-1]
            self.templates.append(template := parsed(name, source))
            self.merge(from_revisions([json.loads(row[2]) for row in revisions], saved, template), saved)

    def select(self, condition: str, *values: object) -> list[Saved]:
        rows = self.database.execute(f"SELECT content, saved, number FROM reports {condition}", values)
        return [Saved(StoredReport.from_json(json.loads(row[0]), self._templates), *row[1:]) for row in rows]

    def copies(self, keys: Iterable[str]) -> list[Saved]:
        keys = list(keys)
        return self.select(
            f"WHERE number IN (SELECT number FROM keys WHERE key IN ({','.join('?' * len(keys))}))", *keys
        )

    def merge(self, stored: StoredReport, saved: str = "") -> tuple[StoredReport | None, StoredReport]:
        copies = self.copies(stored.keys)
        for one in copies:
            stored = stored if one.stored == stored else one.stored.merged(stored)
        if len(copies) == 1 and stored == copies[0].stored:
            return stored, stored
        for template in (reading.report.template for reading in stored.readings):
            if self._templates.add(template):
                self.database.execute(
                    "INSERT INTO sources VALUES (?, ?, ?)", (template.name, template.digest, template.source)
                )
        row = saved or timestamp(), max(days_of(stored)), json.dumps(stored.as_json())
        number = self.database.execute("INSERT INTO reports VALUES (NULL, ?, ?, ?)", row).lastrowid or 0
        for one in copies:
            self.drop(one)
        self.database.executemany("INSERT INTO keys VALUES (?, ?)", [(key, number) for key in stored.keys])
        self.database.executemany("DELETE FROM deleted WHERE key = ?", zip(stored.keys))
        self.listing.add(number, stored, row[0])
        return copies[0].stored if copies else None, stored

    def drop(self, saved: Saved) -> None:
        self.database.execute("DELETE FROM reports WHERE number = ?", [saved.number])
        self.database.executemany("DELETE FROM keys WHERE key = ?", zip(saved.stored.keys))
        self.listing.drop(saved.number)

    def has_deleted(self, keys: Iterable[str]) -> bool:
        return any(self.database.execute("SELECT 1 FROM deleted WHERE key = ?", [key]).fetchone() for key in keys)
