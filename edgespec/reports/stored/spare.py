"""Version 1 of the saved reports had a checksum in each row, and a spare copy. Both serve the upgrade."""

import hashlib
import itertools
import logging
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edgespec.system.disk import locked, sync_folder

log = logging.getLogger("edgespec")

NAME = "spare.sqlite"


def sound_copy(path: Path, newest: int) -> Path:
    """The file, or its spare if only that is sound. `newest` is the last version that we can read."""
    if not (spare := path.with_name(NAME)).exists() or _is_sound(path, newest):
        return path
    if not _is_sound(spare, newest):
        raise sqlite3.DatabaseError("it is damaged or missing, and so is its spare")
    return spare


def retire_spare(path: Path, newest: int) -> None:
    """Or deleted notes would live on in it. A damaged file is set aside, and never deleted."""
    if not (spare := path.with_name(NAME)).exists():
        return
    with locked(path.with_name("lock"), bool):
        if sound_copy(path, newest) == spare:
            names = (path.with_name(f"damaged-{number}.sqlite") for number in itertools.count(1))
            aside = next(name for name in names if not name.exists())
            for ending in ("-journal", ""):  # SQLite would play its journal back into the spare
                with suppress(FileNotFoundError):
                    Path(f"{path}{ending}").rename(f"{aside}{ending}")
            spare.rename(path)
            log.warning("%s was damaged or missing, and has been restored from its spare", path)
        spare.unlink(missing_ok=True)
        sync_folder(path.parent)


def _is_sound(path: Path, newest: int) -> bool:
    """Raises where the fault may not be the file's."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path)) as database:
            database.text_factory = lambda data: data.decode(errors="surrogateescape")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > newest:
                raise ValueError(f"it has format {version}, which needs a newer edgespec")
            if version != 1:  # the number itself may be what is damaged
                return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'keys'").fetchone())
            rows = itertools.chain(*(database.execute(f"SELECT * FROM {one}") for one in ("templates", "revisions")))
            is_whole = database.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok"
            return is_whole and all(row[-1] == _checksum(row[:-1]) for row in rows)
    except UnicodeDecodeError:  # SQLite's own message quoted a damaged schema
        return False
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return False
        raise


def _checksum(values: tuple[object, ...]) -> str:
    return hashlib.sha256("\0".join(map(str, values)).encode(errors="surrogateescape")).hexdigest()[:16]
