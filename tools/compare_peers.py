"""Run a suite on edgespec and on its peers, in turns, with the same files and the same prompt tokens."""

import contextlib
import functools
import json
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import genai_peer
from peers import Setup, lookup_runner, server_first_token_seconds, server_runner

from edgespec import EdgespecError
from edgespec.api import open_pair, open_stock
from edgespec.backends.base import DEFAULT_CONTEXT
from edgespec.bench.requests import Runner, Sample, interleave, our_runner, speed, speed_ratio
from edgespec.bench.start import measure_start
from edgespec.bench.suites import Case, load_suite
from edgespec.bench.tables import cell, table
from edgespec.store import DEFAULT_MODEL
from edgespec.system.home import home_folder
from edgespec.text.prompt import PromptEncoder

PLAIN, LOOKUP = "llama-server, plain", "llama-cpp-python, prompt lookup"
STOCK, OURS_PLAIN, OURS = "edgespec, stock and plain", "edgespec, plain", "edgespec"
# Both are plain llama.cpp. If they differ by more, one is badly built and the comparison means nothing.
MAX_PLAIN_GAP = 1.2

_DRAFT = "--spec-draft-n-max {} --spec-draft-p-min {}"
_SIMPLE = "--spec-ngram-simple-size-n {} --spec-ngram-simple-size-m {}"
_MOD = "--spec-ngram-mod-n-match {} --spec-ngram-mod-n-min 1 --spec-ngram-mod-n-max {}"
# Drafts of 3, 7 and 15 make passes of 4, 8 and 16 tokens, the widths at which stock kernels are cheapest.
CANDIDATES: Mapping[str, Sequence[str]] = {
    PLAIN: ["--flash-attn on", "--flash-attn off"],
    "llama-server, drafter": [
        f"--spec-type draft-simple {_DRAFT.format(*values)}" for values in ((3, 0), (3, 0.5), (7, 0.7), (7, 0.9))
    ],
    "llama-server, n-gram": [
        f"--spec-type ngram-simple {_SIMPLE.format(*values)}" for values in ((2, 3), (3, 3), (3, 7), (6, 15))
    ],
    "llama-server, n-gram with memory": [
        f"--spec-type ngram-mod {_MOD.format(*values)}" for values in ((3, 3), (4, 7), (8, 7), (8, 15))
    ],
    "llama-server, n-gram and drafter": [
        f"--spec-type ngram-simple,draft-simple {_SIMPLE.format(3, 7)} {_DRAFT.format(3, 0)}",
        f"--spec-type ngram-mod,draft-simple {_MOD.format(6, 7)} {_DRAFT.format(3, 0)}",
        f"--spec-type ngram-mod,draft-simple {_MOD.format(8, 15)} {_DRAFT.format(3, 0.5)}",
    ],
    LOOKUP: ["2 3", "3 3", "3 7"],
}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_START_FLAGS = ("--no-warmup", "--no-warmup --no-repack")


def say(line: str) -> None:
    click.echo(line, err=True)


def open_peer(closer: contextlib.ExitStack, setup: Setup, peer: str, flags: str) -> Runner:
    if peer in genai_peer.CANDIDATES:
        return closer.enter_context(genai_peer.genai_runner(setup, flags.split()))
    return closer.enter_context((lookup_runner if peer == LOOKUP else server_runner)(setup, flags.split()))


def tune(setup: Setup, peers: Mapping[str, Sequence[str]], cases: Sequence[Case]) -> dict[str, str]:
    """Each peer's fastest flags, on requests of the very suite that it will be judged on."""
    best: dict[str, str] = {}
    for peer, candidates in peers.items():
        if "drafter" in peer and not setup.drafter:
            continue
        if len(candidates) == 1:
            best[peer] = candidates[0]
            continue
        say(f"Tuning {peer}")
        shared = f" {best[PLAIN]}" if PLAIN in best else ""
        with contextlib.ExitStack() as closer:
            runners = {flags + shared: open_peer(closer, setup, peer, flags + shared) for flags in candidates}
            speeds = {flags: speed(found) for flags, found in interleave(runners, cases, lambda case: None).items()}
        for flags, tokens_per_second in speeds.items():
            say(f"  {tokens_per_second:6.1f} tokens/s  {flags}")
        best[peer] = max(speeds, key=speeds.__getitem__)
    return best


def check_fair(samples: Mapping[str, Sequence[Sample]]) -> float:
    gap = speed_ratio(samples[STOCK], samples[PLAIN]) or 0.0
    if not 1 / MAX_PLAIN_GAP <= gap <= MAX_PLAIN_GAP:
        raise EdgespecError(
            f"no comparison: `--kernels stock --draft none` runs at {gap:.2f} times plain llama-server's speed, "
            "though both are plain llama.cpp. Build both natively, and run nothing else meanwhile"
        )
    return gap


def compare(samples: Mapping[str, Sequence[Sample]], flags: Mapping[str, str]) -> dict[str, Any]:
    plain = PLAIN if PLAIN in flags else genai_peer.PLAIN
    rows = {
        name: {
            "flags": flags.get(name),
            "tokens_per_second": speed(found),
            "edgespec_lead": speed_ratio(samples[OURS], found),
            "same_as_own_plain": sum(
                one.output == other.output
                for one, other in zip(found, samples[plain if name in flags else OURS_PLAIN], strict=True)
            )
            if name not in (LOOKUP, STOCK)
            else None,
        }
        for name, found in samples.items()
    }
    best = min(flags, key=lambda peer: speed_ratio(samples[OURS], samples[peer]) or 0.0)
    gap = check_fair(samples) if plain == PLAIN else None  # onnxruntime-genai comes built, so it can't be badly built
    return {"requests": len(samples[OURS]), "stock_to_server": gap, "best_peer": best, "rows": rows}


