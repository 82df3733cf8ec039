"""A batch's files. Each is made whole from the journal's reports, so none can be torn or hold a row twice."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.batch.files import digest_of, distinct_stems, free_path, write_whole
from edgespec.reports.batch.journal import Journal, Setup
from edgespec.reports.batch.target import Target
from edgespec.reports.outcome import BadRow, Outcome
from edgespec.reports.render.formats import PAGE_FORMATS, RECORD_FORMATS, render_batch, render_report, render_summary
from edgespec.reports.report import Report
from edgespec.reports.sources.notes import Note
from edgespec.reports.template import Template
from edgespec.reports.wording import counted
from edgespec.system.disk import locked

log = logging.getLogger("edgespec")

# A file that covers the whole batch rests this many times as long as it took to write, so that it costs 2% at most.
_REST = 50
# One that takes less than this is written after every row.
_QUICK_SECONDS = 0.05


@contextlib.contextmanager
def open_destination(
    target: Target, template: Template, rows: Sequence[Note | BadRow], input_name: str
) -> Iterator["Destination"]:
    target.make_folder()
    journal = target.folder / (".edgespec-journal" if target.is_folder else f".{target.path.name}.edgespec-journal")

    def refuse() -> None:
        raise InputError(f"another batch is writing to {target.path}")

    with locked(Path(f"{journal}.lock"), refuse):
        yield Destination(target, Journal(journal), template, rows, input_name)


class Destination:
    """Making one checks all that can be checked without a model, and changes nothing."""

    def __init__(
        self, target: Target, journal: Journal, template: Template, rows: Sequence[Note | BadRow], input_name: str
    ) -> None:
        self._target, self._journal, self._template, self._input_name = target, journal, template, input_name
        self._rows, self._setup = rows, Setup()
        self._digests = {
            index: digest_of(row.text, sorted(row.given.items()))
            for index, row in enumerate(rows)
            if isinstance(row, Note)
        }
        self._due: dict[str, float] = {}
        self._shown: dict[int, str] = {}
        self._stems = distinct_stems((row.id for row in rows), ("records", "summary"))
        self._pages: list[str] = []
        self._wholes = {target.path.name: (render_batch, target.form)}
        if target.is_folder:
            page = target.form if target.form in PAGE_FORMATS else "md"
            self._wholes = {f"records.{form}": (render_batch, form) for form in RECORD_FORMATS}
            self._wholes[f"summary.{page}"] = (render_summary, page)
            self._pages = [f"{stem}.{page}" for stem in self._stems] if target.form in PAGE_FORMATS else []
        if journal.is_damaged:
            log.warning("the journal %s is damaged, so some reports may be written again", journal.path)
        for name in (*self._wholes, *self._pages):
            if journal.is_damaged:
                journal.assume_edited(name)
            target.check_replaceable(target.folder / name, ours=name in journal.files)
        self._check_same_batch()

    def _check_same_batch(self) -> None:
        """An edited input is followed, and so is a longer export under a new name. Other notes are no resumption."""
        stored = self._journal.rows.keys()
        lost = stored - set(self._digests.values())
        unrelated = self._journal.input != self._input_name or len(lost) == len(stored) > 1
        if lost and unrelated and not self._target.overwrite:
            origin = f", from {self._journal.input}" if self._journal.input else ""
            raise InputError(
                f"{self._target.path} holds {counted(len(lost), 'report')} of other notes{origin}; "
                "give another --out, or --overwrite to drop them"
            )

    def is_complete(self, setup: Setup) -> bool:
        return all(self._journal.rows.get(row, {}).get("setup") == setup for row in self._digests.values())

    def resume(self, setup: Setup) -> dict[int, Outcome]:
        """The reports that still hold, by their row's index."""
        journal, wanted, self._setup = self._journal, set(self._digests.values()), setup
        if gone := journal.rows.keys() - wanted:
            log.warning("%s changed or went since the last run", counted(len(gone), "row"))
        stored = {row: entry["setup"] for row, entry in journal.rows.items() if row in wanted}
        if changed := [part for part in setup if any(old.get(part) != setup[part] for old in stored.values())]:
            log.warning("the %s changed since the last run, so the reports are written again", " and ".join(changed))
        journal.rewrite(self._input_name, {row for row, old in stored.items() if old == setup})
        done: dict[int, Outcome] = {}
        for index, row in self._digests.items():
            if row in journal.rows:
                done[index] = report = journal.report(row, self._rows[index].id, self._template)
                self._write_page(index, report)
        return done

    def add(self, index: int, report: Report) -> None:
        self._journal.add_report(self._digests[index], self._setup, report)
        self._write_page(index, report)

    def _write_page(self, index: int, report: Report) -> None:
        shows = self._shown[index] = digest_of(report.id, self._digests[index], self._setup)
        if self._pages:
            name = self._pages[index]
            # A page that was edited stays so while its report is the same.
            latest = list(self._journal.files.get(name, {}).values())[-1:]
            if not (self._is_edited(name) and latest == [shows]):
                self._write(name, shows, lambda: render_report(report, self._target.form))

    def refresh(self, done: Mapping[int, Outcome]) -> None:
        for name in self._wholes:
            start = time.monotonic()
            # One that seems edited waits for the end: if the journal was lost, it may come out the same.
            if start >= self._due.get(name, start) and not self._is_edited(name):
                with contextlib.suppress(PermissionError):  # on Windows, while someone has it open
                    self._write_covering(name, done)
                spent = time.monotonic() - start
                self._due[name] = start + (_REST * spent if spent > _QUICK_SECONDS else 0)

    def finish(self, done: Mapping[int, Outcome]) -> None:
        for name in self._wholes:
            self._write_covering(name, done)
        current = {self._stems[index]: shows for index, shows in self._shown.items()}
        whole = self._shows(done)
        for name, versions in list(self._journal.files.items()):
            path = self._target.folder / name
            shows = versions.get(_file_digest(path))
            if shows not in (None, whole, current.get(path.stem)) and not self._target.is_input(path):
                path.unlink()  # it is ours, unedited, and shows what no longer holds
            if not path.exists():
                del self._journal.files[name]
        self._journal.rewrite(self._input_name, self._journal.rows.keys())

    def _shows(self, done: Mapping[int, Outcome]) -> str:
        return digest_of(len(self._rows), [self._shown.get(index) or done[index] for index in sorted(done)])

    def _write_covering(self, name: str, done: Mapping[int, Outcome]) -> None:
        render, form = self._wholes[name]
        outcomes = [done[index] for index in sorted(done)]
        self._write(name, self._shows(done), functools.partial(render, self._template, outcomes, len(self._rows), form))

    def _is_edited(self, name: str) -> bool:
        known, digest = self._journal.files.get(name), _file_digest(self._target.folder / name)
        return bool(known and digest and digest not in known)

    def _write(self, name: str, shows: str, render: Callable[[], bytes]) -> None:
        path = self._target.folder / name
        if self._journal.files.get(name, {}).get(_file_digest(path)) == shows:
            return
        data = render()
        if self._is_edited(name) and _file_digest(path) != digest_of(data):
            kept = path.rename(free_path(path.parent, f"{path.stem}~edited", path.suffix))
            log.warning("%s was edited, and is kept as %s", path, kept.name)
        self._journal.add_file(name, digest_of(data), shows)
        write_whole(path, data)


def _file_digest(path: Path) -> str:
    """Empty if there is nothing to lose."""
    return digest_of(path.read_bytes()) if path.is_file() and path.stat().st_size else ""
