"""`edgespec run`: one reply, or a chat."""

import contextlib
import dataclasses
import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import edgespec
from edgespec.cli.chat import Chat
from edgespec.cli.completion import complete_model, model_names
from edgespec.cli.models import progress_bars
from edgespec.cli.options import engine_options, json_option, take_load_options
from edgespec.cli.piped import read_piped
from edgespec.cli.stats import describe
from edgespec.errors import InputError
from edgespec.store import ModelStore
from edgespec.store.catalogue import catalogue
from edgespec.store.references import suggestion
from edgespec.system.home import home_folder
from edgespec.text.files import decode_text, read_json, read_text

if TYPE_CHECKING:
    from edgespec import Reply
    from edgespec.power.trace import TracedRound

_COLOURS = {"drafted": "green", "corrected": "red"}
_PICTURES = (".png", ".svg", ".pdf")
# One word with a size or a tag in it, as models' names have.
_LIKE_A_MODEL = re.compile(r"[a-z][\w./-]*[-:](?:e?[\d.]+[bm]|latest|gguf)(?:[-:][\w.:-]+)?", re.IGNORECASE)


@click.command()
@click.argument("words", nargs=-1, metavar="[MODEL] [PROMPT]", shell_complete=complete_model)
@engine_options
@click.option("--file", "files", type=Path, multiple=True, metavar="FILE", help="Add this document. Repeatable.")
@click.option("--system", metavar="TEXT", help="The system message.")
@click.option(
    "--thinking/--no-thinking",
    default=None,
    help="Let a reasoning model think first, or not. [default: as its chat template has it]",
)
@click.option("--raw", is_flag=True, help="Continue the prompt as it is, with no chat template.")
@click.option("--schema", type=Path, metavar="FILE", help="Reply in JSON that meets this JSON Schema.")
@click.option("--stop", multiple=True, metavar="TEXT", help="End the reply before this text. Repeatable.")
@click.option("--max-tokens", type=int, metavar="N", help="[default: until the model stops or the context is full]")
@click.option("--temperature", type=float, default=0.0, metavar="T", help="0, the default, is greedy.")
@click.option("--top-k", type=int, default=0, metavar="N", help="Sample among the N likeliest tokens.")
@click.option("--top-p", type=float, default=1.0, metavar="P", help="Sample among the likeliest that add up to P.")
@click.option("--min-p", type=float, default=0.0, metavar="P", help="Drop tokens under P times the best's chance.")
@click.option("--repeat-penalty", type=float, default=1.0, metavar="X", help="Divide used tokens' logits by X.")
@click.option("--presence-penalty", type=float, default=0.0, metavar="X", help="Take X from used tokens' logits.")
@click.option("--frequency-penalty", type=float, default=0.0, metavar="X", help="The same, for each use.")
@click.option("--seed", type=int, metavar="N", help="Fixes a sampled reply. [default: random]")
@click.option("--colour", "--color", is_flag=True, help="Show drafted tokens in green and corrected ones in red.")
@click.option("--stats", is_flag=True, help="Print speed, acceptance, the K values used, and energy.")
@click.option(
    "--trace",
    "traces",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Write each round as JSON Lines, or as a plot if FILE is .png, .svg or .pdf. Repeatable.",
)
@json_option
def run(
    words: tuple[str, ...],
    files: tuple[Path, ...],
    colour: bool,
    stats: bool,
    traces: tuple[Path, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Reply to PROMPT. Files and piped input come before it. With no prompt, on a terminal, chat."""
    from edgespec.engine.request import check_options

    load_options = take_load_options(options)
    load_options["model"], prompt = _model_and_prompt(words, load_options["model"])
    documents = [read_text(path) for path in files]
    if not options["raw"]:
        documents = [f"{path.name}:\n{text.strip()}" for path, text in zip(files, documents, strict=True)]
    options["schema"] = options["schema"] and read_json(options["schema"])
    # Before a download or a load that may take minutes.
    check_options(**options)
    for path in traces:
        _check_writable(path)
    text = _whole_prompt(documents, prompt, options["raw"])
    if text is None and options["raw"]:
        raise InputError("--raw needs a prompt")
    with progress_bars() as progress:
        engine = edgespec.load(**load_options, progress=progress)
    display = _Display(colour, stats, as_json, options["max_tokens"])
    try:
        with engine:
            if text is None:
                Chat(engine, display.show, options, "\n\n".join(documents)).hold()
            else:
                display.show(engine.generate(text, **options))
    finally:  # an interrupted run's trace is worth having too
        for path in traces if display.has_shown else ():
            _write_trace(display.rounds, path)


def _model_and_prompt(words: tuple[str, ...], model: str) -> tuple[str, str | None]:
    """As in Ollama, a model may come first. With -m, a model's name is a prompt like any other."""
    source = click.get_current_context().get_parameter_source("model")
    if words and source != click.core.ParameterSource.COMMANDLINE:
        if _names_a_model(words[0]):
            model, words = words[0], words[1:]
        elif len(words) == 1 and _LIKE_A_MODEL.fullmatch(words[0]):
            hint = suggestion(words[0], model_names()) or "; to use it as the model, give it to -m"
            click.echo(f"edgespec: {words[0]} is no model that is here, so it is the prompt{hint}", err=True)
    if len(words) > 1:
        hint = suggestion(words[0][:100], model_names())
        raise InputError(f"{words[0][:100]!r} is no model that is here; put the prompt in quotes, or use -m{hint}")
    return model, words[0] if words else None


def _names_a_model(word: str) -> bool:
    if len(word.split()) != 1:
        return False
    is_known = word.lower().partition(":")[0] in catalogue() or word.lower() in map(str.lower, model_names())
    is_on_disk = word.lower().endswith((".gguf", ".onnx")) or any(
        os.path.isfile(f"{word}/{name}")  # noqa: PTH113  (Path's own raises for a name that is too long)
        for name in ("model.onnx", "tokenizer.json")
    )
    return is_known or is_on_disk or ModelStore(home_folder()).locate(word) != word


def _check_writable(path: Path) -> None:
    if os.path.isdir(path):  # noqa: PTH112  (Path's own raises for a name that is too long)
        raise InputError(f"can't write the trace to {path}: it is a folder")
    try:
        is_new = not os.path.lexists(path)
        if is_new or path.is_file():
            path.open("ab").close()
        if is_new:
            path.unlink()
        elif path.is_file() and path.stat().st_size and not _is_trace(path):
            raise InputError(f"can't write the trace to {path}: it is there already, and is no trace")
    except OSError as error:
        raise InputError(f"can't write the trace to {path}: {error.strerror}") from None


def _is_trace(path: Path) -> bool:
    from edgespec.power.trace import FORMAT

    with path.open("rb") as file:
        if path.suffix.lower() in _PICTURES:
            return FORMAT.encode() in file.read()
        return file.read(100).startswith(f'{{"format": "{FORMAT}"'.encode())


def _write_trace(rounds: "list[TracedRound]", path: Path) -> None:
    from edgespec.power.trace import trace_text

    if path.suffix.lower() in _PICTURES:
        from edgespec.power.chart import draw_trace

        draw_trace(rounds, path)
    else:
        path.write_text(trace_text(rounds), encoding="utf-8")


def _whole_prompt(documents: list[str], argument: str | None, raw: bool) -> str | None:
    """None means a chat."""
    from edgespec.engine.request import MAX_PROMPT_CHARACTERS

    on_terminal = sys.stdin is not None and sys.stdin.isatty()
    if argument is None and on_terminal:
        return None
    piped = ""
    if sys.stdin is not None and not on_terminal:
        data = read_piped(MAX_PROMPT_CHARACTERS)
        if len(data) > MAX_PROMPT_CHARACTERS:
            raise InputError(
                f"the piped input is larger than {MAX_PROMPT_CHARACTERS:,} bytes, more than a context holds"
            )
        piped = decode_text(data, "the piped input")
    parts = [*documents, piped if raw else piped.rstrip("\n"), argument]
    text = ("" if raw else "\n\n").join(filter(None, parts))
    if not (text if raw else text.strip()):
        raise InputError("the prompt is empty; give it as an argument or pipe it in")
    return text


@contextlib.contextmanager
def _notices_held() -> Iterator[None]:
    """On a terminal, a notice would land in the middle of the reply's line."""
    log = logging.getLogger("edgespec")
    held: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        held.append(record)
        return False

    log.addFilter(hold)
    try:
        yield
    finally:
        log.removeFilter(hold)
        for record in held:
            log.handle(record)


@dataclasses.dataclass
class _Display:
    colour: bool
    stats: bool
    as_json: bool
    max_tokens: int | None
    has_shown: bool = False
    rounds: "list[TracedRound]" = dataclasses.field(default_factory=list)

    def show(self, reply: "Reply") -> None:
        try:
            self._show(reply)
        finally:
            self.has_shown = True
            self.rounds += reply.trace

    def _show(self, reply: "Reply") -> None:
        if self.as_json:
            click.echo(json.dumps(reply.as_json()))
        else:
            with _notices_held():
                for piece in reply:
                    shade = _COLOURS.get(piece.origin) if self.colour else None
                    click.echo(click.style(piece, fg=shade) if shade else piece, nl=False, color=True)
                click.echo()
        if reply.finish_reason == "length" and len(reply.tokens) != self.max_tokens:
            full = reply.stats.prompt_tokens + len(reply.tokens)
            click.echo(f"edgespec: the reply was cut short, as the context of {full} tokens is full", err=True)
        if self.stats:
            click.echo(describe(reply.stats), err=True)
