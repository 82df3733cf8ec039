"""Plot a trace that `edgespec run --trace` wrote."""

from pathlib import Path

import click

from edgespec.errors import InputError
from edgespec.power.chart import draw_trace
from edgespec.power.trace import read_trace


@click.command(help=__doc__)
@click.argument("trace", type=Path)
@click.argument("picture", type=Path)
def main(trace: Path, picture: Path) -> None:
    try:
        draw_trace(read_trace(trace), picture, trace.name)
    except (InputError, OSError, ValueError) as error:  # the last is a picture format that matplotlib lacks
        raise click.UsageError(str(error)) from None


if __name__ == "__main__":
    main()
