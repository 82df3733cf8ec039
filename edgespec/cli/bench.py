"""`edgespec bench`."""

import json
from pathlib import Path
from typing import Any

import click

from edgespec.cli.models import progress_bars
from edgespec.cli.options import json_option, model_options
from edgespec.errors import InputError

_CHART_SUFFIXES = (".png", ".svg", ".pdf")


@click.command()
@model_options
@click.option("--suite", "suites", multiple=True, metavar="NAME|FILE", help="field, general or a file. [default: both]")
@click.option("--k", "lengths", multiple=True, type=int, default=(3, 7), metavar="N", help="A fixed K. [default: 3, 7]")
@click.option("--repeats", type=click.IntRange(1), default=1, metavar="N", help="Run each suite N times.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Use only each suite's first N requests.")
@click.option("--no-stock", is_flag=True, help="Leave out stock kernels, which need a second copy of the model.")
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="Draw a chart: .png, .svg or .pdf.")
@json_option
def bench(
    suites: tuple[str, ...],
    lengths: tuple[int, ...],
    repeats: int,
    limit: int | None,
    no_stock: bool,
    chart: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure plain decoding, fixed K and auto on this machine, in turns. Your draft memory is not used."""
    from edgespec.backends.base import MAX_WIDTH
    from edgespec.bench.benchmark import run_benchmark
    from edgespec.bench.suites import load_suites
    from edgespec.bench.tables import describe_benchmark
    from edgespec.models.config import LoadConfig
    from edgespec.system.validation import whole_number

    if chart:
        _check_chart(chart)
    cases = {name: suite[:limit] for name, suite in load_suites(suites).items()}
    with progress_bars() as progress:
        result = run_benchmark(
            cases,
            LoadConfig(**options, progress=progress),
            lengths=[whole_number("k", length, 1, MAX_WIDTH - 1) for length in lengths],
            repeats=repeats,
            with_stock=not no_stock,
            report=lambda line: click.echo(line, err=True),
        )
    click.echo(json.dumps(result) if as_json else describe_benchmark(result))
    if chart:
        from edgespec.bench.chart import draw_chart

        draw_chart(result, chart)


def _check_chart(path: Path) -> None:
    """Before the minutes of measuring, not after."""
    if path.suffix.lower() not in _CHART_SUFFIXES:
        raise InputError(f"--chart must end in {', '.join(_CHART_SUFFIXES)}, not {path.name!r}")
    if not path.parent.is_dir():
        raise InputError(f"can't write the chart: {path.parent} is not a folder")
