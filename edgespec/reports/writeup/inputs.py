"""The files and folders that `write` is given, as notes and saved reports."""

import dataclasses
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.batch.inputs import Inputs
from edgespec.reports.extraction.subject import built_in_lexicons
from edgespec.reports.merging.gathering import Gathering
from edgespec.reports.merging.sources import RECORD_FILES, gather
from edgespec.reports.outcome import BadRow
from edgespec.reports.sources.notes import ReadOptions, read_bytes
from edgespec.reports.sources.rows import Note
from edgespec.reports.stored import journal, store
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.selection import Selection
from edgespec.reports.stored.templates import Templates
from edgespec.reports.template import Template
from edgespec.reports.writeup.reading import any_trade, fitting_template

log = logging.getLogger("edgespec")

_BULLET = re.compile(r"\s*(?:[-*\u2022]|\d{1,3}[.)]) +")


@dataclass(frozen=True)
class Given:
    sources: list[Note | StoredReport]
    unread: list[BadRow]
    files: list[Path]


def read_given(paths: Sequence[Path], piped: bytes, template: Template | None, options: ReadOptions) -> Given:
    """Without a template, the notes choose one, which then says what the other columns hold."""
    if template is None:
        known = (any_trade(), *(one for one, _ in built_in_lexicons()))
        columns = tuple(dict.fromkeys(name for one in known for name in one.note_columns))
        was_disabled, log.disabled = log.disabled, True  # or each warning would come twice
        try:
            first = _read(paths, piped, dataclasses.replace(any_trade(), note_columns=columns), options)
        finally:
            log.disabled = was_disabled
        fitting = fitting_template([one.text for one in first.sources if isinstance(one, Note)])
        return _read(paths, piped, dataclasses.replace(fitting, note_columns=columns), options)
    return _read(paths, piped, template, options, template)


def _read(paths: Sequence[Path], piped: bytes, template: Template, options: ReadOptions, *named: Template) -> Given:
    inputs = Inputs(template, options, Gathering(Templates(named)))
    files = [path for path in paths if not _holds_saved_reports(path)]
    for path in paths:
        if path not in files:
            gather(path, inputs.exported)
    if files[1:] or (files and files[0].is_dir()):
        inputs.read_many(files, None)
    elif files or piped:
        file = next(iter(files), None)
        text = inputs.read_one(read_bytes(file) if file else piped, str(file or "the piped input"), file)
        inputs.rows += _notes_in(text or "")
    notes = [row for row in inputs.rows if isinstance(row, Note)]
    for note in notes:
        if note.left_out:
            log.warning("%s is left out, as %s", note.place, note.left_out)
    kept = [note for note in notes if not note.left_out and (note.given or any(map(str.isalnum, note.text)))]
    unread = [row for row in inputs.rows if isinstance(row, BadRow) and not row.left_out]
    for note in notes:
        if not note.left_out and not note.given and not any(map(str.isalnum, note.text)):
            log.warning("%s is left out, as its note is empty", note.place)
    for problem in inputs.exported.problems:
        log.warning("not taken from %s", problem)
    sources: list[Note | StoredReport] = [*Selection().of(inputs.exported.reports), *kept]
    if not sources:
        cause = f": {unread[0].place}: {unread[0].error}" if unread else ""
        raise InputError(f"there are no notes to write from{cause}")
    return Given(sources, unread, inputs.files)


def _holds_saved_reports(path: Path) -> bool:
    if path.is_dir():
        return any((path / name).exists() for name in (journal.NAME, str(store.FILE), store.FILE.name, *RECORD_FILES))
    return path.suffix == store.FILE.suffix


def _notes_in(text: str) -> list[Note]:
    """Each paragraph is a note, or each line where it is a list or the only paragraph. Its id is its line's number."""
    paragraphs = list(re.finditer(r"\S.*?(?=\n\s*\n|\s*\Z)", text, re.DOTALL))
    notes = []
    for paragraph in paragraphs:
        first, lines = text.count("\n", 0, paragraph.start()) + 1, paragraph[0].split("\n")
        is_list = not paragraphs[1:] or all(map(_BULLET.match, lines))
        for number, note in enumerate(lines if is_list else [paragraph[0]], first):
            bullet = _BULLET.match(note)
            notes.append(Note(number, f"line {number}", note[bullet.end() if bullet else 0 :].strip()))
    return [note for note in notes if any(map(str.isalnum, note.text))]
