"""How fast a write-up is drafted, against llama-server, and how its time grows with its notes.

NOTES is a CSV file with a `note` column.
"""

import contextlib
import csv
import itertools
import time
from pathlib import Path
from unittest import mock

import click
from compare_peers import SETTINGS
from llama_server import server_runner

import edgespec
from edgespec.bench.requests import Sample, speed
from edgespec.bench.suites import Case
from edgespec.engine.reply import Reply
from edgespec.engine.request import RequestOptions
from edgespec.engine.scorer import Scorer
from edgespec.store import DEFAULT_MODEL, ModelStore
from edgespec.system.home import home_folder

INSTRUCTION = "a detailed handover"  # which tells every note


@click.command(help=__doc__)
@click.argument("path", metavar="NOTES", type=click.Path(exists=True, path_type=Path))
@click.option("--server", type=click.Path(exists=True, path_type=Path), help="Without it, the growth is measured.")
@click.option("--setting", "settings", multiple=True, type=click.Choice(list(SETTINGS)), help="Besides plain decoding.")
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--threads", type=click.IntRange(1), default=2, show_default=True)
@click.option("--notes", "count", type=click.IntRange(1), default=40, show_default=True)
def main(path: Path, server: Path | None, settings: tuple[str, ...], model: str, threads: int, count: int) -> None:
    with path.open(encoding="utf-8-sig", newline="") as file:
        notes = [row["note"] for row in csv.DictReader(file)][:count]
    if server:
        compare(notes, server, settings, model, threads)
    else:
        grow(notes, model, threads)


def grow(notes: list[str], model: str, threads: int) -> None:
    """Each copy of a note gets a number of its own, or its answers would be reused. No reply drafts a later one."""
    seconds = []
    with edgespec.load(model, threads=threads, memory=False) as engine:
        edgespec.write_up(engine, INSTRUCTION, notes[:1])  # computes the fixed prompts
        numbers = itertools.count(100)
        for copies in (1, 10):
            numbered = [f"Item {next(numbers)}: {note}" for note in notes * copies]
            began = time.process_time()
            edgespec.write_up(engine, INSTRUCTION, numbered)
            seconds.append(time.process_time() - began)
            click.echo(f"{len(numbered)} notes: {seconds[-1]:.1f} CPU-seconds")
    click.echo(f"ratio {seconds[1] / seconds[0]:.1f}")


def compare(notes: list[str], server: Path, settings: tuple[str, ...], model: str, threads: int) -> None:
    """After each of our drafts, every server writes as many tokens from the same prompt. Prompts aren't timed."""
    store, prompts = ModelStore(home_folder()), dict[str, list[int]]()
    command = [str(server), "--model", str(store.resolve(model)), "--threads", str(threads), "--parallel", "1"]
    command += ["--ctx-size", "2048", "--flash-attn", "off"]
    samples: dict[str, list[Sample]] = {name: [] for name in ("edgespec", "plain", *settings)}
    with contextlib.ExitStack() as closer:
        engine, peers = closer.enter_context(edgespec.load(model, threads=threads)), {}
        for name in ("plain", *settings):
            flags = SETTINGS.get(name, "").split()
            flags += ["--model-draft", str(store.resolve("smollm2-135m"))] * ("draft" in name)
            peers[name] = closer.enter_context(server_runner([*command, *flags], lambda case: prompts[case.id]))
        write = Scorer.write

        def in_turns(scorer: Scorer, context: list[int], prefix: list[int], options: RequestOptions) -> Reply:
            reply = write(scorer, context, prefix, options)
            stats, key = reply.stats, str(len(prompts))
            prompts[key], tokens = context, stats.completion_tokens
            samples["edgespec"].append(Sample("", reply.tokens, tokens - 1, 0, stats.decode_seconds))
            for name, peer in peers.items():
                samples[name].append(peer(Case(key, "", [], tokens)))
            return reply

        with mock.patch.object(Scorer, "write", in_turns):
            edgespec.write_up(engine, INSTRUCTION, notes)
    click.echo(f"{len(prompts)} drafts")
    for name, found in samples.items():
        click.echo(f"{name}: {speed(found):.1f} tokens/s; our lead {speed(samples['edgespec']) / speed(found):.2f}")


if __name__ == "__main__":
    main()
