"""Which installed models have been read whole on this machine, so that only their first load pays for it."""

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path

from edgespec.system.home import cache_folder

FORMAT_VERSION = 1


def stamp_of(files: Iterable[Path], checksum: object) -> bytes:
    """A copy can keep a file's size and modified time, but not its inode or changed time. A disk image keeps all."""
    machine = b""
    with contextlib.suppress(OSError):
        machine = Path("/etc/machine-id").read_bytes()
    statuses = [(one.st_size, one.st_mtime_ns, one.st_ctime_ns, one.st_ino) for one in map(Path.stat, files)]
    return hashlib.sha256(ascii((FORMAT_VERSION, machine, statuses, checksum)).encode()).digest()


class Verifications:
    """One that is torn, missing or can't be written only costs another reading of the model."""

    def __init__(self, home: Path) -> None:
        self._folder = cache_folder(home) / "verified"

    def holds(self, model: Path, stamp: bytes) -> bool:
        with contextlib.suppress(OSError):
            return self._path(model).read_bytes() == stamp
        return False

    def keep(self, model: Path, stamp: bytes) -> None:
        with contextlib.suppress(OSError):
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            self._path(model).touch(0o600)
            self._path(model).write_bytes(stamp)

    def forget(self, model: Path) -> None:
        with contextlib.suppress(OSError):
            self._path(model).unlink()

    def _path(self, model: Path) -> Path:
        return self._folder / hashlib.sha256(ascii(model.name).encode()).hexdigest()[:32]
