"""Run a suite on edgespec and on its peers, in turns, with the same files, threads and prompt tokens.

The peers are llama.cpp's llama-server, and with --ik, that of its fork ik_llama.cpp. Each runs once for each
setting, and the best is chosen afterwards, which favours it.
"""

import contextlib
import dataclasses
import itertools
import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any

import click
from llama_server import server_runner

from edgespec.backends.base import DEFAULT_CONTEXT
from edgespec.bench.requests import EngineRunner, Runner, Sample, interleave, speed, speed_ratio, summarise
from edgespec.bench.suites import load_suite
from edgespec.bench.tables import cell, table
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models, load_models, load_stock
from edgespec.store import DEFAULT_MODEL
from edgespec.text.prompt import PromptEncoder

PLAIN, STOCK, OURS_PLAIN, OURS = "llama-server, plain", "edgespec, stock and plain", "edgespec, plain", "edgespec"
# PLAIN and STOCK are both plain llama.cpp. If they differ by more, one is badly built and the comparison means nothing.
MAX_PLAIN_GAP = 1.2

# Drafts of 3, 7 and 15 make passes of 4, 8 and 16 tokens, the widths at which stock kernels are cheapest.
_DRAFT = "--spec-draft-n-max {} --spec-draft-p-min {}"
_SIMPLE = "--spec-ngram-simple-size-n {} --spec-ngram-simple-size-m {}"
_MOD = "--spec-ngram-mod-n-match {} --spec-ngram-mod-n-min 1 --spec-ngram-mod-n-max {}"
SETTINGS = {
    "draft-3": f"--spec-type draft-simple {_DRAFT.format(3, 0)}",
    "draft-7": f"--spec-type draft-simple {_DRAFT.format(7, 0.7)}",
    "ngram-3": f"--spec-type ngram-simple {_SIMPLE.format(2, 3)}",
    "ngram-7": f"--spec-type ngram-simple {_SIMPLE.format(3, 7)}",
    "ngram-mod-3": f"--spec-type ngram-mod {_MOD.format(3, 3)}",
    "ngram-mod-7": f"--spec-type ngram-mod {_MOD.format(4, 7)}",
    "ngram-and-draft": f"--spec-type ngram-simple,draft-simple {_SIMPLE.format(3, 7)} {_DRAFT.format(3, 0)}",
}
# Its -rtr repacks the weights for its own kernels. Its flash attention is on by default, and tuned for CPUs.
IK_SETTINGS = {
    "ik_llama.cpp, plain": "-rtr",
    "ik_llama.cpp, ngram-3": "-rtr --spec-type ngram-simple:n_max=3,ngram_size_n=2,ngram_size_m=3",
    "ik_llama.cpp, draft-3": "-rtr --spec-type draft:n_max=3,p_min=0",
}


def start_runners(
    closer: contextlib.ExitStack,
    servers: tuple[str, str | None],
    settings: Sequence[str],
    config: LoadConfig,
    stock: bool,
) -> dict[str, Runner]:
    models = load_models(closer, config)
    verifier, encoder = models.verifier, PromptEncoder(models.verifier.tokenizer)
    shared = ["--model", str(verifier.path), "--threads", str(verifier.threads), "--parallel", "1"]
    shared += ["--ctx-size", str(config.context or DEFAULT_CONTEXT)]

    def peer(server: str, flags: str) -> Runner:
        drafter = ["--model-draft", str(models.source)] if "draft-simple" in flags or "draft:" in flags else []
        runner = server_runner([server, *shared, *flags.split(), *drafter], lambda case: encoder.chat(case.messages))
        return closer.enter_context(runner)

    def ours(models: Models, k: int | str) -> Runner:
        return closer.enter_context(EngineRunner(config, models, k=k))

    server, ik = servers
    flags = {PLAIN: "", **{f"llama-server, {name}": SETTINGS[name] for name in settings}}
    # Flash attention is slower on a CPU at these lengths, and our stock kernels don't use it.
    peers = {name: (server, f"--flash-attn off {own}") for name, own in flags.items()}
    peers |= {name: (ik, own) for name, own in IK_SETTINGS.items()} if ik else {}
    can_draft = models.drafter and models.drafter.kind == "model"
    runners = {name: peer(*command) for name, command in peers.items() if can_draft or "draft" not in name}
    if stock:
        runners[STOCK] = ours(Models(load_stock(closer, verifier, config.home)), 0)
    return runners | {OURS_PLAIN: ours(models, 0), OURS: ours(models, "auto")}


