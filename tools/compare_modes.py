"""Speed and CPU-seconds in each power mode, beside plain decoding on stock kernels, taking turns request by request."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import click
from edgespec.models.model import Model

from edgespec import Engine, Reply
from edgespec.api import open_pair, open_stock
from edgespec.bench.suites import load_suite
from edgespec.bench.tables import table
from edgespec.power.objective import ENERGY_WEIGHTS
from edgespec.power.settings import PowerSettings
from edgespec.store import DEFAULT_MODEL
from edgespec.system.home import home_folder

STOCK = "stock, no drafts"


def describe_modes(replies: Mapping[str, Sequence[Reply]]) -> str:
    def per_token(name: str, field: str) -> float:
        stats = [reply.stats for reply in replies[name]]
        return float(sum(getattr(one, field) for one in stats) / sum(one.completion_tokens for one in stats))

    rows = [["", "tokens/s", "CPU s/token", "x stock", "J/token", "mean K", "drafter used", "threads", "same tokens"]]
    for name, own in replies.items():
        rounds = [one for reply in own for one in reply.trace]
        threads = sum((Counter(reply.stats.thread_counts) for reply in own), Counter[str]())
        same = sum(ours.tokens == other.tokens for ours, other in zip(own, replies["performance"], strict=True))
        rows.append(
            [
                name,
                f"{sum(one.accepted + 1 for one in rounds) / sum(reply.stats.decode_seconds for reply in own):.1f}",
                f"{per_token(name, 'cpu_seconds'):.4f}",
                f"{per_token(name, 'cpu_seconds') / per_token(STOCK, 'cpu_seconds'):.2f}",
                f"{per_token(name, 'joules'):.3f} {'/'.join(sorted({reply.stats.energy for reply in own}))}",
                f"{sum(one.k for one in rounds) / len(rounds):.1f}",
                f"{sum(one.source in ('drafter', 'both') for one in rounds) / len(rounds):.0%}",
                ", ".join(f"{crew}: {count / len(rounds):.0%}" for crew, count in threads.most_common()),
                "" if name == STOCK else f"{same} of {len(own)}",
            ]
        )
    return table(rows)


@click.command(help=__doc__)
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--draft", default="auto")
@click.option("--suite", default="field", metavar="NAME|FILE")
@click.option("--limit", type=click.IntRange(1), help="Only the first so many requests.")
@click.option("--threads", type=int)
def main(model: str, draft: str, suite: str, limit: int | None, threads: int | None) -> None:
    home = home_folder()
    with contextlib.ExitStack() as closer:
        verifier, drafter = open_pair(closer, model=model, draft=draft, home=home, threads=threads)
        stock = open_stock(closer, verifier, home)

        def engine(own: Model, small: Model | None, k: int | None, mode: str) -> Engine:
            scratch = Path(closer.enter_context(tempfile.TemporaryDirectory()))
            fresh = own.unlearned(), small and small.unlearned()
            return Engine(*fresh, k=k, home=scratch, memory=True, remember=False, power=PowerSettings(mode))

        engines = {STOCK: engine(stock, None, 0, "performance")}
        engines |= {mode: engine(verifier, drafter, None, mode) for mode in ENERGY_WEIGHTS}
        names, replies = list(engines), {name: list[Reply]() for name in engines}
        for index, case in enumerate(load_suite(suite)[:limit]):
            turn = index % len(names)
            for name in names[turn:] + names[:turn]:
                for used in filter(None, (verifier, drafter, stock)):
                    used.backend.rewind(0)  # or it would reuse the prompt that the last mode just processed
                replies[name].append(reply := engines[name].generate(case.messages, max_tokens=case.max_tokens))
                click.echo(f"{case.id}, {name}: {len(reply.tokens)} tokens", err=True)
    click.echo(describe_modes(replies))


if __name__ == "__main__":
    main()
