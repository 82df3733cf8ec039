"""The reports in a batch, a home or an exported file. Nothing here writes to any of them."""

import contextlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.errors import EdgespecError, InputError
from edgespec.reports.merging.cells import typed
from edgespec.reports.merging.exports import is_export, read_export
from edgespec.reports.merging.gathering import File, Gathering
from edgespec.reports.merging.lines import objects_in
from edgespec.reports.merging.tables import header_score
from edgespec.reports.render.formats import RECORD_FORMATS
from edgespec.reports.sources.delimited import read_delimited
from edgespec.reports.sources.notes import decoded, read_bytes
from edgespec.reports.stored import spare
from edgespec.reports.stored.journal import NAME, Journal, journal_beside
from edgespec.reports.stored.report import digest_of, timestamp
from edgespec.reports.stored.store import FILE, ReportStore
from edgespec.reports.stored.upgrade import completed, unkeyed

log = logging.getLogger("edgespec")

RECORD_FILES = tuple(f"records.{form}" for form in RECORD_FORMATS)
_SQLITE = b"SQLite format 3\0"


def file_digest(path: Path) -> str:
    """Empty if there is nothing to lose."""
    return digest_of(path.read_bytes()) if path.is_file() and path.stat().st_size else ""


def gather_all(sources: Sequence[Path], into: Gathering) -> Gathering:
    """One that can't be read doesn't stop the others. Folders go first, as a file may hold only edits to theirs."""
    for source in sorted(sources, key=lambda source: not source.is_dir()):
        try:
            gather(source, into)
        except (EdgespecError, OSError) as error:
            if len(sources) == 1:
                raise
            into.problems.append(f"{source}: {getattr(error, 'strerror', None) or error}")
    return into


def gather(source: Path, into: Gathering) -> None:
    if source.is_dir():
        return _gather_folder(source, into)
    data = read_bytes(source)
    if data.startswith(_SQLITE):
        return _gather_store(source, into)
    if (journal := journal_beside(source)).exists() and not is_export(data):  # a document
        if not (opened := Journal(journal)).reports and not opened.old_rows:
            raise InputError(f"{source} is a document, which holds no records; give a batch's folder or a table")
        return gather_journal(opened, source, into)
    if source.name in RECORD_FILES and source.with_name(NAME).exists():
        journal = source.with_name(NAME)
    if journal.exists() and (opened := Journal(journal)).old_rows:  # it shows which values were edited
        gather_journal(opened, source.with_suffix(".jsonl") if journal.name == NAME else source, into)
    return read_export(source, into)


def _gather_folder(folder: Path, into: Gathering) -> None:
    for store in (folder / FILE, folder / FILE.name):
        if store.is_file() or store.with_name(spare.NAME).is_file():
            return _gather_store(store, into)
    files = [folder / name for name in RECORD_FILES if (folder / name).is_file()]
    if (folder / NAME).exists() or files:
        gather_batch(Journal(folder / NAME), files, into)
    # Single reports, other exports, and what devices have sent.
    found = (one for one in sorted(folder.iterdir()) if one not in files and not re.search(r"^[.~]|~edited", one.name))
    others = [one for one in found if _holds_reports(one)]
    gather_all(others, into)
    if not (files or others or (folder / NAME).exists()):
        if not any((folder / name).is_dir() for name in ("models", "cache", "memory")):
            raise InputError(f"{folder} is neither a batch's folder nor a home, and holds no exported reports")
        log.warning("the home %s has no saved reports", folder)
    return None


def _holds_reports(path: Path) -> bool:
    if path.is_dir():
        return not path.is_symlink() and any((path / name).is_file() for name in (NAME, str(FILE), *RECORD_FILES))
    return path.suffix.lower().lstrip(".") in RECORD_FORMATS and is_export(read_bytes(path))


def _gather_store(path: Path, into: Gathering) -> None:
    for stored in ReportStore(path).all():
        into.reports.add(stored)


def gather_batch(
    journal: Journal, files: Sequence[Path], into: Gathering, ids: Mapping[str, Any] | None = None
) -> None:
    """`files` are its files of records. Each holds every report, so of those that are unedited one is enough."""
    if journal.old_rows:
        gather_journal(journal, next(iter(files), journal.path), into, ids)
    edited = [path for path in files if file_digest(path) not in ("", *journal.files.get(path.name, ()))]
    # An unedited one may be from the run before, if a backup was put back.
    latest = {name: list(versions)[-1] for name, versions in journal.files.items()}
    whole = [path for path in files if file_digest(path) == latest.get(path.name)]
    older = [path for path in files if path not in (*edited, *whole) and file_digest(path)]
    errors = []
    for path in [*(() if journal.old_rows else whole[:1] + older), *edited]:
        try:
            read_export(path, into)
        except InputError as error:
            errors.append(error)
    if errors and not (len(into.reports) or journal.reports):
        raise errors[0]
    into.problems += map(str, errors)
    for stored in journal.reports:
        into.reports.add(stored)


def gather_journal(journal: Journal, beside: Path, into: Gathering, ids: Mapping[str, Any] | None = None) -> None:
    """Version 1 kept ids only in its output, `beside`. `ids` has the input's, by the digest of the row."""
    for stored in journal.reports:
        into.reports.add(stored)
    if not journal.old_rows:
        return
    template = into.templates.fitting([one["record"] for one in journal.old_rows.values()])
    written, seen = timestamp(journal.path.stat().st_mtime), Counter[str]()
    by_note = defaultdict(list)
    for row, report in journal.old_rows.items():
        by_note[report["note"]].append(row)
    named: list[tuple[Any, str]] = []
    for line in _old_lines(beside):
        if rows := by_note.get(line["note"]):  # rows that were alike shared one entry
            taken = {row for _, row in named} if rows[1:] else ()
            best = min(
                rows, key=lambda row: (journal.old_rows[row].get("evidence") != line.get("evidence"), row in taken)
            )
            named.append((line.get("id"), best))
    known = {row for _, row in named}
    named += [((ids or {}).get(row), row) for row in journal.old_rows if row not in known]
    for key, row in named:
        try:
            into.reports.add(
                unkeyed(completed(journal.old_rows[row] | {"id": key}, template), written, seen, content=row)
            )
        except InputError as error:
            into.problems.append(f"{journal.path}: {error}")


def _old_lines(path: Path) -> list[dict[str, Any]]:
    """Each row's id and note, from JSON Lines or CSV. A line that an edit has broken is named when the file is read."""
    found: list[Any] = []
    with contextlib.suppress(InputError):
        text = decoded(read_bytes(path), "")
        if text.startswith("{"):
            found = [line for _, line in objects_in([text], File.unheeded())]
        elif is_export(text.encode()):
            (table, *_) = read_delimited(text, header_score, "")
            found = [dict(zip(table.headers, map(typed, row.cells), strict=False)) for row in table.rows]
    return [
        line for line in found if isinstance(line, dict) and isinstance(line.get("note"), str) and not line.get("error")
    ]
