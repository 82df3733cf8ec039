"""Run the scheduler on simulated devices. Every figure that this prints is simulated."""

import statistics
from collections import Counter, defaultdict
from pathlib import Path

import click
from simulator.devices import DEVICES, FANLESS, WIDE
from simulator.hardware import Hardware
from simulator.recordings import WORKLOADS, read_recordings, workload
from simulator.session import Outcome, Session
from simulator.studies import Study

from edgespec.bench.tables import table
from edgespec.errors import InputError
from edgespec.power.chart import draw_trace
from edgespec.power.objective import ENERGY_WEIGHTS
from edgespec.power.settings import MODES, PowerSettings

_TEN_MINUTES = 600


def _usual(outcome: Outcome) -> str:
    threads, cores = Counter((one.threads, one.cores) for one in outcome.rounds).most_common(1)[0][0]
    return f"K={statistics.mean(one.k for one in outcome.rounds):.1f}, {threads} {cores}".removesuffix(" any")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--replies", default=32, type=click.IntRange(1))
@click.option("--trees", is_flag=True, help="Let our drafts branch, which the rivals' can't.")
@click.option("--seed", default=0)
def rivals(replies: int, trees: bool, seed: int) -> None:
    """Cost as a multiple of the best fixed K, source and crew in hindsight."""
    rows, by_mode = [], defaultdict(list)
    for study in (Study(name, replies) for name in WORKLOADS):
        for device in (device for device in DEVICES.values() if device is not FANLESS):
            for mode in ENERGY_WEIGHTS:
                ours = study.run(device, mode, trees=trees, seed=seed)
                by_mode[mode].append(costs := study.compare(device, mode, ours))
                figures = [f"{cost:.3f}" for cost in costs.values()]
                rows.append([f"{study.name}, {device.name}, {mode}", *figures, str(study.best_fixed(device, mode))])
                rows[-1] += [_usual(ours), f"{ours.joules / ours.tokens:.3f}"]
    click.echo(table([["simulated", *costs, "best fixed", "our usual", "our J/token"], *rows]) + "\n")
    summary = [["mean", *costs, "our worst"]]
    for mode, runs in by_mode.items():
        means = [f"{statistics.mean(run[name] for run in runs):.3f}" for name in costs]
        summary.append([mode, *means, f"{max(run['edgespec'] for run in runs):.3f}"])
    click.echo(table(summary))


@main.command()
@click.option("--replies", default=32, type=click.IntRange(1))
def frugal(replies: int) -> None:
    """A device whose fastest K is not its most frugal."""
    rows = [[f"simulated {WIDE.name}", "best fixed", "ours", "tokens/s", "J/token"]]
    for study in (Study(name, replies) for name in WORKLOADS):
        for mode in ("performance", "saver"):
            ours = study.run(WIDE, mode)
            figures = f"{ours.tokens / ours.seconds:.1f}", f"{ours.joules / ours.tokens:.3f}"
            rows.append([f"{study.name}, {mode}", str(study.best_fixed(WIDE, mode)), _usual(ours), *figures])
    click.echo(table(rows))


@main.command()
@click.option("--trees", is_flag=True, help="Let our drafts branch, which the best sustainable run's can't.")
def heat(trees: bool) -> None:
    """Ten minutes on a board without a fan."""
    rows = [["simulated", "tokens/s", "of the best sustainable", "peak °C", "seconds throttled"]]
    for name in WORKLOADS:
        best = Study(name, 32).best_sustained(FANLESS, _TEN_MINUTES)
        for mode in ("performance", "auto"):
            session = Session(hardware := Hardware(FANLESS), PowerSettings(mode), trees=trees)
            speed = (ours := session.run(workload(name, read_recordings()), _TEN_MINUTES)).tokens / ours.seconds
            figures = (
                f"{speed:.1f}",
                f"{speed / best:.0%}",
                f"{hardware.peak_c:.1f}",
                f"{hardware.throttled_seconds:.0f}",
            )
            rows.append([f"{name}, {mode}", *figures])
    click.echo(table(rows))


@main.command()
@click.argument("device", type=click.Choice(list(DEVICES)))
@click.argument("picture", type=Path)
@click.option("--workload", "text", default="drifting", type=click.Choice(WORKLOADS))
@click.option("--power", default="auto", type=click.Choice(MODES))
@click.option("--max-watts", type=float)
@click.option("--max-temperature", type=float)
@click.option("--charge", type=click.FloatRange(0, 100), help="Start on battery, at this percentage.")
@click.option("--minutes", default=10.0, type=click.FloatRange(0, 600))
def plot(
    device: str, picture: Path, text: str, power: str, charge: float | None, minutes: float, **caps: float
) -> None:
    """Plot the trace of one run."""
    try:
        session = Session(Hardware(DEVICES[device], charge_percent=charge), PowerSettings(power, **caps))
    except InputError as error:
        raise click.UsageError(str(error)) from None
    outcome = session.run(workload(text, read_recordings()), 60 * minutes)
    draw_trace(outcome.rounds, picture, f"Simulated device: {device}, {text} text, --power {power}")


if __name__ == "__main__":
    main()
