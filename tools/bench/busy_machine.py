"""Print the default's speed beside one thread's, in turns: idle, on one core, and beside a job. Linux only."""

import contextlib
import dataclasses
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from edgespec.bench.requests import EngineRunner, interleave, speed, speed_ratio
from edgespec.bench.suites import load_suite
from edgespec.bench.tables import cell, table
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_models
from edgespec.store import DEFAULT_MODEL

# A shell loop wouldn't do: the system keeps so light a job out of our way.
_JOB = "import numpy, os\nos.nice(5)\nx = numpy.ones((600, 600))\nwhile True: x @ x"
_IDLE_SECONDS = 1.0


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    def confine(cores: set[int]) -> None:
        for task in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), cores)

    allowed = os.sched_getaffinity(0)
    confine({min(allowed)})
    try:
        yield
    finally:
        confine(allowed)


@contextlib.contextmanager
def beside_a_job() -> Iterator[None]:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, "-c", _JOB], env=environment, start_new_session=True) as job:
        try:
            yield
        finally:
            job.kill()


@click.command(help=__doc__)
@click.option("--suite", default="general", metavar="NAME|FILE")
@click.option("--limit", type=click.IntRange(1), default=4, help="Use only the suite's first requests.")
@click.option("--max-tokens", type=click.IntRange(2), default=48)
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--draft", default="auto")
@click.option("--threads", type=int, help="In place of the default.")
def main(suite: str, limit: int, max_tokens: int, **options: Any) -> None:
    cases = [dataclasses.replace(case, max_tokens=max_tokens) for case in load_suite(suite)[:limit]]
    config = LoadConfig(**options)
    configs = {"default": config, "one thread": dataclasses.replace(config, threads=1)}
    states: dict[str, contextlib.AbstractContextManager[None]] = {
        "idle": contextlib.nullcontext(),
        "one core": on_one_core(),
        "job": beside_a_job(),
    }
    rows = [["tokens/s", *configs, "ratio"]]
    with contextlib.ExitStack() as closer:
        models = {name: load_models(closer, config) for name, config in configs.items()}
        for state, within in states.items():
            runners = {name: closer.enter_context(EngineRunner(configs[name], models[name])) for name in configs}
            with within:
                ours, single = interleave(runners, cases, lambda line: click.echo(line, err=True)).values()
            rows.append(
                [state, f"{speed(ours):.1f}", f"{speed(single):.1f}", cell("{:.2f}", speed_ratio(ours, single))]
            )
        began = time.process_time()
        time.sleep(_IDLE_SECONDS)
        used = time.process_time() - began
    click.echo(f"{table(rows)}\nAt rest, the engines used {1e3 * used:.1f} ms of CPU in {_IDLE_SECONDS:.0f} s.")


if __name__ == "__main__":
    main()
