"""A home's saved reports, in SQLite. Its transactions cover a crash or a full disk; a damaged file is left as it is.

Saving, opening or deleting one report, or listing the latest, costs the same however many there are.
"""

import itertools
import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from edgespec.errors import EdgespecError
from edgespec.reports.stored.report import StoredReport, timestamp
from edgespec.reports.stored.selection import days_of
from edgespec.reports.stored.spare import retire_spare, sound_copy
from edgespec.reports.stored.templates import Templates, parsed
from edgespec.reports.stored.upgrade import from_revisions
from edgespec.reports.template import Template
from edgespec.system.disk import sync_folder

log = logging.getLogger("edgespec")

FORMAT_VERSION = 3
FILE = Path("reports", "saved.sqlite")
_LOCK_SECONDS = 60
# Versions 1 and 2 had `revisions`, with a row for each save. Its rows stay until their report is deleted.
_SCHEMA = (
    f"PRAGMA application_id = {int.from_bytes(b'ESrp')}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE IF NOT EXISTS revisions (report TEXT)",
    "CREATE TABLE sources (name TEXT, digest TEXT, source TEXT NOT NULL, PRIMARY KEY (name, digest))",
    # `number` rises with each save, and `day` is the last that the report is about.
    "CREATE TABLE reports (number INTEGER PRIMARY KEY, saved TEXT NOT NULL, day TEXT NOT NULL, content TEXT NOT NULL)",
    "CREATE INDEX reports_by_day ON reports (day)",
    "CREATE TABLE keys (key TEXT PRIMARY KEY, number INTEGER NOT NULL) WITHOUT ROWID",
)


class StoreError(EdgespecError):
    pass


class Saved(NamedTuple):
    stored: StoredReport
    saved: str  # in ISO 8601
    number: int


class ReportStore:
    """Safe from any thread or process. Nothing is written, not even an upgrade, until the first save."""

    def __init__(self, path: Path) -> None:
        self.path, self._is_checked, self._has_warned = path, False, False

    @classmethod
    def of_home(cls, home: Path) -> "ReportStore":
        return cls(home / FILE)

    def all(self, since: str = "") -> list[StoredReport]:
        with self._opened() as reports:
            return [one.stored for one in reports.select("WHERE day >= ? ORDER BY number", since)]

    def latest(self, limit: int = -1, before: int = 2**62) -> list[Saved]:
        """The last saved first. `before` is the number of the last one on the page before."""
        with self._opened() as reports:
            return reports.select("WHERE number < ? ORDER BY number DESC LIMIT ?", before, limit)

    def get(self, key: str) -> StoredReport | None:
        with self._opened() as reports:
            return next((one.stored for one in reports.copies([key])), None)

    def templates(self) -> list[Template]:
        with self._opened() as reports:
            return reports.templates

    def save(self, stored: StoredReport, *, only_if_there: bool = False) -> StoredReport | None:
        """Return it with whatever was saved elsewhere meanwhile, or None if it has been deleted."""
        with self._opened(writing=True) as reports:
            return None if only_if_there and not reports.copies(stored.keys) else reports.merge(stored)[1]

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
        return True

    @contextmanager
    def _opened(self, *, writing: bool = False) -> Iterator["_Reports"]:
        """One transaction."""
        try:
            with closing(self._connect(writing)) as database, database:
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                if (version := _version(database)) > FORMAT_VERSION:
                    raise sqlite3.DatabaseError(f"it has format {version}, which needs a newer edgespec")
                if writing and not self._is_checked and database.execute("PRAGMA quick_check").fetchone()[0] != "ok":
                    raise sqlite3.DatabaseError("it is damaged")
                self._is_checked |= writing
                yield _Reports(database)
        except (sqlite3.Error, OSError, ValueError, LookupError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"{self.path} can't be used: {cause}; what was saved before is unchanged") from error

    def _connect(self, writing: bool) -> sqlite3.Connection:
        if writing:
            retire_spare(path := self.path, FORMAT_VERSION)
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
                for folder in path.parents[:3]:  # the store's folder may be new, and so may the home
                    sync_folder(folder)
            return _connect(path)
        if (path := sound_copy(self.path, FORMAT_VERSION)) != self.path and not self._has_warned:
            log.warning("%s is damaged or missing, so its spare is read; the next save restores it", self.path)
            self._has_warned = True
        database = _connect(path if path.exists() else ":memory:")
        if _version(database) >= FORMAT_VERSION:
            return database
        with closing(database):  # an older file is upgraded in a copy
            database.backup(copy := _connect(":memory:"))
        return copy


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
    database.execute("PRAGMA synchronous = EXTRA")
    database.execute("PRAGMA secure_delete = ON")
    return database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


class _Reports:
    """The tables, within a transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, version = database, _version(database)
        for statement in _SCHEMA if version < FORMAT_VERSION else ():
            database.execute(statement)
        self.templates = [parsed(*row) for row in database.execute("SELECT name, source FROM sources ORDER BY rowid")]
        self._templates = Templates(self.templates)
        if 0 < version < FORMAT_VERSION:
            self._upgrade()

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
        number = self.database.execute("INSERT INTO reports VALUES (NULL, ?, ?, ?)", row).lastrowid
        for one in copies:
            self.drop(one)
        self.database.executemany("INSERT INTO keys VALUES (?, ?)", [(key, number) for key in stored.keys])
        return copies[0].stored if copies else None, stored

    def drop(self, saved: Saved) -> None:
        self.database.execute("DELETE FROM reports WHERE number = ?", [saved.number])
        self.database.executemany("DELETE FROM keys WHERE key = ?", zip(saved.stored.keys))
