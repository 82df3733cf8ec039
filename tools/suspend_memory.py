"""Measure what `engine.suspend()` gives back to the system, and what `engine.resume()` costs. For Linux."""

import time
from collections.abc import Callable

import click
from own_memory import megabytes

import edgespec
from edgespec.store import DEFAULT_MODEL


def resident() -> str:
    whole, private = (int(megabytes(name)) for name in ("VmRSS", "RssAnon"))
    return f"{whole} MB resident, {private} MB of it not backed by a file"


def timed(step: Callable[[], None]) -> str:
    began = time.process_time()
    step()
    return f"{time.process_time() - began:.2f} CPU seconds"


@click.command(help=__doc__)
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--cycles", default=3)
def main(model: str, cycles: int) -> None:
    with edgespec.load(model, k=3, threads=1, memory=False) as engine:
        for _ in range(cycles):
            text = engine.generate("Name one pest of tomatoes.", max_tokens=6).text
            click.echo(f"after {text!r}: {resident()}")
            click.echo(f"suspend, {timed(engine.suspend)}: {resident()}")
            click.echo(f"resume, {timed(engine.resume)}")


if __name__ == "__main__":
    main()
