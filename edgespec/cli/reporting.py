"""`edgespec report` at work: loading the model once it is needed, and printing results and progress."""

import contextlib
import dataclasses
import sys
import time
from typing import TYPE_CHECKING, Any

import click

import edgespec
from edgespec.cli.models import progress_bars
from edgespec.errors import InputError
from edgespec.reports import writer
from edgespec.reports.batch.destination import open_destination
from edgespec.reports.batch.runner import Batch, screened, setup_of
from edgespec.reports.batch.target import Target
from edgespec.reports.document import one_line
from edgespec.reports.outcome import BadRow, Outcome
from edgespec.reports.render.formats import render_batch, render_report, render_summary
from edgespec.reports.render.records import csv_header, csv_row, json_line
from edgespec.reports.report import Report
from edgespec.reports.sources.notes import Note, Sheet
from edgespec.reports.template import Template
from edgespec.reports.wording import counted

if TYPE_CHECKING:
    from edgespec import Engine

_MAX_ID_CHARACTERS = 60


@dataclasses.dataclass
class Reporting:
    template: Template
    load_options: dict[str, Any]
    target: Target | None
    printed: str | None  # the format of standard output

    def one(self, note: str, stem: str) -> None:
        writer.check_note(note)
        if self.target:
            self.target.check_for_one()
        with self._load() as engine:
            report = writer.write_report(engine, note.strip(), self.template)
        if self.target:
            _tell(f"wrote {self.target.save_one(report, stem)}, with {counted(len(report.flags), 'flag')}")
        if self.printed:
            _print(render_report(report, self.printed))

    def many(self, sheet: Sheet, input_name: str) -> None:
        batch = Batch([screened(row) for row in sheet.rows])
        with contextlib.ExitStack() as closer:
            if self.target:
                opened = open_destination(self.target, self.template, batch.rows, input_name)
                batch.destination = closer.enter_context(opened)
            _tell(f"{counted(len(batch.rows), 'row')}: {sheet.reading}")
            engine = None
            if batch.destination:
                setup = setup_of(self.template, self.load_options)
                # A model that won't load must not cost the reports that another has written.
                if not batch.destination.is_complete(setup):
                    engine = closer.enter_context(self._load())
                batch.done = batch.destination.resume(setup)
            elif batch.waiting():
                engine = closer.enter_context(self._load())
            self._run(batch, engine)
        bad = [outcome for outcome in batch.done.values() if isinstance(outcome, BadRow)]
        flagged = sum(isinstance(outcome, Report) and bool(outcome.flags) for outcome in batch.done.values())
        place = f" in {self.target.path}" if self.target else ""
        _tell(f"{counted(len(batch.rows) - len(bad), 'report')}{place}, {flagged} with flags")
        if bad:
            raise InputError(f"{len(bad):,} of {counted(len(batch.rows), 'row')} gave no report")

    def _run(self, batch: Batch, engine: "Engine | None") -> None:
        def write(note: Note) -> Report:
            assert engine is not None
            return writer.write_report(engine, note.text, self.template, id=note.id, given=note.given)

        if batch.done:
            _tell(f"resuming, with {len(batch.done):,} of {counted(len(batch.rows), 'row')} done")
        if self.printed == "csv":
            _print(csv_header(self.template).encode())
        total, waiting, start = len(batch.rows), batch.waiting(), time.monotonic()
        outcomes, left = [], waiting
        for outcome, is_new in batch.run(write):
            outcomes.append(outcome)
            self._print_row(outcome)
            if is_new:
                left -= isinstance(batch.rows[len(outcomes) - 1], Note)
                seconds = (time.monotonic() - start) * left / (waiting - left) if left < waiting else 0
                _tell(f"[{len(outcomes)}/{total}] {_describe(outcome)}{_time_left(seconds)}")
        if self.printed in ("md", "html"):
            render = render_summary if self.printed == "md" else render_batch
            _print(render(self.template, outcomes, total, self.printed))

    def _print_row(self, outcome: Outcome) -> None:
        if self.printed == "jsonl":
            _print(json_line(outcome).encode())
        elif self.printed == "csv":
            _print(csv_row(self.template, outcome).encode())
        elif self.printed == "md" and isinstance(outcome, Report):
            _print(render_report(outcome, "md") + b"\n")

    def _load(self) -> "Engine":
        with progress_bars() as progress:
            return edgespec.load(**self.load_options, progress=progress)


def _describe(outcome: Outcome) -> str:
    name = one_line(str(outcome.id))[:_MAX_ID_CHARACTERS]
    if isinstance(outcome, BadRow):
        return f"{name}: no report for {outcome.place}: {one_line(outcome.error)}"
    return f"{name}: {counted(len(outcome.flags), 'flag') if outcome.flags else 'no flags'}"


def _time_left(seconds: float) -> str:
    return f" (about {round(seconds / 60)} min left)" if seconds >= 60 else ""


def _print(data: bytes) -> None:
    """As UTF-8 whatever the locale, since the output is a file's content."""
    click.echo(data, file=sys.stdout, nl=False)


def _tell(line: str) -> None:
    click.echo(line, err=True)
