"""The file of saved reports: its format, its spare copy, and what is done when it is damaged.

SQLite's journal covers a crash or a full disk. For damage, the whole file is checked before each use, and copied
after each change. A damaged file is set aside, never written to or deleted, and the spare takes its place.
"""

import hashlib
import itertools
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edgespec.server.failures import Failure
from edgespec.system.disk import locked, sync_folder

log = logging.getLogger("edgespec")

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"ESrp")
_LOCK_SECONDS = 20
# Each row ends with a checksum of the rest, since SQLite doesn't notice a changed value.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE templates (digest TEXT PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL, checksum TEXT NOT NULL);
CREATE TABLE revisions (
    report TEXT NOT NULL,
    revision INTEGER NOT NULL,
    saved TEXT NOT NULL,
    template TEXT NOT NULL,
    content TEXT NOT NULL,
    checksum TEXT NOT NULL,
    PRIMARY KEY (report, revision)
);
"""
_ROWS = (
    "SELECT digest, name, source, checksum FROM templates",
    "SELECT report, revision, saved, template, content, checksum FROM revisions",
)
# The last is for a table that isn't there.
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def with_checksum(*values: object) -> tuple[object, ...]:
    return *values, hashlib.sha256("\0".join(map(str, values)).encode(errors="surrogateescape")).hexdigest()[:16]


def _unusable(message: str) -> Failure:
    return Failure(503, "store_unusable", message)


class Database:
    def __init__(self, folder: Path) -> None:
        self.path, self._spare = folder / "saved.sqlite", folder / "spare.sqlite"
        self._scratch = folder / "copy.partial"  # only the lock's holder writes it
        self._spare_fault = ""
        self._spare_is_fresh = False

    def notices(self) -> list[str]:
        """What users should know, for as long as it holds."""
        notices = [
            f"The saved reports' file was damaged, and its spare copy has taken over. Check that your latest changes "
            f"are here, then remove {damaged}."
            for damaged in sorted(self.path.parent.glob("damaged-*.sqlite"))
        ]
        return [*notices, *filter(None, [self._spare_fault])]

    @contextmanager
    def opened(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction on a file that is known to be sound."""
        try:
            if not (writing or self.path.exists() or self._spare.exists()):
                with closing(sqlite3.connect(":memory:")) as nothing_saved:
                    yield nothing_saved.executescript(_SCHEMA).connection
                return
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locked(self.path.with_name("lock"), bool):
                self._make_sound()
                with closing(_connect(self.path)) as database, database:
                    database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    yield database
                # At first too, in case the last process was killed between a change and its copy.
                if writing or not self._spare_is_fresh:
                    self._refresh_spare()
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise _unusable(f"{self.path} can't be used: {cause}; what was saved before is unchanged") from error

    def _make_sound(self) -> None:
        exists = self.path.exists()
        if exists and _is_sound(self.path):
            return
        if not exists and not self._spare.exists():
            # Made elsewhere and moved in, so that an empty file here can only be a damaged one.
            with self._new_scratch(), closing(_connect(self._scratch)) as database:
                database.execute("PRAGMA journal_mode = OFF")
                database.executescript(_SCHEMA)
            self._move_in(self.path)
            for folder in self.path.parents[1:3]:  # the store's folder may be new, and so may the home
                sync_folder(folder)
            return
        if not (self._spare.exists() and _is_sound(self._spare)):
            raise _unusable(
                f"{self.path} is damaged or missing, and so is its spare. Nothing has been changed. "
                "Restore the folder from a backup, or move it away to start anew"
            )
        with self._new_scratch():
            shutil.copyfile(self._spare, self._scratch)
        if exists:
            self._set_aside()
        self._move_in(self.path)
        log.warning("%s was damaged or missing, and has been restored from its spare", self.path)

    def _set_aside(self) -> None:
        names = (self.path.with_name(f"damaged-{number}.sqlite") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        with suppress(FileNotFoundError):  # or SQLite would play it back into the restored file
            Path(f"{self.path}-journal").rename(f"{aside}-journal")
        self.path.rename(aside)

    def _refresh_spare(self) -> None:
        """The change itself is safe by now, so a failure here is only a notice."""
        try:
            with self._new_scratch():
                shutil.copyfile(self.path, self._scratch)
            self._move_in(self._spare)
        except OSError as error:
            self._spare_is_fresh = False
            self._spare_fault = f"The saved reports' spare copy can't be brought up to date: {error.strerror}."
        else:
            self._spare_is_fresh, self._spare_fault = True, ""

    @contextmanager
    def _new_scratch(self) -> Iterator[None]:
        self._scratch.unlink(missing_ok=True)
        self._scratch.touch(mode=0o600)
        try:
            yield
            with self._scratch.open("rb+") as file:
                os.fsync(file.fileno())
        except BaseException:
            self._scratch.unlink(missing_ok=True)
            raise

    def _move_in(self, path: Path) -> None:
        self._scratch.replace(path)
        sync_folder(path.parent)


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
    try:
        database.text_factory = lambda data: data.decode(errors="surrogateescape")
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("PRAGMA secure_delete = ON")
    except BaseException:
        database.close()
        raise
    return database


def _is_sound(path: Path) -> bool:
    """Raises where the fault may not be the file's, and for a newer format, which isn't ours to judge."""
    try:
        with closing(_connect(path)) as database:
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                return False
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise _unusable(f"{path} has format {version}, which needs a newer edgespec")
            if database.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                return False
            return all(row == with_checksum(*row[:-1]) for query in _ROWS for row in database.execute(query))
    except UnicodeDecodeError:  # SQLite's own message quoted a damaged schema
        return False
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES:
            return False
        raise
