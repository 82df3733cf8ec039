"""Going through a batch's rows, and reading only those that need it."""

import dataclasses
import itertools
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgespec.errors import EdgespecError, InputError
from edgespec.reports.batch.matching import cells_digest, content_digest, match, own_id
from edgespec.reports.outcome import BadRow, Outcome
from edgespec.reports.record import Flag
from edgespec.reports.report import READER_VERSION, Report
from edgespec.reports.sources.rows import Note, given_text
from edgespec.reports.stored.report import Collection, Reading, StoredReport, digest_of, row_key, this_device
from edgespec.reports.template import Template
from edgespec.reports.wording import counted
from edgespec.reports.writer import check_note

log = logging.getLogger("edgespec")

Write = Callable[..., Report]  # `write_report`, with its engine given

_SAMPLES, _SAMPLE_BYTES = 16, 65536


def screened(row: Note | BadRow) -> Note | BadRow:
    """A note that no model could use becomes a bad row."""
    if isinstance(row, Note) and (row.text or not row.given) and not row.left_out:
        try:
            check_note(row.text)
        except InputError as error:
            others = f"; its other cells are under {', '.join(map(repr, list(row.columns)[:5]))}" * bool(row.columns)
            return BadRow(row.id, row.place, f"{error}{'' if row.text else others}")
    return row


def setup_of(template: Template, load_options: Mapping[str, Any]) -> dict[str, str]:
    """What a report depends on besides its row. Comments, the drafter, threads and power mode change no output."""
    running = [load_options.get(option) for option in ("backend", "kernels", "provider")]
    model = digest_of(_model_identity(load_options["model"]), running)
    return {"template": digest_of(dataclasses.replace(template, name="", digest="", source="")), "model": model}


