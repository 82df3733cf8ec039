"""The file of saved reports. SQLite's transactions cover a crash or a full disk; a damaged file is left as it is."""

import filecmp
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edgespec.server.failures import Failure
from edgespec.system.disk import sync_folder

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"ESrp")
_LOCK_SECONDS = 20
# What brings a file from each older version to this one. 0 is a new file.
_UPGRADES = {
    0: (
        f"PRAGMA application_id = {_APPLICATION_ID}",
        "CREATE TABLE templates (digest TEXT PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL)",
        """CREATE TABLE revisions (report TEXT NOT NULL, revision INTEGER NOT NULL, saved TEXT NOT NULL,
           template TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (report, revision))""",
    ),
    1: ("ALTER TABLE templates DROP COLUMN checksum", "ALTER TABLE revisions DROP COLUMN checksum"),
}


class Database:
    def __init__(self, folder: Path) -> None:
        self.path, self._spare = folder / "saved.sqlite", folder / "spare.sqlite"  # version 1 kept a copy
        self._is_checked = False

    @contextmanager
    def opened(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        try:
            if self._spare.exists() and not self.path.exists():
                self._spare.rename(self.path)
            if writing and not self.path.exists():
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
                for folder in self.path.parents[:3]:  # the store's folder may be new, and so may the home
                    sync_folder(folder)
            with closing(_connect(self.path if self.path.exists() else ":memory:")) as database, database:
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                self._check(database)
                if writing or not database.execute("PRAGMA user_version").fetchone()[0]:
                    self._upgrade(database)
                yield database
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            cause = getattr(error, "strerror", None) or error
            message = f"{self.path} can't be used: {cause}; what was saved before is unchanged"
            raise Failure(503, "store_unusable", message) from error

    def _check(self, database: sqlite3.Connection) -> None:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"it has format {version}, which needs a newer edgespec")
        if not self._is_checked and database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("it is damaged")
        self._is_checked = True

    def _upgrade(self, database: sqlite3.Connection) -> None:
        if steps := _UPGRADES.get(database.execute("PRAGMA user_version").fetchone()[0]):
            # Deleted notes would live on in the copy. One that differs may be the sounder of the two.
            if self._spare.exists() and filecmp.cmp(self.path, self._spare, shallow=False):
                self._spare.unlink()
            for statement in (*steps, f"PRAGMA user_version = {FORMAT_VERSION}"):
                database.execute(statement)


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
    database.execute("PRAGMA synchronous = EXTRA")
    database.execute("PRAGMA secure_delete = ON")
    return database
