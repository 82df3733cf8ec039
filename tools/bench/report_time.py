"""Time whole reports against llama-server writing one free-text report from the same note, in turns.

The suite's last message in each request is the note, after an optional "Notes:".
"""

import contextlib
import statistics
import time
from pathlib import Path

import click
from llama_server import server_runner

import edgespec
from edgespec.backends.base import DEFAULT_CONTEXT
from edgespec.bench.suites import load_suite
from edgespec.store import DEFAULT_MODEL, ModelStore
from edgespec.system.home import home_folder

# The fastest on field reports in compare_peers.py.
_FLAGS = "--flash-attn off --spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 7"


@click.command(help=__doc__)
@click.option("--server", type=click.Path(exists=True, path_type=Path), required=True, help="A llama-server program.")
@click.option("--suite", default="field", metavar="NAME|FILE")
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--threads", type=click.IntRange(1), default=2, show_default=True)
@click.option("--notes", type=click.IntRange(2), help="Take only this many.")
@click.option("--flags", default=_FLAGS, show_default=True, help="llama-server's.")
def main(server: Path, suite: str, model: str, threads: int, notes: int | None, flags: str) -> None:
    cases, times = load_suite(suite)[:notes], []
    command = [str(server), "--model", str(ModelStore(home_folder()).resolve(model)), "--threads", str(threads)]
    command += ["--parallel", "1", "--ctx-size", str(DEFAULT_CONTEXT), *flags.split()]
    with contextlib.ExitStack() as closer:
        engine = closer.enter_context(edgespec.load(model, threads=threads))
        encoder = engine.scorer().encoder
        peer = closer.enter_context(server_runner(command, lambda case: encoder.chat(case.messages)))
        for case in cases:
            began = time.perf_counter()
            edgespec.write_report(engine, case.messages[-1]["content"].removeprefix("Notes:"))
            between = time.perf_counter()
            peer(case)
            times.append((between - began, time.perf_counter() - between))
            click.echo(f"{case.id}: ours {times[-1][0]:.2f} s, llama-server {times[-1][1]:.2f} s", err=True)
    # The first request also computes each side's fixed prompt.
    ratios = [ours / theirs for ours, theirs in times[1:]]
    ours, theirs = (statistics.mean(side) for side in zip(*times[1:], strict=True))
    click.echo(f"mean seconds after the first note: ours {ours:.2f}, llama-server {theirs:.2f}")
    click.echo(f"our share of its time: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
