"""The options that `report`, `write` and `records` share."""

import datetime
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgespec.cli.options import Command, together

if TYPE_CHECKING:
    from edgespec.reports.render.style import Style


def _day(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        return None if text is None else str(datetime.date.fromisoformat(text))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date such as 2026-06-12") from None


def day_option(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, callback=_day, metavar="YYYY-MM-DD", help=help)


table_options = together(
    click.option("--column", "columns", multiple=True, metavar="NAME", help="The column of the notes. Repeatable."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet. [default: the one with the notes]"),
)
date_options = together(
    click.option("--date-order", type=click.Choice(["month-first", "day-first"]), help="How to read 3/4/2025."),
    day_option("--today", "The day on which the notes were written, unless a row has a date."),
)


def style_options(command: Command) -> Command:
    paper = click.Choice(["a4", "letter"], case_sensitive=False)
    reference = "A Word file whose styles, page and letterhead are used."
    command = click.option("--reference-doc", type=Path, metavar="FILE", help=reference)(command)
    return click.option("--paper", type=paper, help="Of Word and PDF files. [default: a4]")(command)


def style_of(paper: str | None, reference_doc: Path | None) -> "Style":
    from edgespec.reports.render.style import Style
    from edgespec.reports.sources.notes import read_bytes

    return Style(paper, read_bytes(reference_doc) or b"empty" if reference_doc else None)
