"""What a batch has finished, and which files it has written.

Version 1 is JSON Lines. The first line is {"edgespec_batch": 1, "input": the input file's name}. The others are

    {"row": digest of the note and its columns, "setup": {"template": ..., "model": ...}, "report": {...}}
    {"file": name, "digest": of its bytes, "shows": digest of what it was made from}

Each also has a "check", as in checksummed_json.py. A line reaches the disk before the file that it speaks of.
One that is torn or damaged is ignored, and its work redone.
"""

import dataclasses
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.batch.files import blaming, write_whole
from edgespec.reports.report import Flag, Report
from edgespec.reports.template import Template
from edgespec.system.checksummed_json import dump_checksummed, load_checksummed

VERSION = 1
_NO_DIGEST = "unknown"
_MARK = "edgespec_batch"

Setup = dict[str, str]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.input: str | None = None
        self.rows: dict[str, dict[str, Any]] = {}
        # For each name, what each version of the file showed, by its digest. The latest is last.
        self.files: dict[str, dict[str, str]] = {}
        self.is_damaged = False
        if path.exists():
            self._read()

    def _read(self) -> None:
        first, *entries = map(load_checksummed, self.path.read_bytes().removesuffix(b"\n").split(b"\n"))
        if first.get(_MARK, VERSION) != VERSION:
            raise InputError(f"the journal {self.path} needs a newer edgespec; delete it to start the batch again")
        self.input, self.is_damaged = first.get("input"), _MARK not in first
        for entry in entries:
            self._note(entry)

    def _note(self, entry: dict[str, Any]) -> None:
        match entry:
            case {"row": str(row), "setup": dict(), "report": dict(report)} if _is_report(report):
                self.rows[row] = entry
            case {"file": str(name), "digest": str(digest), "shows": str(shows)} if Path(name).name == name:
                versions = self.files.setdefault(name, {})
                versions.pop(digest, None)
                versions[digest] = shows
            case _:
                self.is_damaged = True

    def assume_edited(self, name: str) -> None:
        """For a file whose line may have been lost: it is then neither in the way nor written over."""
        self.files.setdefault(name, {_NO_DIGEST: ""})

    def report(self, row: str, key: str | int | None, template: Template) -> Report:
        stored = self.rows[row]["report"]
        flags = [Flag(**flag) for flag in stored["flags"]]
        return Report(key, stored["note"], template, stored["record"], stored["evidence"], flags, stored["prose"])

    def add_report(self, row: str, setup: Setup, report: Report) -> None:
        stored = {"note": report.note, "record": report.record, "evidence": report.evidence, "prose": report.prose}
        flags = [dataclasses.asdict(flag) for flag in report.flags]
        self._append({"row": row, "setup": setup, "report": stored | {"flags": flags}})

    def add_file(self, name: str, digest: str, shows: str) -> None:
        self._append({"file": name, "digest": digest, "shows": shows})

    def rewrite(self, input_name: str, rows: Collection[str]) -> None:
        """Keep only these rows, so that a note deleted from the input doesn't live on here."""
        self.input, self.rows = input_name, {row: entry for row, entry in self.rows.items() if row in rows}
        entries = [{_MARK: VERSION, "input": input_name}, *self.rows.values()]
        for name, versions in self.files.items():
            # The one before the latest is still on disk if a kill came between the line and the file.
            entries += [{"file": name, "digest": one, "shows": shows} for one, shows in list(versions.items())[-2:]]
        write_whole(self.path, b"".join(map(dump_checksummed, entries)), mode=0o600)

    def _append(self, entry: dict[str, Any]) -> None:
        with blaming(self.path), self.path.open("ab") as file:
            file.write(dump_checksummed(entry))
            file.flush()
            os.fsync(file.fileno())
        self._note(entry)


def _is_report(stored: dict[str, Any]) -> bool:
    match stored:
        case {"note": str(), "record": dict(), "evidence": dict(), "flags": list(flags), "prose": dict()}:
            return all(isinstance(flag, dict) and flag.keys() == {"field", "reason"} for flag in flags)
    return False
