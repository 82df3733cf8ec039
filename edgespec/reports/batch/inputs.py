"""The files and folders that `report` is given, as one list of rows."""

import dataclasses
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.batch.matching import own_id, recurring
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
        """Exports overlap. Of a row that comes both before `start` and from there on, one version stays."""
        if start == len(self.rows):
            return
        notes = {index: row for index, row in enumerate(self.rows) if isinstance(row, Note) and row.cells}
        new = {index: note for index, note in notes.items() if index >= start}
        again, dropped, same, by_id = defaultdict(list), set(), set(), defaultdict(list)
        for index, note in new.items():
            again[note.cells].append(index)
        for index, note in notes.items():
            if index < start and again.get(note.cells):
                dropped.add(index)
                same.add(again[note.cells].pop())
            elif index < start and (key := own_id(note)) is not None:
                by_id[key].append(index)
        if dropped:
            log.warning("%s repeats %s of the files before it; each gets one report", path, counted(len(same), "row"))
        alone = {key: notes[index] for key, (index, *others) in by_id.items() if not others}
        earlier = {key: (note.text, str(note.today or "")) for key, note in alone.items()}
        for index in (index for index, is_changed in recurring(new, same, earlier).items() if is_changed):
            older, newer = sorted((*by_id[str(new[index].id)], index), key=lambda at: notes[at].saved)
            log.warning("%s is left out, as %s has its id and was saved later", notes[older].place, notes[newer].place)
            dropped.add(older)
        self.rows = [row for index, row in enumerate(self.rows) if index not in dropped]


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
