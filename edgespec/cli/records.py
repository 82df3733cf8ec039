"""`edgespec records`: listing, exporting and merging stored reports. None of it loads a model."""

import json
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgespec.cli.completion import complete_template
from edgespec.cli.options import json_option, together
from edgespec.cli.report import FORMATS
from edgespec.cli.report_options import day_option, style_of, style_options
from edgespec.errors import InputError

if TYPE_CHECKING:
    from edgespec.reports.stored.report import StoredReport

_SOURCE_HELP = "A batch's folder, another home, or an exported file. Repeatable. [default: this home]"


_filters = together(
    click.option("--from", "sources", type=Path, multiple=True, metavar="SOURCE", help=_SOURCE_HELP),
    day_option("--since", "From this day on."),
    day_option("--until", "Up to and including this day."),
    click.option("--place", "places", multiple=True, metavar="NAME", help="A block, machine or site. Repeatable."),
    click.option(
        "--template",
        shell_complete=complete_template,
        default="",
        metavar="NAME",
        help="Only those of this template.",
    ),
    click.option("--flagged", is_flag=True, help="Only those with a flag."),
    click.option("--alerts", is_flag=True, help="Only those with an alert."),
)


@click.group()
def records() -> None:
    """List, export and merge saved reports."""


@records.command("list")
@_filters
@json_option
def list_records(as_json: bool, **filters: Any) -> None:
    """Print a line for each report, by day."""
    from edgespec.reports.document import one_line
    from edgespec.reports.render.records import as_line
    from edgespec.reports.stored.selection import days_of, heading
    from edgespec.reports.wording import alerts_of, counted

    chosen, problems = _chosen(**filters)
    width = max((len(_name(one)) for one in chosen), default=0)
    for stored in chosen:
        report = stored.report
        if as_json:
            click.echo(json.dumps(as_line(stored) | {"id": stored.key if report.id is None else report.id}))
            continue
        counts: dict[str, Sized] = {
            "alert": alerts_of(report),
            "flag": report.all_flags,
            "correction": report.changes,
            "conflict": report.conflicts,
        }
        marks = ", ".join(counted(len(found), noun) for noun, found in counts.items() if found)
        about = one_line(heading(report) or report.note[:40])
        click.echo(f"{min(days_of(stored))}  {_name(stored):{width}}  {about}{f'  ({marks})' * bool(marks)}")
    if not chosen:
        click.echo("no reports", err=True)
    _name_problems(problems)


@records.command()
@_filters
@click.option("--out", required=True, metavar="PATH", help="A file, or a folder for a page of each report.")
@click.option("--format", "form", type=click.Choice(FORMATS), help="[default: by the suffix of --out, else md]")
@click.option("--overwrite", is_flag=True, help="Replace a file at --out.")
@style_options
def export(
    out: str, form: str | None, overwrite: bool, paper: str | None, reference_doc: Path | None, **filters: Any
) -> None:
    """Write the reports as a spreadsheet, a document or JSON Lines."""
    from edgespec.reports.batch.destination import open_destination
    from edgespec.reports.batch.target import choose_target
    from edgespec.reports.render.formats import render_batch
    from edgespec.reports.wording import counted

    inputs = (*filters["sources"], *filter(None, [reference_doc]))
    target = choose_target(out, form, inputs, overwrite, style_of(paper, reference_doc))
    chosen, problems = _chosen(**filters)
    if not chosen:
        _name_problems(problems)
        raise InputError("there are no such reports to export")
    template, path = chosen[-1].report.template, target.path
    if target.is_folder:
        with open_destination(target, template, {}) as destination:
            for stored in chosen:
                destination.reports.add(stored)
            destination.check_room(())
            destination.begin((), prune=False)
            destination.finish((), "")
    else:
        target.check_for_one()
        path = target.save(render_batch(template, chosen, target.form, target.style), "records")
    click.echo(f"wrote {counted(len(chosen), 'report')} to {path}", err=True)
    _name_problems(problems)


@records.command()
@click.argument("sources", nargs=-1, required=True, type=Path, metavar="SOURCE...")
def merge(sources: tuple[Path, ...]) -> None:
    """Add the reports and corrections of batches, other homes and exported files to this home's."""
    from edgespec.reports.document import one_line
    from edgespec.reports.merging.gathering import Gathering
    from edgespec.reports.merging.sources import gather_all
    from edgespec.reports.stored.store import ReportStore
    from edgespec.reports.stored.templates import Templates
    from edgespec.reports.wording import counted
    from edgespec.system.home import home_folder

    store = ReportStore.of_home(home_folder())
    found = gather_all(sources, Gathering(Templates(store.templates()), store.all))
    merged = store.merge(found.reports) if len(found.reports) else []
    for before, stored in merged:
        if before and stored.corrections != before.corrections:
            click.echo(one_line(f"{_name(stored)}: {'; '.join(stored.report.changes) or 'checked'}"))
        for flag in stored.report.conflicts.values():
            click.echo(one_line(f"{_name(stored)}: {flag.reason}"))
    new, known = sum(before is None for before, _ in merged), sum(before is after for before, after in merged)
    conflicts = sum(len(stored.report.conflicts) for _, stored in merged)
    counts = f"{new:,} new, {len(merged) - new - known:,} updated, {known:,} here already"
    click.echo(f"{counted(len(merged), 'report')}: {counts}" + f"; {counted(conflicts, 'conflict')}" * bool(conflicts))
    _name_problems(found.problems)


def _chosen(
    sources: Sequence[Path], since: str | None, until: str | None, **rest: Any
) -> "tuple[list[StoredReport], list[str]]":
    from edgespec.reports.merging.gathering import Gathering
    from edgespec.reports.merging.sources import gather_all
    from edgespec.reports.stored.selection import Selection
    from edgespec.reports.stored.store import ReportStore
    from edgespec.system.home import home_folder

    rest["template"] = Path(rest["template"]).name.removesuffix(".toml")
    selection = Selection(since or "", until or "", **rest)
    if not sources:
        return selection.of(ReportStore.of_home(home_folder()).all(selection.since)), []
    found = gather_all(sources, Gathering())
    return selection.of(found.reports), found.problems


def _name(stored: "StoredReport") -> str:
    from edgespec.reports.document import one_line

    return stored.key if stored.report.id is None else one_line(str(stored.report.id))


def _name_problems(problems: Sequence[str]) -> None:
    """All else has been done by now."""
    for problem in problems[:-1]:
        click.echo(f"edgespec: not taken from {problem}", err=True)
    if problems:
        raise InputError(f"not taken from {problems[-1]}")
