"""Locks and syncs, for files that other processes share and that a power cut may catch.

The system drops a lock when its process dies, so none is ever stale.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def locked(path: Path, on_busy: Callable[[], object]) -> Iterator[None]:
    """Hold this lock file. If someone else does, call `on_busy`, which may raise, and then wait."""
    import filelock  # slow to import, and only pulls and batches need it

    lock = filelock.FileLock(path)
    with ExitStack() as held:
        try:
            held.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            on_busy()
            held.enter_context(lock)
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    handle = os.open(path, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


def _flock(handle: int, *, wait: bool) -> None:
    """For what can have no lock file. Windows refuses by itself to delete a file that is open."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


@contextmanager
def turn_in(folder: Path) -> Iterator[None]:
    """Wait for other writers in a folder of the user's, where a lock file would be litter."""
    with ExitStack() as held:
        with suppress(OSError):  # Windows can't open a folder, and some network drives have no locks
            _flock(held.enter_context(_opened(folder)), wait=True)
        yield


def claim(file: IO[bytes]) -> None:
    """Mark a scratch file as being written, for as long as it is open."""
    with suppress(OSError):
        _flock(file.fileno(), wait=False)


def remove_if_abandoned(path: Path) -> None:
    """Delete a scratch file that no living process has claimed."""
    with suppress(OSError):
        with _opened(path) as handle:
            _flock(handle, wait=False)
        path.unlink()


def sync_folder(folder: Path) -> None:
    """Make its renames outlast a power cut, where the file system can."""
    with suppress(OSError), _opened(folder) as handle:
        os.fsync(handle)
