"""`edgespec report`: its options, and what they mean together."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgespec.cli.options import engine_options, json_option, take_load_options
from edgespec.cli.piped import read_piped
from edgespec.errors import InputError
from edgespec.text.files import MAX_TEXT_BYTES, read_text

if TYPE_CHECKING:
    from edgespec.reports.sources.notes import ReadOptions, Sheet
    from edgespec.reports.template import DateOrder, Template

_PIPED = "the piped input"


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
@click.argument("notes", required=False)
@click.option("--input", "input_file", type=Path, metavar="FILE", help="Text with one note; or CSV, XLSX, JSON Lines.")
@click.option("--column", "columns", multiple=True, metavar="NAME", help="The column of the notes. Repeatable.")
@click.option("--sheet", metavar="NAME", help="The workbook's sheet. [default: the one with the notes]")
@click.option("--template", "template_name", default="pest-scouting", show_default=True, metavar="NAME|FILE")
@click.option("--date-order", type=click.Choice(["month-first", "day-first"]), help="How to read 3/4/2025.")
@click.option("--out", metavar="PATH", help="A file or a folder. A batch resumes from what is there.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["md", "html", "docx", "csv", "jsonl"]),
    help="[default: by the suffix of --out, else md]",
)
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
    notes: str | None,
    input_file: Path | None,
    columns: tuple[str, ...],
    sheet: str | None,
    template_name: str,
    date_order: "DateOrder | None",
    out: str | None,
    form: str | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Turn a rough note into a record and a report. Give NOTES, pipe them in, or name a file of one or many."""
    from edgespec.cli.reporting import Reporting
    from edgespec.reports.batch.target import choose_target
    from edgespec.reports.sources.notes import ReadOptions
    from edgespec.reports.template_file import load_template

    if notes is not None and input_file is not None:
        raise InputError("give either NOTES or --input, not both")
    if notes is not None and _names_a_file(notes):
        input_file, notes = Path(notes), None
    if out is None and as_json and form not in (None, "md", "jsonl"):
        raise InputError(f"--json and --format {form} can't both go to standard output; add --out")
    if out is None and form == "docx":
        raise InputError("--format docx needs --out")
    template = load_template(template_name)
    # The template goes to the reader as it is, since a column's own dates outrank its order.
    found = _read(notes, input_file, template, ReadOptions(columns, sheet, date_order))
    template = dataclasses.replace(template, date_order=date_order or template.date_order)
    inputs = tuple(filter(None, (input_file, Path(template_name))))
    target = None if out is None else choose_target(out, form, inputs, overwrite)
    printed = "jsonl" if as_json else None if target else form or "md"
    reporting = Reporting(template, take_load_options(options), target, printed)
    if isinstance(found, str):
        reporting.one(found, input_file.stem if input_file else "report")
    else:
        reporting.many(found, input_file.name if input_file else _PIPED)


def _names_a_file(notes: str) -> bool:
    try:
        return bool(Path(notes).suffix) and Path(notes).is_file()
    except OSError:  # too long for a name
        return False


def _read(notes: str | None, path: Path | None, template: "Template", options: "ReadOptions") -> "str | Sheet":
    from edgespec.reports.sources.notes import read_file, read_notes

    if path is not None and str(path) != "-":
        return read_file(path, template, options)
    is_piped = sys.stdin is not None and (path is not None or not sys.stdin.isatty())
    if notes is None and not is_piped:
        raise InputError("there is no note; give it as an argument, pipe it in, or name a file with --input")
    data = read_piped(MAX_TEXT_BYTES) if is_piped else b""
    if not data and (options.columns or options.sheet):
        raise InputError("--column and --sheet need a table; name one with --input")
    piped = read_notes(data, _PIPED, template, options) if data else ""
    if isinstance(piped, str):
        return "\n\n".join(filter(None, (piped.rstrip("\n"), notes)))
    if notes is not None:
        raise InputError("give either NOTES or a piped table, not both")
    return piped
