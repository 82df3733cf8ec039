"""Measure several drafters for one verifier in turns, as `edgespec bench` measures one. It checks `edgespec pair`."""

import contextlib
import dataclasses
import tempfile
from pathlib import Path

import click

from edgespec.bench.requests import interleave, our_runner, summarise
from edgespec.bench.suites import load_suites
from edgespec.bench.tables import cell, table
from edgespec.models.loader import Opener
from edgespec.system.home import home_folder

_COLUMNS = {"tokens_per_second": "{:.1f}", "speedup": "{:.2f}", "acceptance": "{:.0%}", "tokens_per_round": "{:.1f}"}


@click.command(help=__doc__)
@click.argument("model")
@click.argument("drafters", nargs=-1)
@click.option("--suite", "suites", multiple=True, metavar="NAME|FILE", help="[default: field and general]")
@click.option("--limit", type=click.IntRange(1), help="Requests from each suite, spread evenly over it.")
@click.option("--max-tokens", type=click.IntRange(2), help="In place of the suites' own.")
@click.option("--threads", type=int)
def main(
    model: str,
    drafters: tuple[str, ...],
    suites: tuple[str, ...],
    limit: int | None,
    max_tokens: int | None,
    threads: int | None,
) -> None:
    opener = Opener(home=home_folder(), threads=threads)
    with contextlib.ExitStack() as closer:
        scratch = Path(closer.enter_context(tempfile.TemporaryDirectory()))
        verifier = opener.open_verifier(closer, path := opener.find_verifier(model))
        opened = {
            name: opener.open_drafter(closer, opener.find_source(name, path), verifier)
            for name in ("memory", *drafters)
        }
        for suite, cases in load_suites(suites).items():
            count = min(limit or len(cases), len(cases))
            chosen = [cases[index * len(cases) // count] for index in range(count)]
            chosen = [dataclasses.replace(case, max_tokens=max_tokens or case.max_tokens) for case in chosen]
            runners = {"plain": our_runner(verifier, None, 0, scratch)}
            runners |= {name: our_runner(verifier, drafter, None, scratch) for name, drafter in opened.items()}
            samples = interleave(runners, chosen, lambda case: click.echo(f"Running {case.id}", err=True))
            rows = [[suite, "tokens/s", "x plain", "accepted", "a round", "same as plain"]]
            for name, found in samples.items():
                figures = summarise(found, samples["plain"])
                cells = [cell(layout, figures[key]) for key, layout in _COLUMNS.items()]
                rows.append([name, *cells, f"{figures['identical']} of {count}"])
            click.echo(table(rows) + "\n")


if __name__ == "__main__":
    main()
