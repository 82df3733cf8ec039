"""The share of decoding time that sensing and scheduling take, with a made-up laptop's sensors to read."""

import contextlib
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import click

import edgespec
from edgespec.bench.suites import load_suite
from edgespec.decoding.scheduler import Scheduler
from edgespec.engine.lock import EngineLock
from edgespec.store import DEFAULT_MODEL

_TIMED = {
    "choosing K and the source": (
        Scheduler,
        "may_earn_row best_length step_pays catching_up_pays explore observe_verdict observe_step observe_round",
    ),
    "mode, threads, energy and pacing": (EngineLock, "rest _begin _end"),
}


def write_laptop(root: Path) -> None:
    battery = {"status": "Discharging", "capacity": 80, "energy_full": 5 * 10**7, "power_now": 12 * 10**6}
    zone = {"type": "cpu", "temp": 55000, "trip_point_0_type": "passive", "trip_point_0_temp": 95000}
    folders: dict[str, dict[str, object]] = {
        "class/power_supply/BAT0": {"type": "Battery", "voltage_now": 12 * 10**6, **battery},
        "class/power_supply/AC": {"type": "Mains", "online": 0},
        "class/hwmon/hwmon0": {"name": "ina226", "power1_input": 12 * 10**6},
        "firmware/acpi": {"platform_profile": "balanced"},
        **{f"class/thermal/thermal_zone{number}": zone for number in range(6)},
    }
    for folder, files in folders.items():
        (root / folder).mkdir(parents=True)
        for name, content in files.items():
            (root / folder / name).write_text(f"{content}\n")


@contextlib.contextmanager
def timing(nanoseconds: Counter[str]) -> Iterator[None]:
    """The timers' own cost is counted too, so the shares are upper bounds."""

    def timed(part: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            began = time.perf_counter_ns()
            result = method(*arguments)
            nanoseconds[part] += time.perf_counter_ns() - began
            return result

        return run

    with contextlib.ExitStack() as patches:
        for part, (owner, names) in _TIMED.items():
            for name in names.split():
                patches.enter_context(mock.patch.object(owner, name, timed(part, getattr(owner, name))))
        yield


@click.command(help=__doc__)
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--suite", default="field", metavar="NAME|FILE")
@click.option("--limit", type=click.IntRange(1), help="Only the first so many requests.")
@click.option("--power", default="auto")
def main(model: str, suite: str, limit: int | None, power: str) -> None:
    nanoseconds, seconds = Counter[str](), 0.0
    with tempfile.TemporaryDirectory() as root, mock.patch.dict(os.environ, EDGESPEC_SYSFS=root):
        write_laptop(Path(root))
        with timing(nanoseconds), edgespec.load(model, power=power) as engine:
            for case in load_suite(suite)[:limit]:
                seconds += engine.generate(case.messages, max_tokens=case.max_tokens).stats.decode_seconds
    nanoseconds["reading sensors, on another thread"] = round(1e9 * engine.core.lock.monitor.cpu_seconds)
    for part, spent in (*nanoseconds.items(), ("in all", nanoseconds.total())):
        click.echo(f"{spent / 1e9 / seconds:6.2%}  {part}")


if __name__ == "__main__":
    main()