def describe(samples: Mapping[str, Sequence[Sample]]) -> str:
    rows = [["", "tokens/s", "edgespec's lead", "request, s", "same as own plain"]]
    leads = {name: speed_ratio(samples[OURS], found) for name, found in samples.items()}
    peers = [name for name in samples if not name.startswith(OURS)]
    for name, found in samples.items():
        plain = samples[OURS_PLAIN if name == OURS else f"{name.partition(',')[0]}, plain" if name in peers else name]
        same = sum(one.output == other.output for one, other in zip(found, plain, strict=True))
        seconds = statistics.median(one.request_seconds for one in found)
        lead = cell("{:.2f}", leads[name])
        rows.append([name, f"{speed(found):.1f}", lead, f"{seconds:.1f}", f"{same} of {len(found)}"])
    ours = summarise(samples[OURS], samples[OURS_PLAIN])
    rounds = f"{cell('{:.1f}', ours['tokens_per_round'])} tokens a round"
    best = min(peers, key=lambda name: leads[name] or 0)
    return (
        f"{table(rows)}\nbest peer: {best}\nedgespec: {rounds}, first token after {ours['first_token_seconds']:.1f} s"
    )


@click.command(help=__doc__)
@click.argument("server", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
@click.option("--ik", type=click.Path(exists=True, dir_okay=False, resolve_path=True), help="The fork's llama-server.")
@click.option("--no-stock", is_flag=True, help="Leave out our stock kernels, and so the check of the server's build.")
@click.option("--setting", "settings", type=click.Choice(SETTINGS), multiple=True, default=list(SETTINGS))
@click.option("--suite", default="field", metavar="NAME|FILE")
@click.option("--limit", type=click.IntRange(1), help="Use only the suite's first requests.")
@click.option("--max-tokens", type=click.IntRange(2), help="In place of each request's own limit.")
@click.option("--seconds", type=float, default=float("inf"), help="Begin no request after this long.")
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--draft", default="auto")
@click.option("--threads", type=int)
@click.option("--context", type=int)
def main(
    server: str,
    ik: str | None,
    no_stock: bool,
    settings: tuple[str, ...],
    suite: str,
    limit: int | None,
    max_tokens: int | None,
    seconds: float,
    **options: Any,
) -> None:
    deadline = time.monotonic() + seconds
    cases = [dataclasses.replace(case, max_tokens=max_tokens or case.max_tokens) for case in load_suite(suite)[:limit]]
    in_time = itertools.takewhile(lambda case: case is cases[0] or time.monotonic() < deadline, cases)
    with contextlib.ExitStack() as closer:
        runners = start_runners(closer, (server, ik), settings, LoadConfig(**options, backend="llama"), not no_stock)
        samples = interleave(runners, in_time, lambda line: click.echo(line, err=True))
    click.echo(describe(samples))
    gap = 1.0 if no_stock else speed_ratio(samples[STOCK], samples[PLAIN]) or 0.0
    if not 1 / MAX_PLAIN_GAP <= gap <= MAX_PLAIN_GAP:
        raise click.ClickException(
            f"this is no fair comparison: our stock kernels ran at {gap:.2f} times plain llama-server's speed, "
            "though both are plain llama.cpp. Build both natively, and run nothing else meanwhile"
        )


if __name__ == "__main__":
    main()