def compare_starts(setup: Setup, cases: Sequence[Case]) -> dict[str, float]:
    """Seconds from a new process to its first token. Ours has run once before, on another request."""
    arguments = [f"--model={setup.model}", f"--draft={setup.drafter or 'memory'}", f"--threads={setup.threads}"]
    with tempfile.TemporaryDirectory() as home:
        measure_start(cases[-1], arguments, home)
        starters: dict[str, Callable[[Case], float]] = {
            OURS: lambda case: measure_start(case, arguments, home).first_token_seconds
        }
        for flags in _START_FLAGS:
            starters[f"llama-server {flags}"] = functools.partial(server_first_token_seconds, setup, flags.split())
        turns = [{name: start(case) for name, start in starters.items()} for case in cases[:5]]
    return {name: statistics.median(turn[name] for turn in turns) for name in starters}


def describe(result: Mapping[str, Any]) -> str:
    rows = [["", "tokens/s", "edgespec's lead", "same as own plain"]]
    for name, row in result["rows"].items():
        same = cell(f"{{}} of {result['requests']}", row["same_as_own_plain"])
        rows.append([name, f"{row['tokens_per_second']:.1f}", cell("{:.2f}", row["edgespec_lead"]), same])
    flags = [f"{name}: {row['flags']}" for name, row in result["rows"].items() if row["flags"]]
    starts = [f"first token of a new process, {name}: {seconds:.2f} s" for name, seconds in result["starts"].items()]
    return "\n".join([table(rows), "", f"best peer: {result['best_peer']}", *flags, *starts])


@click.command(help=__doc__)
@click.option("--server", type=_FILE, help="llama-server, to compare the llama back end with llama.cpp.")
@click.option("--genai", type=_FILE, help="A Python that has onnxruntime-genai, to compare the onnx back end with it.")
@click.option(
    "--genai-exports",
    nargs=2,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Give it this verifier and drafter, from its own builder, instead of our files.",
)
@click.option("--suite", default="field", metavar="NAME|FILE")
@click.option("--limit", type=click.IntRange(1), help="Use only the suite's first requests.")
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--draft", default="auto")
@click.option("--threads", type=int)
@click.option("--tune-on", type=click.IntRange(1), default=4, help="How many of the suite's requests tune the peers.")
@click.option("--tuning", type=click.Path(dir_okay=False, path_type=Path), help="Keep the tuned flags here, for reuse.")
@click.option("--json", "as_json", is_flag=True)
def main(
    server: Path | None,
    genai: Path | None,
    genai_exports: tuple[Path, Path] | None,
    suite: str,
    limit: int | None,
    tune_on: int,
    tuning: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    if not (program := server or genai) or (server and (genai or genai_exports)):
        raise click.UsageError("give either --server or --genai")
    options |= {"home": home_folder(), "backend": "onnx" if genai else "llama"}
    try:
        result = run(program.absolute(), genai_exports, load_suite(suite)[:limit], tune_on, tuning, options)
    except EdgespecError as error:
        raise click.ClickException(str(error)) from error
    click.echo(json.dumps(result) if as_json else describe(result))


def run(
    program: Path,
    exports: tuple[Path, Path] | None,
    cases: list[Case],
    tune_on: int,
    tuning: Path | None,
    options: dict[str, Any],
) -> dict[str, Any]:
    on_llama = options["backend"] == "llama"
    with contextlib.ExitStack() as closer:
        scratch = Path(closer.enter_context(tempfile.TemporaryDirectory()))
        verifier, drafter = open_pair(closer, **options)
        encoder, backend = PromptEncoder(verifier.backend.tokenizer), verifier.backend
        context = max(DEFAULT_CONTEXT, *(len(encoder.chat(case.messages)) + case.max_tokens + 32 for case in cases))
        files = exports or (backend.path, drafter.backend.path if drafter else None)
        setup = Setup(program, *files, backend.threads, context, lambda case: encoder.chat(case.messages))
        if tuning and tuning.exists():
            flags = json.loads(tuning.read_text())
        else:
            peers = CANDIDATES if on_llama else genai_peer.CANDIDATES
            flags = tune(setup, peers, cases[:: max(1, len(cases) // tune_on)][:tune_on])
            if tuning:
                tuning.write_text(json.dumps(flags, indent=1))

        runners = {peer: open_peer(closer, setup, peer, chosen) for peer, chosen in flags.items()}
        if on_llama:
            runners[STOCK] = our_runner(open_stock(closer, verifier, scratch), None, 0, scratch)
        runners[OURS_PLAIN] = our_runner(verifier, None, 0, scratch)
        runners[OURS] = our_runner(verifier, drafter, None, scratch)
        result = compare(interleave(runners, cases, lambda case: say(f"Running {case.id}")), flags)
        if not on_llama:
            return result | {"starts": {}}
        say("Timing new processes")
        return result | {"starts": compare_starts(setup, cases)}


if __name__ == "__main__":
    main()