def _model_identity(model: str) -> list[object]:
    """A name, or samples of the files, which tell models apart at once and survive a copy to another device."""
    if not os.path.exists(place := os.path.expanduser(model)):  # noqa: PTH110, PTH111  (Path's own can raise)
        return [model]
    samples: list[object] = []
    for path in filter(Path.is_file, [Path(place), *sorted(Path(place).glob("*"))]):
        size = path.stat().st_size
        with path.open("rb") as file:
            for index in range(_SAMPLES):
                file.seek(size * index // _SAMPLES)
                samples += [size, digest_of(file.read(_SAMPLE_BYTES))]
    return samples


@dataclass(frozen=True)
class Settings:
    template: Template
    setup: dict[str, str]
    today: str | None = None
    force: bool = False


@dataclass
class Task:
    """A reading to make. It has a blank report until then."""

    reading: Reading
    place: str
    key: str  # of its report
    earlier: StoredReport | None = None
    doubts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    needs_model: bool = True
    is_upgrade: bool = False  # only the reader is newer, so the earlier report can stand meanwhile


class Batch:
    """Making one decides what each row needs, and changes nothing."""

    def __init__(
        self, rows: Sequence[Note | BadRow], fed: Sequence[StoredReport], settings: Settings, reports: Collection
    ) -> None:
        """`fed` are exported reports among the input, which `reports` holds already."""
        self.settings, self.reports, self.size = settings, reports, len(rows) + len(fed)
        rows = [screened(row) for row in rows]
        notes = {index: row for index, row in enumerate(rows) if isinstance(row, Note)}
        earlier = match(notes, reports, settings.template.name, settings.today)
        # Only the same notes again correct the day of writing. A longer export doesn't move its earlier rows'.
        days = {one.reading.today for one in earlier.values() if not one.reading.day}
        self._corrects_day = bool(settings.today) and len(earlier) == len(notes) and len(days) == 1
        self._alike: Counter[tuple[str | None, str]] = Counter()
        self._form_keys: set[str] = set()
        self._ids = {str(one.report.id) for one in reports}
        self._numbers = itertools.count(len(reports) + 1)
        self._causes: Counter[str] = Counter()
        self.steps: list[Task | Outcome] = [
            self._step(row, earlier.get(index)) if isinstance(row, Note) else row for index, row in enumerate(rows)
        ]
        self.plan = digest_of(rows, [one.version for one in fed], settings.setup, settings.today, READER_VERSION)
        present = {one.key for one in (*earlier.values(), *fed)}
        troubled = {str(row.id) for row in rows if isinstance(row, BadRow)}
        # The reports of rows that this input doesn't have.
        self.others = [one for one in reports if one.key not in present and str(one.report.id) not in troubled]
        self.steps[:0] = fed
        self.steps += [task for one in self.others if rows and (task := self._upgrade(one))]

    def tasks(self) -> list[Task]:
        return [step for step in self.steps if isinstance(step, Task)]

    def explain(self) -> None:
        for cause, count in self._causes.items():
            log.warning(cause, counted(count, "report"))

    def skip_upgrades(self) -> None:
        steps = [step.earlier if isinstance(step, Task) and step.is_upgrade else step for step in self.steps]
        self.plan = ""
        self.steps = [step for step in steps[: self.size] if step]
        self._causes = Counter({cause: count for cause, count in self._causes.items() if "reader" not in cause})

    def run(self, write: Write, keep: Callable[[StoredReport], object]) -> Iterator[tuple[Outcome, bool]]:
        """Each row's outcome in order, once `keep` has made it safe, and whether this run made it. Upgrades follow."""
        for step in self.steps:
            outcome = self._done(step, write) if isinstance(step, Task) else step
            if isinstance(step, Task) and isinstance(outcome, StoredReport):
                keep(outcome := self.reports.add(outcome))
            yield outcome, isinstance(step, Task)

    def _step(self, note: Note, earlier: StoredReport | None) -> Task | Outcome:
        if note.left_out and not earlier:
            return BadRow(note.id, note.place, note.left_out, left_out=True)
        last, day = earlier and earlier.reading, str(note.today) if note.today else None
        today = day or (last.today if last and not self._corrects_day else self.settings.today)
        key = note.id if not (earlier and note.id_kind == "row") or earlier.report.id is None else earlier.report.id
        while not earlier and note.id_kind == "row" and str(key) in self._ids:  # numbers go on from the earlier rows'
            key = next(self._numbers) if isinstance(note.id, int) else f"row-{next(self._numbers)}"
        self._ids |= {str(key)} if note.id_kind == "row" else set()
        reading = Reading(
            self._row_key(note, earlier),
            Report(key, note.text, self.settings.template, {}, {}, [], {}),
            note.saved,
            this_device(),
            reader=READER_VERSION,
            setup=self.settings.setup,
            content=content_digest(note),
            cells=cells_digest(note),
            numbered=note.id_kind == "row",
            given={key: [header, given_text(cell)] for key, (header, cell) in note.given.items()},
            columns=note.columns,
            day=day,
            today=today,
            left_out=note.left_out,
        )
        task = Task(
            reading, note.place, earlier.key if earlier else self._report_key(note, reading), earlier, note.doubts
        )
        return self._again(task, earlier) if earlier else task

    def _row_key(self, note: Note, earlier: StoredReport | None) -> str:
        """Rows that are alike in every cell are numbered."""
        row = own_id(note), cells_digest(note)
        for reading in reversed(earlier.readings) if earlier else ():
            if (reading.cells, reading.report.template.name) == (row[1], self.settings.template.name):
                return reading.row
        # With no id and no date, only the day of writing tells Tuesday's "all clear" from Monday's in another folder.
        day = [self.settings.today] if self.settings.today and row[0] is None and not note.today else []
        while True:
            key = row_key(self.settings.template.name, *row, self._alike[row], *day)
            self._alike[row] += 1
            if not self.reports.get(key):
                return key

    def _report_key(self, note: Note, reading: Reading) -> str:
        """A form's submission is the same report on every device, whichever version of it each has seen."""
        key = row_key(self.settings.template.name, note.id)
        if note.id_kind != "form" or key in self._form_keys or self.reports.get(key):
            return reading.row
        self._form_keys.add(key)
        return key

    def _again(self, task: Task, earlier: StoredReport) -> Task | StoredReport:
        new, last = task.reading, earlier.reading
        is_outdated = new.cells != last.cells and new.cells in (one.cells for one in earlier.readings)
        if is_outdated and new.written <= max(one.written for one in earlier.readings):
            self._causes["%s will stay, since a later export changed the row; save this file again to go back"] += 1
            return self._upgrade(earlier) or earlier
        is_edited = bool(earlier.corrections) or last.imported
        is_same_row = new.cells == last.cells or new.content == last.content or new.source == last.source
        if not (is_same_row or new.left_out):
            self._causes["%s will be replaced, since the row has changed; the old version is kept"] += 1
            return task
        changed = [part for part, digest in new.setup.items() if last.setup.get(part, digest) != digest]
        changed += ["day of writing"] * (new.today != last.today and bool(last.cells))
        changed += ["reading of columns"] * (new.content != last.content and bool(last.cells) and not changed)
        is_old = last.reader < READER_VERSION
        if (changed or is_old) and not new.left_out:
            if not is_edited:
                what = " and ".join(changed) or "reader"
                self._causes[f"the {what} changed since the last run, so %s will be written again"] += 1
                return dataclasses.replace(task, is_upgrade=not changed)
            self._causes["%s with corrections will not be written again"] += 1
        if (new.columns, new.left_out) == (last.columns, last.left_out):
            return earlier
        kept = {name: getattr(new, name) for name in ("row", "cells", "columns", "left_out", "numbered")}
        return Task(dataclasses.replace(last, **kept), task.place, earlier.key, earlier, needs_model=False)

    def _upgrade(self, stored: StoredReport) -> Task | None:
        last, template = stored.reading, self.settings.template
        if last.reader >= READER_VERSION or stored.corrections or last.imported or last.left_out:
            return None
        if last.report.template.name != template.name or last.given.keys() - {one.key for one in template.fields}:
            return None
        self._causes["the reader changed since the last run, so %s will be written again"] += 1
        blank = Report(last.report.id, last.report.note, template, {}, {}, [], {})
        fresh = dataclasses.replace(
            last, row=row_key(last.row, READER_VERSION), report=blank, reader=READER_VERSION, setup=self.settings.setup
        )
        return Task(fresh, "an earlier input", stored.key, stored, is_upgrade=True)

    def _done(self, task: Task, write: Write) -> Outcome:
        reading, blank = task.reading, task.reading.report
        if task.needs_model:
            given = {key: (header, text) for key, (header, text) in reading.given.items()}
            # A note that has had a report is not refused now.
            force = self.settings.force or bool(task.earlier and task.earlier.report.note == blank.note)
            try:
                report = write(blank.note, blank.template, id=blank.id, given=given, today=reading.today, force=force)
            except InputError as error:
                return BadRow(blank.id, task.place, str(error))
            except (EdgespecError, OSError, MemoryError):
                raise  # the next row would fare no better
            except Exception as error:  # or every resumption would stop at this note too
                return BadRow(
                    blank.id, task.place, f"edgespec failed on this note, through a fault of its own: {error!r}"
                )
            flagged = {flag.field for flag in report.flags}
            for part in (report, *report.parts):
                part.flags += [Flag(key, doubt) for key, doubt in task.doubts.items() if key not in flagged]  # type: ignore[attr-defined]
            reading = dataclasses.replace(reading, report=report)
        return task.earlier.with_reading(reading) if task.earlier else StoredReport(task.key, (reading,))
