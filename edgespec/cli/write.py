"""`edgespec write`: an e-mail, summary or handover from many notes."""

import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import edgespec
from edgespec.cli.completion import complete_template
from edgespec.cli.models import progress_bars
from edgespec.cli.options import engine_options, json_option, take_load_options
from edgespec.cli.piped import read_piped
from edgespec.cli.report_options import date_options, day_option, style_of, style_options, table_options
from edgespec.errors import InputError
from edgespec.text.files import MAX_TEXT_BYTES

if TYPE_CHECKING:
    from edgespec.reports.batch.target import Target
    from edgespec.reports.render.style import Style
    from edgespec.reports.template import DateOrder

FORMATS = ("txt", "md", "html", "docx", "pdf")
_SECONDS_BETWEEN_LINES = 5


@click.command()
@click.argument("instruction")
@click.option(
    "--input",
    "paths",
    type=Path,
    multiple=True,
    metavar="PATH",
    help="Notes as text, CSV, XLSX or JSON Lines, or a folder of these; or saved reports. Repeatable.",
)
@table_options
@click.option(
    "--template",
    "template_name",
    shell_complete=complete_template,
    metavar="NAME|FILE",
    help="[default: the built-in one that fits, if any]",
)
@date_options
@day_option("--since", "Only notes from this day on.")
@day_option("--until", "Only notes up to and including this day.")
@click.option("--out", metavar="PATH", help="A file, or a folder in which write-ups collect.")
@click.option("--format", "form", type=click.Choice(FORMATS), help="[default: by the suffix of --out, else txt]")
@style_options
@click.option("--overwrite", is_flag=True, help="Replace a file at --out.")
@json_option
@engine_options
def write(
    instruction: str,
    paths: tuple[Path, ...],
    columns: tuple[str, ...],
    sheet: str | None,
    template_name: str | None,
    date_order: "DateOrder | None",
    today: str | None,
    since: str | None,
    until: str | None,
    out: str | None,
    form: str | None,
    paper: str | None,
    reference_doc: Path | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Draft an e-mail, summary or handover from notes or saved reports, and check each sentence against its notes."""
    from edgespec.reports.sources.notes import ReadOptions
    from edgespec.reports.template_file import load_template
    from edgespec.reports.wording import counted
    from edgespec.reports.writeup.inputs import read_given
    from edgespec.reports.writeup.request import parse_request
    from edgespec.reports.writeup.writer import write_up

    parse_request(instruction)
    if out is None and as_json and form:
        raise InputError(f"--json and --format {form} can't both go to standard output; add --out")
    if out is None and (form in ("docx", "pdf") or reference_doc):
        raise InputError(f"{'--reference-doc' if reference_doc else f'--format {form}'} needs --out")
    files = [path for path in paths if str(path) != "-"]
    if files and len(files) < len(paths):
        raise InputError("give either files or piped notes, not both")
    if not paths and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("there are no notes to write from; name a file with --input, or pipe them in")
    template = None if template_name is None else load_template(template_name)
    piped = b"" if files else read_piped(MAX_TEXT_BYTES)
    given = read_given(files, piped, template, ReadOptions(columns, sheet, date_order))
    protected = (*files, *given.files, *map(Path, filter(None, [template_name, reference_doc])))
    target = None if out is None else _target(out, form, protected, overwrite, style_of(paper, reference_doc))
    for row in given.unread:
        click.echo(f"edgespec: {row.place} is left out: {row.error}", err=True)

    with progress_bars() as progress:
        engine = edgespec.load(**take_load_options(options), progress=progress)
    with engine:
        days: dict[str, Any] = {"today": today, "since": since, "until": until}
        result = write_up(
            engine, instruction, given.sources, template, **days, date_order=date_order, resume=True, progress=_Lines()
        )

    flagged = sum(bool(one.flag) for one in result.sentences)
    place = f" in {target.save(result.render(target.form, style=target.style), 'write-up')}" if target else ""
    if as_json:
        click.echo(json.dumps(result.as_json()))
    elif not target:
        click.echo(result.render(form or "txt"), file=sys.stdout, nl=False)
    click.echo(f"{counted(len(result.sentences), 'sentence')}{place}, {flagged} flagged", err=True)
    if given.unread:
        raise InputError(f"the write-up lacks {counted(len(given.unread), 'row')} that could not be read")


def _target(out: str, form: str | None, inputs: tuple[Path, ...], overwrite: bool, style: "Style") -> "Target":
    from edgespec.reports.batch.target import choose_target
    from edgespec.reports.render.formats import FORMAT_OF_SUFFIX

    suffix = "" if out.endswith("/") or Path(out).is_dir() else Path(out).suffix.lower()
    form = form or ("txt" if suffix in ("", ".txt") else FORMAT_OF_SUFFIX.get(suffix))
    if form not in FORMATS:
        raise InputError(f"{out} doesn't end in .txt, .md, .html, .docx or .pdf; give --format")
    target = choose_target(out, form, inputs, overwrite, style)
    target.check_for_one()
    return target


class _Lines:
    """Progress: a line as each stage ends, and every few seconds within it."""

    def __init__(self) -> None:
        self._stage, self._began, self._last = "", 0.0, 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._began, self._last = stage, now, now
        if done and (done == total or now - self._last >= _SECONDS_BETWEEN_LINES):
            minutes, self._last = round((now - self._began) * (total - done) / done / 60), now
            click.echo(f"{stage} [{done}/{total}]" + f" (about {minutes} min left)" * bool(minutes), err=True)
