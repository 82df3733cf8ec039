"""The commands that manage installed models: pull, list and rm."""

import contextlib
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgespec.backends.config import BACKENDS, usual_backend
from edgespec.backends.loader import backend_of
from edgespec.cli.completion import complete_installed, complete_model
from edgespec.errors import EdgespecError, InputError
from edgespec.store import ModelStore, default_drafter
from edgespec.store.catalogue import catalogue
from edgespec.store.parts import check_writes_text, model_bytes
from edgespec.store.references import quant_for
from edgespec.system.home import home_folder
from edgespec.system.progress import Progress, format_bytes
from edgespec.system.validation import one_of

if TYPE_CHECKING:
    import rich.progress

log = logging.getLogger("edgespec")

_LINES_PER_STAGE = 4


@click.command()
@click.argument("model", shell_complete=complete_model)
@click.option("--backend", metavar="llama|onnx", help="Make a GGUF file for llama, or an ONNX folder. [default: llama]")
@click.option("--replace", is_flag=True, help="Put it in place of the model of that name, or update it from the hub.")
@click.option("--no-drafter", is_flag=True, help="Leave out a catalogue model's drafter.")
def pull(model: str, backend: str | None, replace: bool, no_drafter: bool) -> None:
    """Download, convert or copy MODEL into the store, with its drafter.

    MODEL is a catalogue name (smollm2-1.7b), a hub reference (OWNER/REPO or OWNER/REPO/FILE.gguf), a GGUF
    file, an ONNX folder or a checkpoint folder. Add :QUANT to pick a quantization, as in smollm2-360m:q4_k_m.
    """
    if backend is not None:
        one_of("backend", backend, BACKENDS)
    store = ModelStore(home_folder())
    if backend != "onnx" and not replace and (path := store.locate(model)) != model:
        check_writes_text(Path(path), model)
        click.echo(f"{model} is ready, and is used where another program keeps it: {path}")
        return
    with progress_bars() as progress:
        installed = store.pull(model, progress, quant_for(model, backend, usual_backend()), replace=replace)
    click.echo(f"{installed.name} is ready ({format_bytes(installed.bytes)}): {installed.path}")
    if not no_drafter and (name := default_drafter(model)):
        _pull_drafter(store, name, backend_of(installed.path), replace)


def _pull_drafter(store: ModelStore, name: str, backend: str, replace: bool) -> None:
    """As `--draft auto` would, which may next be asked far from any network."""
    try:
        with progress_bars() as progress:
            drafter = store.pull(name, progress, quant_for(name, None, backend), replace=replace)
    except EdgespecError as error:
        log.warning("its drafter %s is not ready, so replies will be slower: %s", name, error)
    else:
        click.echo(f"Its drafter {drafter.name} is ready ({format_bytes(drafter.bytes)})", err=True)


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array of name, path, bytes and held_by.")
@click.option("--catalogue", "of_catalogue", is_flag=True, help="Show the models that can be pulled by name instead.")
def list_models(as_json: bool, of_catalogue: bool) -> None:
    """Show the installed models, and those that Ollama, LM Studio or the hub's cache hold."""
    if of_catalogue:
        _list_catalogue(as_json)
        return
    store = ModelStore(home_folder())
    models: list[tuple[str, str, int, str | None]] = [(a.name, str(a.path), a.bytes, None) for a in store.installed()]
    for one in store.held_elsewhere():
        with contextlib.suppress(OSError, InputError):  # a part of it is missing, or it is an adapter
            check_writes_text(one.path, one.names[0])
            models.append((one.names[0], str(one.path), model_bytes(one.path), one.program))
    if as_json:
        click.echo(json.dumps([dict(zip(("name", "path", "bytes", "held_by"), one, strict=True)) for one in models]))
    elif not models:
        click.echo("No models are installed. Get one with: edgespec pull MODEL", err=True)
    else:
        name_width = max(len(name) for name, *_ in models)
        for name, path, size, program in models:
            click.echo(f"{name:<{name_width}}  {format_bytes(size):>8}  {path}" + f"  ({program})" * bool(program))


def _list_catalogue(as_json: bool) -> None:
    from edgespec.bench.tables import table
    from edgespec.models.ram import pair_bytes

    keys = ("repository", "licence", "drafter", "tested")
    entries = [
        {"name": name, "bytes": entry.file_mb * 10**6, "memory_bytes": None if entry.companion else pair_bytes(name)}
        | {key: getattr(entry, key) for key in keys}
        for name, entry in catalogue().items()
    ]
    rows = [["name", "file", "drafter", "memory with it", "tested", "licence"]]
    for name, entry in catalogue().items():
        memory = "-" if entry.companion else f"{pair_bytes(name) / 1e9:.1f} GB"
        size, tested = format_bytes(entry.file_mb * 10**6), "yes" if entry.tested else "no"
        rows.append([name, size, entry.drafter or "-", memory, tested, entry.licence])
    click.echo(json.dumps(entries) if as_json else table(rows))


@click.command()
@click.argument("model", shell_complete=complete_installed)
def rm(model: str) -> None:
    """Delete an installed MODEL: one quantization as NAME:QUANT, or all of them as NAME."""
    for removed in ModelStore(home_folder()).remove(model):
        click.echo(f"Removed {removed.name} ({format_bytes(removed.bytes)})")


@contextlib.contextmanager
def progress_bars(*, of_bytes: bool = True) -> Iterator[Progress]:
    """Show progress on standard error: bars on a terminal, else a few plain lines for each stage."""
    if not sys.stderr.isatty():
        yield _PlainLines(of_bytes).report
        return
    bars = _Bars(of_bytes)
    try:
        yield bars.report
    finally:
        bars.stop()


class _PlainLines:
    def __init__(self, of_bytes: bool) -> None:
        self._of_bytes = of_bytes
        self._printed: dict[str, int] = {}

    def report(self, stage: str, done: int, total: int) -> None:
        step = _LINES_PER_STAGE * done // total if total else 0
        if self._printed.get(stage) != step:
            self._printed[stage] = step
            size = f" of {format_bytes(total)}" if self._of_bytes else ""
            click.echo(f"{stage}: {100 * done // total}%{size}" if total else stage, err=True)


class _Bars:
    """Starts rich at the first report, since most runs have nothing to pull."""

    def __init__(self, of_bytes: bool) -> None:
        self._of_bytes = of_bytes
        self._display: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def report(self, stage: str, done: int, total: int) -> None:
        if self._display is None:
            self._display = _start_display(self._of_bytes)
        if not total:
            if stage not in self._tasks:
                self._tasks[stage] = self._display.add_task(stage, visible=False)
                self._display.console.print(stage, markup=False, highlight=False)
            return
        if stage not in self._tasks:
            self._tasks[stage] = self._display.add_task(stage, total=total)
        self._display.update(self._tasks[stage], completed=done)

    def stop(self) -> None:
        if self._display is not None:
            self._display.stop()


def _start_display(of_bytes: bool) -> "rich.progress.Progress":
    from rich import console, progress

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn() if of_bytes else progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console.Console(stderr=True),
        redirect_stdout=False,
    )
    display.start()
    return display
