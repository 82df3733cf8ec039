"""The texts that a user has chosen to keep as draft memory. They are stored as text, so any model can use them."""

import hashlib
import logging
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from edgespec.errors import EdgespecError, InputError
from edgespec.system.home import cache_folder, files_in

log = logging.getLogger("edgespec")

FORMAT_VERSION = 1
# About two million tokens, whose index takes 16 MB. Taught texts are never dropped, so more is refused.
MAX_TAUGHT_BYTES = 8_000_000
# About 2,000 reports. The oldest replies make way for new ones.
MAX_REPLY_BYTES = 1_000_000

_SCHEMA = """
CREATE TABLE IF NOT EXISTS texts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('taught', 'reply')),
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    added TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    text TEXT NOT NULL,
    UNIQUE (kind, digest)
)"""
Kind = Literal["taught", "reply"]


@dataclass(frozen=True)
class Entry:
    id: int
    kind: Kind
    name: str
    digest: str
    bytes: int
    added: str


class MemoryStore:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = home / "memory" / "texts.sqlite"

    def teach(self, named_texts: Iterable[tuple[str, str]], *, replace: bool = False) -> int:
        """Keep all the texts or none. Return how many were new. With `replace`, other texts of their names go."""
        texts = list(named_texts)
        with self._transaction() as database:
            if replace:
                self._delete(database, self.earlier_versions(texts))
            added = sum(_insert(database, "taught", name, text) for name, text in texts)
            total = database.execute("SELECT total(bytes) FROM texts WHERE kind = 'taught'").fetchone()[0]
            if total > MAX_TAUGHT_BYTES:
                raise InputError(
                    f"draft memory holds up to {MAX_TAUGHT_BYTES:,} bytes of taught text, and this would make "
                    f"{total:,.0f}; nothing was added"
                )
        return added

    def earlier_versions(self, named_texts: Collection[tuple[str, str]]) -> list[Entry]:
        """Taught texts that have one of these names, and none of these contents."""
        names, digests = {name for name, _ in named_texts}, {_digest(text.encode()) for _, text in named_texts}
        return [
            one for one in self.entries() if one.kind == "taught" and one.name in names and one.digest not in digests
        ]

    def remove(self, entries: Collection[Entry]) -> None:
        with self._transaction() as database:
            self._delete(database, entries)

    def _delete(self, database: sqlite3.Connection, entries: Collection[Entry]) -> None:
        if entries:
            database.executemany("DELETE FROM texts WHERE id = ?", [(one.id,) for one in entries])
            for path in self.cached_files("indexes"):  # they hold the same texts, as tokens
                path.unlink(missing_ok=True)

    def cached_files(self, name: str = "*") -> dict[Path, os.stat_result]:
        """Raises if some can't be seen."""
        from edgespec.system.cache import cached_files  # with numpy, which the other commands needn't wait for

        for folder in filter(Path.is_dir, files_in(cache_folder(self.home))):
            files_in(folder)
        return cached_files(self.home, name)

    def remember(self, reply: str) -> None:
        if len(reply.encode()) > MAX_REPLY_BYTES:  # it would push out all the others, and then itself
            raise EdgespecError(f"it is longer than the {MAX_REPLY_BYTES:,} bytes kept for replies")
        with self._transaction() as database:
            _insert(database, "reply", "", reply)
            database.execute(
                """DELETE FROM texts WHERE id IN (
                       SELECT id FROM (SELECT id, sum(bytes) OVER (ORDER BY id DESC) AS newer
                                       FROM texts WHERE kind = 'reply') WHERE newer > ?)""",
                (MAX_REPLY_BYTES,),
            )

    def entries(self) -> list[Entry]:
        """Oldest first."""
        rows = self._read("SELECT id, kind, name, digest, bytes, added FROM texts ORDER BY id")
        if not all(map(_is_entry, rows)):
            raise self._damaged("an entry is malformed")
        return [Entry(*row) for row in rows]

    def texts(self, first_id: int, last_id: int) -> list[str]:
        """SQLite has no checksums, so each text is held to its digest. One that has rotted is left out."""
        query = "SELECT CAST(text AS BLOB), digest FROM texts WHERE id BETWEEN ? AND ? ORDER BY id"
        rows = self._read(query, first_id, last_id)
        whole = [data for data, digest in rows if data is not None and _digest(data) == digest]
        if len(whole) < len(rows):
            log.warning(
                "draft memory at %s is damaged: %d of its texts can't be used", self.path, len(rows) - len(whole)
            )
        return [data.decode() for data in whole]

    def taught(self) -> list[tuple[str, str]]:
        """As `teach` takes them."""
        entries = [one for one in self.entries() if one.kind == "taught"]
        return [(one.name, text) for one in entries for text in self.texts(one.id, one.id)]

    def clear(self) -> None:
        """Delete the texts, and the caches: indexes, prefixes and calibration."""
        try:
            files = [self.path, self.path.with_name(f"{self.path.name}-journal"), *self.cached_files()]
            for path in files:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise EdgespecError(f"can't delete {error.filename}: {error.strerror}") from error
        for folder in [*{path.parent for path in files}, cache_folder(self.home)]:
            with suppress(OSError):  # it holds something that isn't ours
                folder.rmdir()

    def _read(self, query: str, *parameters: int) -> list[Any]:
        if self.path not in files_in(self.path.parent):
            return []
        with self._connection() as database:
            return database.execute(query, parameters).fetchall() if self._version(database) else []

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection(create=True) as database, database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            if not self._version(database):
                database.execute(_SCHEMA)
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield database

    @contextmanager
    def _connection(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
            if not os.access(self.path, os.R_OK, effective_ids=os.access in os.supports_effective_ids):
                self.path.open("rb").close()  # SQLite's own error wouldn't say why
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                database.execute("PRAGMA temp_store = MEMORY")  # a phone has no /tmp
                yield database
        except MemoryError:  # the whole store is a few megabytes, so SQLite has read a wrong length
            raise self._damaged("a record is impossibly long") from None
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            if type(error) in (sqlite3.DatabaseError, UnicodeDecodeError):
                raise self._damaged(str(error)) from error
            raise EdgespecError(f"draft memory at {self.path} can't be used: {_one_line(str(error))}") from error

    def _damaged(self, cause: str) -> EdgespecError:
        return EdgespecError(f"draft memory at {self.path} is damaged ({_one_line(cause)}); move it away to start anew")

    def _version(self, database: sqlite3.Connection) -> int:
        # One statement, so that another process can't create the table between the two.
        query = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        version, tables = database.execute(query).fetchone()
        if version > FORMAT_VERSION:
            raise EdgespecError(f"draft memory at {self.path} has format {version}, which needs a newer edgespec")
        if not version and tables:
            raise self._damaged("it has no format number")
        return int(version)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _one_line(message: str) -> str:
    """SQLite's messages may quote the damaged bytes."""
    return re.split(r"[\x00-\x1f]| with text", message)[0]


def _is_entry(row: tuple[object, ...]) -> bool:
    match row:
        case (int(number), "taught" | "reply", str(), str(digest), int(), str()):
            return 0 < number < 2**32 and bool(re.fullmatch("[0-9a-f]{64}", digest))
    return False


def _insert(database: sqlite3.Connection, kind: Kind, name: str, text: str) -> int:
    """Return 0 if it was there already. A copy that has rotted is mended."""
    data = text.encode()
    return database.execute(
        """INSERT INTO texts (kind, name, digest, bytes, text) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (kind, digest) DO UPDATE SET text = excluded.text WHERE text IS NOT excluded.text""",
        (kind, name, _digest(data), len(data), text),
    ).rowcount
