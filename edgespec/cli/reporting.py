"""`edgespec report` at work: loading the model once it is needed, and printing results and progress."""

import contextlib
import dataclasses
import functools
import json
import logging
import sys
import time
from typing import TYPE_CHECKING, Any

import click

import edgespec
from edgespec.cli.models import progress_bars
from edgespec.errors import EdgespecError, InputError
from edgespec.reports import writer
from edgespec.reports.batch.destination import Destination, open_destination
from edgespec.reports.batch.inputs import Inputs
from edgespec.reports.batch.matching import content_digest
from edgespec.reports.batch.runner import Batch, Settings, setup_of
from edgespec.reports.batch.target import Target
from edgespec.reports.document import one_line
from edgespec.reports.outcome import BadRow, Outcome, reports_among, settled
from edgespec.reports.render.formats import render_batch, render_report, render_summary
from edgespec.reports.render.records import as_line, csv_line, outcome_rows, printed_headers
from edgespec.reports.sources.rows import Note
from edgespec.reports.stored.report import Collection, StoredReport
from edgespec.reports.template import Template
from edgespec.reports.wording import counted

if TYPE_CHECKING:
    from edgespec import Engine

log = logging.getLogger("edgespec")

_MAX_ID_CHARACTERS = 60


@dataclasses.dataclass
class Reporting:
    template: Template
    load_options: dict[str, Any]
    target: Target | None
    printed: str | None  # the format of standard output
    today: str | None
    force: bool
    prune: bool
    _headers: list[str] = dataclasses.field(default_factory=list)  # of the CSV that is being printed

    def one(self, note: str, stem: str) -> None:
        writer.check_note(note)
        if self.target:
            self.target.check_for_one()
        with self._load() as engine:
            report = writer.write_report(engine, note.strip(), self.template, today=self.today, force=self.force)
        stored = StoredReport.new(report, today=self.today)
        if self.target:
            _tell(f"wrote {self.target.save_one(stored, stem)}, with {counted(len(report.all_flags), 'flag')}")
        if self.printed in ("md", "html"):
            _print(render_report(stored, self.printed))
        else:
            self._print_header([stored], [])
            self._print_row(stored)

    def many(self, inputs: Inputs) -> None:
        notes = [row for row in inputs.rows if isinstance(row, Note)]
        with contextlib.ExitStack() as closer:
            destination, reports = None, Collection()
            if self.target:
                ids = {content_digest(note): note.id for note in notes}
                destination = closer.enter_context(open_destination(self.target, self.template, ids))
                reports = destination.reports
            fed = [reports.add(one) for one in inputs.exported.reports]
            setup = setup_of(self.template, self.load_options) if notes else {}
            batch = Batch(inputs.rows, fed, Settings(self.template, setup, self.today, self.force), reports)
            if destination:
                destination.check_room((task.key, task.reading.report.id) for task in batch.tasks() if not task.earlier)
                if not self.printed and destination.is_finished(batch.plan):
                    _tell(f"{self.target and self.target.path} is up to date")
                    return
            _tell(f"{counted(batch.size, 'row')}: {'; '.join(dict.fromkeys(inputs.readings)) or 'none can be read'}")
            engine = self._engine_for(batch, closer)
            batch.explain()
            self._print_header(fed, notes)
            outcomes = self._run(batch, engine, destination)
            if destination:
                self._finish(batch, outcomes, destination, inputs)
        self._conclude(outcomes, inputs.exported.problems)

    def _engine_for(self, batch: Batch, closer: contextlib.ExitStack) -> "Engine | None":
        """Before anything is written: a model that won't load must not cost the reports that another has written."""
        needs = [task for task in batch.tasks() if task.needs_model]
        try:
            return closer.enter_context(self._load()) if needs else None
        except EdgespecError as error:
            if not all(task.is_upgrade for task in needs):
                raise
            log.warning("%s by an older reader can't be written again yet: %s", counted(len(needs), "report"), error)
            batch.skip_upgrades()
            return None

    def _run(self, batch: Batch, engine: "Engine | None", destination: Destination | None) -> list[Outcome]:
        waiting = left = len(batch.tasks())
        if destination:
            destination.begin((task.key for task in batch.tasks()), self.prune)
        if done := sum(isinstance(step, StoredReport) for step in batch.steps):
            _tell(f"resuming, with {done:,} of {counted(batch.size, 'row')} done")
        outcomes, start = list[Outcome](), time.monotonic()
        write = functools.partial(writer.write_report, engine)  # type: ignore[arg-type]
        for outcome, is_new in batch.run(write, destination.add if destination else lambda _: None):
            outcomes.append(outcome)
            left -= is_new
            if destination and is_new and left:
                destination.refresh(outcomes, left)
            if len(outcomes) <= batch.size:
                self._print_row(outcome)
            if is_new or isinstance(settled(outcome), BadRow):
                seconds = (time.monotonic() - start) * left / (waiting - left) if left < waiting else 0
                _tell(f"[{len(outcomes)}/{len(batch.steps)}] {_describe(outcome)}{_time_left(seconds)}")
        if self.printed in ("md", "html"):
            render = render_summary if self.printed == "md" else render_batch
            _print(render(self.template, outcomes[: batch.size], self.printed))
        return outcomes[: batch.size]

    def _finish(self, batch: Batch, outcomes: list[Outcome], destination: Destination, inputs: Inputs) -> None:
        others = counted(len(batch.others), "earlier report")
        if self.prune and inputs.has_unread:
            log.warning("nothing is pruned, since a file could not be read")
        elif self.prune:
            rejected = (one for one in destination.reports if one.reading.left_out)
            outcomes = list(map(settled, outcomes))
            destination.prune({one.key for one in (*batch.others, *rejected)})
            _tell(f"pruned {others}")
        elif batch.others:
            _tell(f"keeping {others} that this input lacks; --prune removes them")
        destination.finish(outcomes, batch.plan if len(reports_among(outcomes)) == batch.size else "")

    def _conclude(self, outcomes: list[Outcome], problems: list[str]) -> None:
        reports, bad = reports_among(outcomes), [one for one in map(settled, outcomes) if isinstance(one, BadRow)]
        flagged, left_out = sum(bool(one.report.all_flags) for one in reports), sum(one.left_out for one in bad)
        place = f" in {self.target.path}" if self.target else ""
        rejected = f"; {counted(left_out, 'row')} left out as rejected in review" * bool(left_out)
        _tell(f"{counted(len(reports), 'report')}{place}, {flagged} with flags{rejected}")
        for problem in problems:
            log.warning("not taken from %s", problem)
        if len(bad) > left_out:
            raise InputError(f"{len(bad) - left_out:,} of {counted(len(outcomes), 'row')} gave no report")
        if problems:
            raise InputError(f"{counted(len(problems), 'edit')} could not be taken")

    def _print_header(self, reports: list[StoredReport], notes: list[Note]) -> None:
        """Rows are printed as they come, so their columns are taken from the input."""
        if self.printed == "csv":
            templates = [one.report.template for one in reports] + [self.template] * (not reports or bool(notes))
            columns = [one.report.columns for one in reports] + [note.columns for note in notes]
            self._headers = printed_headers(templates, columns)
            _print(csv_line(self._headers).encode())

    def _print_row(self, outcome: Outcome) -> None:
        if self.printed == "jsonl":
            _print(f"{json.dumps(as_line(outcome, whole=False))}\n".encode())
        elif self.printed == "csv":
            for row in outcome_rows(outcome, None, by_choice=True):
                _print(csv_line(map(row.get, self._headers)).encode())
        elif self.printed == "md" and isinstance(shown := settled(outcome), StoredReport):
            _print(render_report(shown, "md") + b"\n")

    def _load(self) -> "Engine":
        with progress_bars() as progress:
            return edgespec.load(**self.load_options, progress=progress)


def _describe(outcome: Outcome) -> str:
    shown = settled(outcome)
    name = one_line(str(shown.id if isinstance(shown, BadRow) else shown.report.id))[:_MAX_ID_CHARACTERS]
    if isinstance(shown, BadRow):
        return f"{name}: no report for {shown.place}: {one_line(shown.error)}"
    return f"{name}: {counted(len(flags), 'flag') if (flags := shown.report.all_flags) else 'no flags'}"


def _time_left(seconds: float) -> str:
    return f" (about {round(seconds / 60)} min left)" if seconds >= 60 else ""


def _print(data: bytes) -> None:
    """As UTF-8 whatever the locale, since the output is a file's content."""
    click.echo(data, file=sys.stdout, nl=False)


def _tell(line: str) -> None:
    click.echo(line, err=True)
