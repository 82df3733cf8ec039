"""`edgespec report`: its options, and what they mean together."""

import contextlib
import dataclasses
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgespec.cli.completion import complete_template
from edgespec.cli.options import engine_options, json_option, take_load_options
from edgespec.cli.piped import read_piped
from edgespec.cli.report_options import date_options, style_of, style_options, table_options
from edgespec.errors import InputError
from edgespec.text.files import MAX_TEXT_BYTES, read_text

if TYPE_CHECKING:
    from edgespec.reports.batch.inputs import Inputs
    from edgespec.reports.template import DateOrder

FORMATS = ("md", "html", "docx", "pdf", "csv", "xlsx", "jsonl")
_PIPED = "the piped input"
# One word with a suffix, a path, or a few words with the suffix of a document.
_FILE_NAME = re.compile(
    r"\S+\.[a-z][a-z\d]{1,4}|(\.{0,2}/|~/|[a-z]:\\)\S.*|\S+[/\\]"
    r"|([^\s,;]+ ){1,5}[^\s,;]+\.(te?xt|md|[ct]sv|xlsx?|ods|jsonl?|ndjson|docx?|rtf)",
    re.IGNORECASE,
)


def _list_templates(context: click.Context, option: click.Parameter, asked: bool) -> None:
    if asked:
        from edgespec.reports.template_file import built_in_templates, load_template

        names = built_in_templates()
        for name in names:
            click.echo(f"{name:{max(map(len, names))}}  {load_template(name).title}")
        context.exit()


def _show_template(context: click.Context, option: click.Parameter, name: str | None) -> None:
    if name is not None:
        from edgespec.reports.template_file import built_in_templates, template_path

        if name not in (names := built_in_templates()):
            raise InputError(f"there is no built-in template {name!r}; there are {', '.join(names)}")
        click.echo(read_text(template_path(name)).encode(), nl=False)
        context.exit()


@click.command()
@click.argument("notes", nargs=-1)
@click.option(
    "--input",
    "input_files",
    type=Path,
    multiple=True,
    metavar="PATH",
    help="A file with one note; CSV, XLSX or JSON Lines; or a folder of these. Repeatable.",
)
@table_options
@click.option(
    "--template",
    "template_name",
    shell_complete=complete_template,
    default="pest-scouting",
    show_default=True,
    metavar="NAME|FILE",
)
@date_options
@click.option("--force", is_flag=True, help="Write a report even of a note that seems off the subject.")
@click.option("--out", metavar="PATH", help="A file or a folder. A batch adds to what is there.")
@click.option("--format", "form", type=click.Choice(FORMATS), help="[default: by the suffix of --out, else md]")
@style_options
@click.option("--prune", is_flag=True, help="Remove the batch's reports whose rows this input lacks.")
@click.option("--overwrite", is_flag=True, help="Replace files at --out that this batch didn't write.")
@json_option
@click.option(
    "--list-templates", is_flag=True, expose_value=False, callback=_list_templates, help="List the built-in ones."
)
@click.option(
    "--show-template", metavar="NAME", expose_value=False, callback=_show_template, help="Print one to start from."
)
@engine_options
def report(
    notes: tuple[str, ...],
    input_files: tuple[Path, ...],
    columns: tuple[str, ...],
    sheet: str | None,
    template_name: str,
    date_order: "DateOrder | None",
    today: str | None,
    force: bool,
    out: str | None,
    form: str | None,
    paper: str | None,
    reference_doc: Path | None,
    prune: bool,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Turn rough notes into records and reports. Give a note, pipe it in, or name files or a folder of them."""
    from edgespec.cli.reporting import Reporting
    from edgespec.reports.batch.inputs import Inputs
    from edgespec.reports.batch.target import choose_target
    from edgespec.reports.merging.gathering import Gathering
    from edgespec.reports.sources.notes import ReadOptions
    from edgespec.reports.stored.templates import Templates
    from edgespec.reports.template_file import load_template

    paths = [*input_files, *(Path(one) for one in notes if _names_a_file(one))]
    typed = [one for one in notes if not _names_a_file(one)]
    if typed and (paths or typed[1:]):
        raise InputError("give either one note in quotation marks or the names of files, not both")
    if out is None and as_json and form not in (None, "md", "jsonl"):
        raise InputError(f"--json and --format {form} can't both go to standard output; add --out")
    if out is None and (form in ("docx", "pdf", "xlsx") or prune or reference_doc):
        raise InputError(
            f"{'--prune' if prune else '--reference-doc' if reference_doc else f'--format {form}'} needs --out"
        )
    template = load_template(template_name)
    # The template goes to the reader as it is, since a column's own dates outrank its order.
    inputs = Inputs(template, ReadOptions(columns, sheet, date_order), Gathering(Templates([template])))
    note = _read(inputs, next(iter(typed), None), paths, None if out is None else Path(out))
    template = dataclasses.replace(template, date_order=date_order or template.date_order)
    protected = (*paths, *inputs.files, Path(template_name), *filter(None, [reference_doc]))
    target = None if out is None else choose_target(out, form, protected, overwrite, style_of(paper, reference_doc))
    printed = "jsonl" if as_json else None if target else form or "md"
    reporting = Reporting(template, take_load_options(options), target, printed, today, force, prune)
    if note is None:
        reporting.many(inputs)
    else:
        reporting.one(note, paths[0].stem if paths and str(paths[0]) != "-" else "report")


def _names_a_file(text: str) -> bool:
    """Also one that isn't there, which must not be read as a note."""
    with contextlib.suppress(OSError, ValueError):  # too long for a name
        path = Path(text)
        is_in_folder = " " not in text and path.parent != Path() and path.parent.is_dir()
        if text.strip() and (is_in_folder or path.is_dir() or (path.suffix and path.exists())):
            return True
    return bool(_FILE_NAME.fullmatch(text))


def _read(inputs: "Inputs", typed: str | None, paths: list[Path], out: Path | None) -> str | None:
    """Return the note, if there is only that."""
    from edgespec.reports.sources.notes import read_bytes

    if paths[1:] or (paths and os.path.isdir(paths[0])):  # noqa: PTH112
        inputs.read_many(paths, out)
        return None
    if paths and str(paths[0]) != "-":
        return inputs.read_one(read_bytes(paths[0]), str(paths[0]), paths[0])
    is_piped = sys.stdin is not None and (bool(paths) or not sys.stdin.isatty())
    if typed is None and not is_piped:
        raise InputError("there is no note; give it as an argument, pipe it in, or name a file with --input")
    data = read_piped(MAX_TEXT_BYTES) if is_piped else b""
    if not data and (inputs.options.columns or inputs.options.sheet):
        raise InputError("--column and --sheet need a table; name one with --input")
    piped = inputs.read_one(data, _PIPED, None) if data else ""
    if piped is None and typed is not None:
        raise InputError("give either NOTES or a piped table, not both")
    return None if piped is None else "\n\n".join(filter(None, (piped.rstrip("\n"), typed)))
