"""Files on their way from the hub. They outlast a pull that is cut short, so that the next one resumes."""

import contextlib
import hashlib
import time
from pathlib import Path

_KEPT_SECONDS = 7 * 24 * 3600


class Downloads:
    """Only for the holder of the store's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._in_use: set[Path] = set()

    def path(self, identity: str) -> Path:
        """Where the start of this content is, or will be."""
        path = self.folder / hashlib.sha256(identity.encode()).hexdigest()[:32]
        self._in_use.add(path)
        return path

    def of_other_pulls(self) -> list[Path]:
        return [path for path in self.folder.glob("*") if path not in self._in_use]

    def drop_stale(self) -> None:
        for path in self.of_other_pulls():
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()

    def drop_own(self) -> None:
        with contextlib.suppress(OSError):
            for path in self._in_use:
                path.unlink(missing_ok=True)
            self.folder.rmdir()
