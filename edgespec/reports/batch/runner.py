"""Going through a batch's rows."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.errors import EdgespecError, InputError
from edgespec.reports.batch.destination import Destination
from edgespec.reports.batch.files import digest_of
from edgespec.reports.batch.journal import Setup
from edgespec.reports.outcome import BadRow, Outcome
from edgespec.reports.report import Report
from edgespec.reports.sources.notes import Note
from edgespec.reports.template import Template
from edgespec.reports.writer import check_note

Write = Callable[[Note], Report]

_SAMPLES, _SAMPLE_BYTES = 16, 65536


def screened(row: Note | BadRow) -> Note | BadRow:
    """A note that no model could use becomes a bad row."""
    if isinstance(row, Note) and (row.text or not row.given):
        try:
            check_note(row.text)
        except InputError as error:
            return BadRow(row.id, row.place, str(error))
    return row


def setup_of(template: Template, load_options: Mapping[str, Any]) -> Setup:
    """What a report depends on besides its row. The drafter, threads and power mode change no output."""
    running = [load_options.get(option) for option in ("backend", "kernels", "provider")]
    model = digest_of(_model_identity(load_options["model"]), running)
    return {"template": digest_of(template.digest, template.date_order), "model": model}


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


@dataclasses.dataclass
class Batch:
    rows: Sequence[Note | BadRow]
    destination: Destination | None = None
    done: dict[int, Outcome] = dataclasses.field(default_factory=dict)  # by the row's index

    def waiting(self) -> int:
        """How many notes need the model."""
        return sum(isinstance(row, Note) and index not in self.done for index, row in enumerate(self.rows))

    def run(self, write: Write) -> Iterator[tuple[Outcome, bool]]:
        """Each row's outcome in order, once it is safe on disk, and whether this run made it."""
        for index, row in enumerate(self.rows):
            is_new = index not in self.done
            if is_new:
                outcome = self.done[index] = _outcome(row, write)
                if self.destination and isinstance(outcome, Report):
                    self.destination.add(index, outcome)
                if self.destination and len(self.done) < len(self.rows):
                    self.destination.refresh(self.done)
            yield self.done[index], is_new
        if self.destination:
            self.destination.finish(self.done)


def _outcome(row: Note | BadRow, write: Write) -> Outcome:
    if isinstance(row, BadRow):
        return row
    try:
        return write(row)
    except InputError as error:
        return BadRow(row.id, row.place, str(error))
    except (EdgespecError, OSError, MemoryError):
        raise  # the next row would fare no better
    except Exception as error:  # or every resumption would stop at this note too
        return BadRow(row.id, row.place, f"edgespec failed on this note, through a fault of its own: {error!r}")
