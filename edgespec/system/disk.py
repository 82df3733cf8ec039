"""Locks and syncs, for files that other processes share and that a power cut may catch.

The system drops a lock when its process dies, so none is ever stale.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import filelock

    @contextmanager
    def locked(path: Path, on_busy: Callable[[], object]) -> Iterator[None]:
        lock = filelock.FileLock(path)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            on_busy()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    # Windows can't open a folder, and refuses by itself to delete a file that is open.
    @contextmanager
    def turn_in(folder: Path) -> Iterator[None]:
        yield

    def claim(file: IO[bytes]) -> None:
        return

    def remove_if_abandoned(path: Path) -> None:
        with suppress(OSError):
            path.unlink()

    def sync_folder(folder: Path) -> None:
        return

else:
    import fcntl

    @contextmanager
    def _opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
        handle = os.open(path, flags, 0o666)
        try:
            yield handle
        finally:
            os.close(handle)

    @contextmanager
    def locked(path: Path, on_busy: Callable[[], object]) -> Iterator[None]:
        """Hold this lock file. If someone else does, call `on_busy`, which may raise, and then wait."""
        with _opened(path, os.O_RDWR | os.O_CREAT) as handle:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_busy()
                fcntl.flock(handle, fcntl.LOCK_EX)
            except OSError:  # phones' shared storage and some network drives have no locks
                pass
            yield

    @contextmanager
    def turn_in(folder: Path) -> Iterator[None]:
        """Wait for other writers in a folder of the user's, where a lock file would be litter."""
        with _opened(folder) as handle:
            with suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_EX)
            yield

    def claim(file: IO[bytes]) -> None:
        """Mark a scratch file as being written, for as long as it is open."""
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def remove_if_abandoned(path: Path) -> None:
        """Delete a scratch file that no living process has claimed."""
        with suppress(OSError), _opened(path) as handle:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()

    def sync_folder(folder: Path) -> None:
        """Make its renames outlast a power cut, where the file system can."""
        with suppress(OSError), _opened(folder) as handle:
            os.fsync(handle)
