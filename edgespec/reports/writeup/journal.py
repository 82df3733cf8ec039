"""The model's work on an unfinished write-up, so that a run which was killed goes on from there.

It is JSON Lines of {"format": 1, "key": digest of a question, "value": its answer}, each with a "check" as in
checksummed_json.py. A line that is torn, damaged or of another format is ignored, and its work redone.
"""

import contextlib
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edgespec.reports.stored.report import digest_of
from edgespec.system.checksummed_json import dump_checksummed, load_checksummed

log = logging.getLogger("edgespec")

FORMAT_VERSION = 1
_KEPT_SECONDS = 7 * 24 * 3600


class Journal:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path, answers last as long as this object."""
        self._path, self._values = path, dict[str, Any]()
        with contextlib.suppress(OSError):
            entries = map(load_checksummed, path.read_bytes().split(b"\n") if path else ())
            self._values = {one["key"]: one["value"] for one in entries if one.get("format") == FORMAT_VERSION}

    def __len__(self) -> int:
        return len(self._values)

    def answer(self, question: object, compute: Callable[[], Any]) -> Any:
        """`question` is all that the answer depends on. The answer must be JSON."""
        if (key := digest_of(question)) not in self._values:
            self._values[key] = compute()
            self._append({"format": FORMAT_VERSION, "key": key, "value": self._values[key]})
        return self._values[key]

    def discard(self) -> None:
        """With any beside it that were abandoned, since they hold notes."""
        with contextlib.suppress(OSError):
            if self._path:
                self._path.unlink(missing_ok=True)
                for other in self._path.parent.iterdir():
                    if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                        other.unlink()

    def _append(self, entry: dict[str, Any]) -> None:
        if not self._path:
            return
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(b"\n" + dump_checksummed(entry))  # on a line of its own, even after a torn one
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            log.warning("this write-up can't be resumed if it stops: %s: %s", self._path, error.strerror)
            self._path = None


def journal_in(home: Path, *job: object) -> Journal:
    return Journal(home / "write-ups" / f"{digest_of(*job)}.jsonl")
