"""A batch's private journal: the reports that its files don't hold yet, and which files it has written.

Version 2 is JSON Lines. The first line is {"edgespec_batch": 2}, and the others are

    {"stored": a stored report}
    {"file": name, "digest": of its bytes, "shows": what it was made from}
    {"rows": the keys of the rows in a finished document}

Each also has a "check", as in checksummed_json.py. A line reaches the disk before the file that it speaks of. One
that is torn or damaged is ignored, and its work redone. In place of "stored", version 1 had

    {"row": digest of the note and its columns, "setup": {...}, "report": {...}}
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.stored.history import take_templates, with_templates
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.templates import Templates
from edgespec.system.checksummed_json import dump_checksummed, load_checksummed
from edgespec.system.home import blaming, replacing

VERSION = 2
NAME = ".edgespec-journal"
_MARK = "edgespec_batch"


def journal_beside(file: Path) -> Path:
    """Of a batch that goes to one file."""
    return file.with_name(f".{file.name}{NAME}")


class Journal:
    """Only the holder of the batch's lock may write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.reports: list[StoredReport] = []
        self.old_rows: dict[str, dict[str, Any]] = {}  # version 1's reports, which have no ids
        self.rows: list[str] = []
        # For each name, what each version of the file showed, by its digest. The latest is last.
        self.files: dict[str, dict[str, str]] = {}
        self.is_damaged = False
        self._templates = Templates()
        if path.exists():
            self._read()

    def _read(self) -> None:
        first, *entries = map(load_checksummed, self.path.read_bytes().removesuffix(b"\n").split(b"\n"))
        if first.get(_MARK, VERSION) not in (1, VERSION):
            raise InputError(f"the journal {self.path} needs a newer edgespec")
        self.is_damaged = _MARK not in first
        for entry in entries:
            try:
                self._note(entry)
            except InputError:
                self.is_damaged = True

    def _note(self, entry: dict[str, Any]) -> None:
        match entry:
            case {"stored": dict(stored)}:
                take_templates(stored, self._templates)
                self.reports.append(StoredReport.from_json(stored, self._templates))
            case {"row": str(row), "report": {"note": str(), "record": dict()}}:
                self.old_rows[row] = entry["report"]
            case {"file": str(name), "digest": str(digest), "shows": str(shows)} if Path(name).name == name:
                versions = self.files.setdefault(name, {})
                versions.pop(digest, None)
                versions[digest] = shows
            case {"rows": list(rows)}:
                self.rows = rows
            case _:
                self.is_damaged = True

    def add_report(self, stored: StoredReport) -> None:
        self._append({"stored": with_templates(stored, self._templates)})

    def add_file(self, name: str, digest: str, shows: str) -> None:
        self._append(entry := {"file": name, "digest": digest, "shows": shows})
        self._note(entry)

    def rewrite(self, reports: Iterable[StoredReport]) -> None:
        """With only these reports. A finished batch gives none, so no note outlives the user's own files."""
        self._templates, self.reports, self.old_rows = Templates(), [], {}
        with blaming(self.path), replacing(self.path, alone=True) as scratch, scratch.open("wb") as file:
            file.write(dump_checksummed({_MARK: VERSION}) + dump_checksummed({"rows": self.rows}))
            for stored in reports:
                file.write(dump_checksummed({"stored": with_templates(stored, self._templates)}))
            for name, versions in self.files.items():
                # The one before the latest is still on disk if a kill came between the line and the file.
                for digest, shows in list(versions.items())[-2:]:
                    file.write(dump_checksummed({"file": name, "digest": digest, "shows": shows}))
        with contextlib.suppress(OSError):  # version 1 was not private
            self.path.chmod(0o600)

    def _append(self, entry: dict[str, Any]) -> None:
        with blaming(self.path), self.path.open("ab") as file:
            file.write(dump_checksummed(entry))
            file.flush()
            os.fsync(file.fileno())
