"""Time whole reports against llama-server writing one free-text report from the same note.

The suite's last message in each request is the note, after an optional "Notes:".
"""

import contextlib
import statistics
import time
from pathlib import Path

import click
from peers import Setup, server_runner

import edgespec
from edgespec.bench.suites import load_suite
from edgespec.store import DEFAULT_MODEL, ModelStore
from edgespec.system.home import home_folder
from edgespec.system.machine import default_threads

# The fastest on field reports in compare_peers.py.
_FLAGS = "--flash-attn off --spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 7"


@click.command(help=__doc__)
@click.option("--server", type=click.Path(exists=True, path_type=Path), required=True, help="A llama-server program.")
@click.option("--suite", default="field", metavar="NAME|FILE")
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--flags", default=_FLAGS, show_default=True, help="llama-server's.")
def main(server: Path, suite: str, model: str, flags: str) -> None:
    cases, times = load_suite(suite), []
    with contextlib.ExitStack() as closer:
        engine = closer.enter_context(edgespec.load(model))
        encoder, path = engine.scorer().encoder, ModelStore(home_folder()).resolve(model)
        setup = Setup(server, path, None, default_threads(), 2048, lambda case: encoder.chat(case.messages))
        peer = closer.enter_context(server_runner(setup, flags.split()))
        # The first request also computes each side's fixed prompt, so it is left out of the summary.
        for case in cases:
            began = time.perf_counter()
            edgespec.write_report(engine, case.messages[-1]["content"].removeprefix("Notes:"))
            between = time.perf_counter()
            peer(case)
            times.append((between - began, time.perf_counter() - between))
            click.echo(f"{case.id}: ours {times[-1][0]:.2f} s, llama-server {times[-1][1]:.2f} s", err=True)
    ratios = [ours / theirs for ours, theirs in times[1:]]
    ours, theirs = (statistics.mean(side) for side in zip(*times[1:], strict=True))
    click.echo(f"mean seconds after the first note: ours {ours:.2f}, llama-server {theirs:.2f}")
    click.echo(f"our share of its time: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
