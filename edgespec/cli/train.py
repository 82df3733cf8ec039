"""`edgespec train`."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgespec.cli.completion import complete_model
from edgespec.cli.models import progress_bars
from edgespec.cli.pair import PAIRING_SECONDS, describe_pairing
from edgespec.errors import InputError

if TYPE_CHECKING:
    from edgespec.training.author import Subject
    from edgespec.training.run import Run, Trained

_MOST_MINUTES = 60 * 24 * 30


@click.command()
@click.argument("model", shell_complete=complete_model)
@click.option("--minutes", type=float, default=20, metavar="M", help="How long to write and train. [default: 20]")
@click.option("--tokens", type=int, metavar="N", help="Stop writing sooner, when the corpus has N tokens.")
@click.option("--epochs", type=float, default=8, metavar="N", help="Stop training sooner, after N epochs. [default: 8]")
@click.option("--notes", is_flag=True, help="Also write about this home's saved reports. The head is then private.")
@click.option("--out", type=Path, metavar="FILE", help="Also write a standard eagle3 file, for use elsewhere.")
@click.option("--restart", is_flag=True, help="Drop an unfinished run, or train a head to replace the present one.")
@click.option("--threads", type=int, metavar="N", help="[default: the physical cores, up to 8]")
@click.option("--offline", is_flag=True, help="Never download a model.")
def train(
    minutes: float, tokens: int | None, epochs: float, notes: bool, out: Path | None, restart: bool, **options: Any
) -> None:
    """Train an EAGLE-3 head to draft for MODEL, on text that MODEL writes itself.

    A useful head needs a GPU. Run it again to resume. The head becomes MODEL's --draft auto if it measures best.
    """
    from edgespec.bench.pairing import pair
    from edgespec.bench.suites import load_suites
    from edgespec.models.config import LoadConfig
    from edgespec.system.validation import real_number, whole_number

    limits = (
        60 * real_number("--minutes", minutes, 0.1, _MOST_MINUTES),
        None if tokens is None else whole_number("--tokens", tokens, 1000),
        real_number("--epochs", epochs, 1, 1000),
    )
    if out:
        _check_out(out, notes)
    config = LoadConfig(backend="llama", **options)
    subjects = _subjects(config.home) if notes else []
    # Only after those checks, since PyTorch takes seconds to import.
    from edgespec.training.run import Limits, Run

    with contextlib.ExitStack() as closer:
        with progress_bars() as config.progress:
            run = Run(closer, config, Limits(*limits), subjects, restart=restart)
        click.echo(_plan(run), err=True)
        with progress_bars(of_bytes=False) as progress:
            trained = run.finish(progress, out)
        click.echo(_describe(trained, notes))
        with progress_bars() as config.progress:
            result = pair(config, (), load_suites(()), PAIRING_SECONDS, lambda line: click.echo(line, err=True))
        run.clear()
    click.echo(f"\n{describe_pairing(result)}")


def _check_out(out: Path, notes: bool) -> None:
    if notes:
        raise InputError("a head trained with --notes may hold traces of them, so --out can't take it out of this home")
    if out.exists():
        raise InputError(f"{out} already exists")
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out.parent} is not a folder that can be written to")


def _subjects(home: Path) -> list["Subject"]:
    from edgespec.reports.stored.store import ReportStore
    from edgespec.training.author import Subject

    if not (saved := ReportStore.of_home(home).all()):
        raise InputError("this home has no saved reports for --notes; `edgespec records merge FOLDER` adds a batch's")
    return [Subject(one.report.note, one.report.text) for one in saved]


def _plan(run: "Run") -> str:
    from edgespec.training.device import ON_GPU, device_name

    stages = {"writing": run.writing_seconds, "training": run.training_seconds, "pairing": PAIRING_SECONDS}
    shares = ", ".join(f"{seconds / 60:.1f} of {stage}" for stage, seconds in stages.items() if seconds)
    lines = [
        f"{'Resuming' if run.resumes else 'Starting'} on {device_name()}. "
        f"Allow about {sum(stages.values()) / 60:.1f} minutes ({shares}), and more to load and measure.",
        "If it is stopped, the same command resumes it.",
    ]
    if not ON_GPU:
        lines.append("A useful head needs millions of tokens, which take a CPU days to write and train on.")
    return "\n".join(lines)


def _describe(trained: "Trained", has_notes: bool) -> str:
    share, held_out = trained.agreement
    return (
        f"The head's first guess is right for {share:.0%} of {held_out:,} held-out tokens, after {trained.epochs:.1f} "
        f"epochs on a corpus of {trained.tokens:,}.\nIt is in {trained.path}"
        + ("\nIt may hold traces of your notes, so keep it in this home." if has_notes else "")
    )
