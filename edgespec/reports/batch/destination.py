"""A batch's files. Each is made whole from all the reports so far, so none can be torn or hold a row twice.

The files of records are where the reports are kept. The journal holds a report only until they do.
"""

import contextlib
import functools
import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.batch.ownership import Files
from edgespec.reports.batch.pages import Pages
from edgespec.reports.batch.target import Target
from edgespec.reports.merging.exports import is_export
from edgespec.reports.merging.gathering import Gathering
from edgespec.reports.merging.sources import RECORD_FILES, file_digest, gather_batch
from edgespec.reports.outcome import Outcome
from edgespec.reports.render.formats import PAGE_FORMATS, RECORD_FORMATS, render_batch, render_summary
from edgespec.reports.render.records import HISTORY
from edgespec.reports.sources.notes import read_bytes
from edgespec.reports.stored.journal import NAME, Journal, journal_beside
from edgespec.reports.stored.report import Collection, StoredReport, digest_of
from edgespec.reports.stored.templates import Templates
from edgespec.reports.template import Template
from edgespec.reports.wording import counted
from edgespec.system.disk import locked

log = logging.getLogger("edgespec")

# A file that covers the whole batch waits this many times as long as it took to write, so that it costs 2% at most.
_WAIT = 50
# One that takes less than this is written after every row.
_QUICK_SECONDS = 0.05


@contextlib.contextmanager
def open_destination(target: Target, template: Template, ids: Mapping[str, Any]) -> Iterator["Destination"]:
    """`ids` are the input's, by the digest of each row's content."""
    target.make_folder()
    journal = target.folder / NAME if target.is_folder else journal_beside(target.path)

    def refuse() -> None:
        raise InputError(f"another batch is writing to {target.path}")

    with locked(Path(f"{journal}.lock"), refuse):
        yield Destination(target, Journal(journal), template, ids)


