"""Print speed and CPU-seconds in each power mode, beside plain decoding on stock kernels, measured in turns."""

import contextlib
import dataclasses
from typing import Any

import click

from edgespec.bench.requests import EngineRunner, interleave, summarise
from edgespec.bench.suites import load_suite
from edgespec.bench.tables import table
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models, load_models, load_stock
from edgespec.store import DEFAULT_MODEL

STOCK, MODES = "stock, no drafts", ("performance", "balanced", "saver")


@click.command(help=__doc__)
@click.option("--suite", default="field", metavar="NAME|FILE")
@click.option("--limit", type=click.IntRange(1), help="Use only the suite's first requests.")
@click.option("--max-tokens", type=click.IntRange(2), help="In place of each request's own limit.")
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--draft", default="auto")
@click.option("--threads", type=int)
def main(suite: str, limit: int | None, max_tokens: int | None, **options: Any) -> None:
    config = LoadConfig(**options, power="performance")
    cases = [dataclasses.replace(case, max_tokens=max_tokens or case.max_tokens) for case in load_suite(suite)[:limit]]
    with contextlib.ExitStack() as closer:
        models = load_models(closer, config)
        stock = Models(load_stock(closer, models.verifier, config.home))
        runners = {STOCK: closer.enter_context(EngineRunner(config, stock, k=0))}
        for mode in MODES:
            runners[mode] = closer.enter_context(EngineRunner(config, models, power=mode))
        samples = interleave(runners, cases, lambda line: click.echo(line, err=True))

    figures = {name: summarise(found, samples["performance"]) for name, found in samples.items()}
    rows = [["", "tokens/s", "CPU s/token", "x stock", "same as performance"]]
    for name, one in figures.items():
        cpu, same = one["cpu_seconds_per_token"], f"{one['identical']} of {one['requests']}"
        share = cpu / figures[STOCK]["cpu_seconds_per_token"]
        rows.append([name, f"{one['tokens_per_second']:.1f}", f"{cpu:.4f}", f"{share:.2f}", same])
    click.echo(table(rows))


if __name__ == "__main__":
    main()
