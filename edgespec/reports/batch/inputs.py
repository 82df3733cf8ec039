"""The files and folders that `report` is given, as one list of rows."""

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.merging.exports import is_export, read_data
from edgespec.reports.merging.gathering import File, Gathering
from edgespec.reports.merging.sources import gather
from edgespec.reports.outcome import BadRow
from edgespec.reports.sources.notes import SUFFIXES, ReadOptions, read_bytes, read_notes
from edgespec.reports.sources.rows import Note
from edgespec.reports.stored.journal import NAME
from edgespec.reports.stored.report import timestamp
from edgespec.reports.template import Template
from edgespec.reports.wording import counted

log = logging.getLogger("edgespec")


@dataclass
class Inputs:
    template: Template
    options: ReadOptions
    exported: Gathering  # reports that were fed back, which no model reads again
    rows: list[Note | BadRow] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)  # which columns were taken for what
    files: list[Path] = field(default_factory=list)  # those found in folders too
    has_unread: bool = False

    def read_one(self, data: bytes, source: str, path: Path | None) -> str | None:
        """Return its text if it is a single note."""
        saved = timestamp(path.stat().st_mtime if path and path.is_file() else None)
        if not self.options.columns and is_export(data):
            if path and path.is_file():
                gather(path, self.exported)
            else:
                read_data(data, File(self.exported, source, source, saved))
            self.readings.append("exported reports, which are taken with their corrections")
            return None
        found = read_notes(data, source, self.template, self.options)
        if isinstance(found, str):
            return found
        self.rows += [dataclasses.replace(row, saved=saved) if isinstance(row, Note) else row for row in found.rows]
        self.readings.append(found.reading)
        return None

    def read_many(self, paths: Sequence[Path], out: Path | None) -> None:
        """A file of one note has its name for an id. One that can't be read doesn't stop the others."""
        found = [one for path in paths for one in _files(path, out)]
        self.files = [path for path, _ in found]
        if not found:
            raise InputError(f"{', '.join(map(str, paths))} holds no files of notes")
        for path, name in {path.resolve(): (path, name) for path, name in found}.values():
            start = len(self.rows)
            try:
                text = self.read_one(read_bytes(path), str(path), path)
            except InputError as error:
                self.rows.append(BadRow(name, str(path), str(error)))
                self.has_unread = True
                continue
            self.rows[start:] = [dataclasses.replace(row, place=f"{path}, {row.place}") for row in self.rows[start:]]
            self._drop_overlap(start, path)
            if text is not None:
                self.rows.append(Note(name, str(path), text.strip(), saved=timestamp(path.stat().st_mtime)))
                self.readings.append("a note from each file of text")

    def _drop_overlap(self, start: int, path: Path) -> None:
        """Exports overlap. The rows from `start` on stand for those that earlier files have too."""
        again = Counter(_identity(row) for row in self.rows[start:] if isinstance(row, Note))
        kept = []
        for row in self.rows[:start] if again else ():
            if isinstance(row, Note) and again[_identity(row)]:
                again[_identity(row)] -= 1
            else:
                kept.append(row)
        if again and len(kept) < start:
            log.warning(
                "%s repeats %s of the files before it; each gets one report", path, counted(start - len(kept), "row")
            )
            self.rows[:start] = kept


def _identity(note: Note) -> object:
    return note.id if note.id_kind == "form" else note.cells


def _files(path: Path, out: Path | None) -> Iterator[tuple[Path, str]]:
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"can't read {path}: there is no such file")
        yield path, path.stem
        return
    if (path / NAME).exists():
        raise InputError(f"{path} is a batch's output; name its records.jsonl, or use `edgespec records`")
    if out and path.resolve() == out.resolve():
        raise InputError(f"{path} can't hold both the notes and their reports; give another --out")
    for root, folders, names in os.walk(
        path, onerror=lambda error: log.warning("%s is left out: %s", error.filename, error.strerror)
    ):
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and not Path(root, name, NAME).exists()
        )
        for file in (Path(root, name) for name in sorted(names) if not name.startswith((".", "~$"))):
            if file.suffix.lower() not in SUFFIXES or not file.is_file():
                log.warning("%s is left out, as it is no note or table; name it to have it read", file)
            elif not (out and file.resolve() == out.resolve()):
                yield file, file.relative_to(path).with_suffix("").as_posix()
