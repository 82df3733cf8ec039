"""Writing a batch's files without ever replacing what someone else wrote in them."""

import logging
from collections.abc import Callable
from pathlib import Path

from edgespec.reports.batch.files import free_path, write_whole
from edgespec.reports.merging.sources import RECORD_FILES, file_digest
from edgespec.reports.stored.journal import Journal
from edgespec.reports.stored.report import digest_of

log = logging.getLogger("edgespec")

_NO_DIGEST = "unknown"


class Files:
    """The journal has the digest of each file as we wrote it, and what it showed."""

    def __init__(self, folder: Path, journal: Journal) -> None:
        self._folder, self._journal = folder, journal

    def assume_edited(self, name: str) -> None:
        """For a file whose line may have been lost: it is then neither in the way nor written over."""
        self._journal.files.setdefault(name, {_NO_DIGEST: ""})

    def shown(self, name: str) -> str:
        """What it showed when we last wrote it."""
        return next(reversed(self._journal.files.get(name, {}).values()), "")

    def is_edited(self, name: str) -> bool:
        known, digest = self._journal.files.get(name), file_digest(self._folder / name)
        return bool(known and digest and digest not in known)

    def is_current(self, name: str, shows: str) -> bool:
        return self._journal.files.get(name, {}).get(file_digest(self._folder / name)) == shows

    def would_lose(self, name: str, data: bytes) -> bool:
        return self.is_edited(name) and file_digest(self._folder / name) != digest_of(data)

    def write(self, name: str, shows: str, render: Callable[[], bytes]) -> None:
        """An edited file is kept under another name."""
        if self.is_current(name, shows):
            return
        if self.would_lose(name, data := render()):
            log.warning("%s was edited, and is kept as %s", self._folder / name, self.keep_as(name, "edited"))
        self._journal.add_file(name, digest_of(data), shows)
        write_whole(self._folder / name, data, self._mode_for(name))

    def _mode_for(self, name: str) -> int:
        """A new file is no more open than the records, or than the page of which it is another version."""
        path, mode = self._folder / name, 0o666
        for related in (path.with_stem(path.stem.rsplit("~", 1)[0] or path.stem), self._folder / RECORD_FILES[0]):
            mode &= related.stat().st_mode if related.name in self._journal.files and related.exists() else mode
        return mode | 0o600

    def keep_as(self, name: str, word: str) -> str:
        """A copy, so that there is no moment without the file, and the next one has its mode."""
        path = self._folder / name
        data, kept = path.read_bytes(), path.with_stem(f"{path.stem}~{word}")
        if file_digest(kept) != digest_of(data):  # or a kill came just after it was made
            write_whole(kept := free_path(self._folder, kept.stem, path.suffix), data, path.stat().st_mode)
        return kept.name

    def remove(self, name: str) -> None:
        if self.is_edited(name):
            log.warning("%s was edited, so it stays", self._folder / name)
        else:
            (self._folder / name).unlink(missing_ok=True)
        del self._journal.files[name]