class Destination:
    """Making one reads what is there, with any edits to its records. Nothing changes until `begin`."""

    def __init__(self, target: Target, journal: Journal, template: Template, ids: Mapping[str, Any]) -> None:
        self._target, self._journal, self._template = target, journal, template
        self._files, self._due = Files(target.folder, journal), dict[str, float]()
        self._wholes = {target.path.name: target.form}
        self._doubts_all = journal.is_damaged
        if journal.is_damaged:
            log.warning("the journal %s is damaged, so some reports may be written again", journal.path)
        if target.is_folder:
            summary = f"summary.{target.form if target.form in PAGE_FORMATS else 'md'}"
            names = [*RECORD_FILES[: 3 if target.form == "xlsx" else 2], summary]
            there = (name for name in journal.files if (target.folder / name).exists())
            names += [name for name in there if PurePath(name).stem in ("records", "summary")]
            self._wholes = {name: PurePath(name).suffix[1:] for name in names}
            # A folder that was copied without its hidden files is still a batch's.
            self._doubts_all |= not journal.files and any(map(self._has_history, RECORD_FILES))
        self._claim(self._wholes)
        self._gathering = Gathering(Templates([template]))
        self._gather(ids)
        self.reports: Collection = self._gathering.reports
        self._pages = Pages(target, journal, self._files, self.reports) if target.is_folder else None

    def _has_history(self, name: str) -> bool:
        path = self._target.folder / name
        return path.is_file() and is_export(data := read_bytes(path)) and HISTORY.encode() in data

    def _claim(self, names: Iterable[str]) -> None:
        for name in names:
            if self._doubts_all:
                self._files.assume_edited(name)
            self._target.check_replaceable(self._target.folder / name, ours=name in self._journal.files)

    def _gather(self, ids: Mapping[str, Any], only_edited: bool = False) -> None:
        names = [name for name, form in self._wholes.items() if form in RECORD_FORMATS and name in self._journal.files]
        paths = [self._target.folder / name for name in names if not only_edited or self._is_newly_edited(name)]
        gather_batch(self._journal, paths, self._gathering, ids)
        self._read = {name: file_digest(self._target.folder / name) for name in names}
        for problem in self._gathering.problems:
            log.warning("not taken from %s", problem)
        self._gathering.problems.clear()

    def _is_newly_edited(self, name: str) -> bool:
        return self._files.is_edited(name) and file_digest(self._target.folder / name) != self._read.get(name)

    def check_room(self, new: Iterable[tuple[str, object]]) -> None:
        """Before a model is loaded: that no page would replace a file of the user's. Give each key and id."""
        if self._pages and self._target.form in PAGE_FORMATS:
            known = ((one.key, one.report.id) for one in self.reports)
            self._claim([f"{self._pages.stem_for(*one)}.{self._target.form}" for one in (*known, *new)])

    def is_finished(self, plan: str) -> bool:
        """Whether one document, which keeps no records, was made by this very plan."""
        return (
            self._is_document
            and self._journal.rows[:1] == [self._styled(plan)]
            and self._is_whole(self._target.path.name)
        )

    def _styled(self, plan: str) -> str:
        return digest_of(plan, self._target.form, self._target.style_digest(""))

    @property
    def _is_document(self) -> bool:
        return not self._target.is_folder and self._target.form in PAGE_FORMATS

    def _is_whole(self, name: str) -> bool:
        return self._files.is_current(name, self._files.shown(name))

    def begin(self, keys: Iterable[str], prune: bool) -> None:
        """`keys` are those of the reports to come."""
        name, coming = self._target.path.name, {*keys, *(key for one in self.reports for key in one.keys)}
        lost = set(self._journal.rows[1:]) - coming
        if lost and not prune and self._target.path.exists() and not self._files.is_edited(name):
            kept = self._files.keep_as(name, "replaced")
            log.warning("%s had %s that this input lacks, and is kept as %s", name, counted(len(lost), "report"), kept)
        self._journal.rewrite(self.reports)
        if self._pages:
            for stored in self.reports:
                self._pages.write(stored)

    def add(self, stored: StoredReport) -> None:
        self._journal.add_report(stored)
        if self._pages:
            self._pages.write(stored)

    def refresh(self, so_far: Sequence[Outcome], waiting: int) -> None:
        for name in self._wholes:
            start = time.monotonic()
            # One that seems edited waits for the end: if the journal was lost, it may come out the same.
            if start >= self._due.get(name, start) and not self._files.is_edited(name):
                with contextlib.suppress(PermissionError):  # on Windows, while someone has it open
                    self._write(name, so_far, waiting)
                spent = time.monotonic() - start
                self._due[name] = start + (_WAIT * spent if spent > _QUICK_SECONDS else 0)

    def finish(self, rows: Sequence[Outcome], plan: str) -> None:
        """`rows` are this input's outcomes. `plan` names all that made them, unless another run may do better."""
        if any(map(self._is_newly_edited, self._read)):  # while the batch ran
            self._gather({}, only_edited=True)
            self.begin((), prune=True)
        for name in self._wholes:
            self._write(name, rows, 0)
        self._journal.rows = [self._styled(plan), *(one.key for one in self.reports)] if self._is_document else []
        self._journal.rewrite(())

    def prune(self, keys: set[str]) -> None:
        """Remove these reports, and the earlier versions of all others."""
        known = list(self.reports)
        kept = [StoredReport(one.key, one.readings[-1:], one.corrections) for one in known if one.key not in keys]
        if self._pages:
            self._pages.remove_all_but(kept, known)
        self.reports = self._gathering.reports = Collection(kept)
        self.begin((), prune=True)

    def _write(self, name: str, rows: Sequence[Outcome], waiting: int) -> None:
        outcomes = _in_order(self.reports, rows)
        versions = [one.version if isinstance(one, StoredReport) else one for one in outcomes]
        render = render_summary if self._pages and name.startswith("summary") else render_batch
        arguments = self._template, outcomes, self._wholes[name], self._target.style, waiting
        shows = digest_of(versions, waiting, self._target.style_digest(name))
        self._files.write(name, shows, functools.partial(render, *arguments))


def _in_order(reports: Collection, rows: Sequence[Outcome]) -> list[Outcome]:
    """Earlier inputs' reports, and then this one's rows."""
    latest = [reports.get(one.key) if isinstance(one, StoredReport) else one for one in rows]
    keys = {one.key for one in latest if isinstance(one, StoredReport)}
    return [*(one for one in reports if one.key not in keys), *filter(None, latest)]
