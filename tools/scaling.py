"""Time a round at the usual size, and at ten times it: 4,000 tokens of context, a million in draft memory.

The text is the source of Python's standard library. Rounds draft 4 tokens, and the sizes take turns.
"""

import contextlib
import statistics
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click

from edgespec.api import open_pair
from edgespec.bench.limits import Limits
from edgespec.bench.tables import table
from edgespec.drafters.memory.store import MemoryStore
from edgespec.engine.engine import Engine
from edgespec.kernels.library import chosen_set
from edgespec.store import DEFAULT_MODEL
from edgespec.system.home import home_folder

_USUAL, _LARGE = (400, 0), (4000, 1_000_000)  # tokens of context and of draft memory
_K, _ROUNDS = 4, 30


def library_source() -> list[str]:
    return [path.read_text(errors="replace") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))]


@click.command(help=__doc__)
@click.option("-m", "--model", default=DEFAULT_MODEL)
def main(model: str) -> None:
    texts = library_source()
    with contextlib.ExitStack() as closer:
        runs = {}
        for context, memory in (_USUAL, _LARGE):
            verifier, drafter = open_pair(closer, model=model, draft="auto", home=home_folder())
            tokenizer, home = verifier.backend.tokenizer, Path(closer.enter_context(tempfile.TemporaryDirectory()))
            unused, taught = texts.copy(), 0
            prompt = b"".join(map(tokenizer.piece, tokenizer.encode(max(texts, key=len))[10_000:][:context]))
            unused.remove(max(texts, key=len))
            while taught < memory and unused:
                MemoryStore(home).teach([("source", unused[-1])])
                taught += len(tokenizer.encode(unused.pop()))
            engine = Engine(verifier, drafter, k=_K, home=home, memory=True, remember=False)
            reply = engine.generate(prompt.decode(errors="replace"), raw=True, max_tokens=(_K + 1) * (_ROUNDS + 2))
            reply.sequence.step()
            runs[context, taught] = reply, [one.backend for one in (verifier, drafter) if one]

        readings: dict[object, list[float]] = defaultdict(list)
        for _ in range(_ROUNDS):
            for size, (reply, backends) in runs.items():
                before, began = [backend.native_seconds for backend in backends], time.perf_counter()
                reply.sequence.step()
                whole = time.perf_counter() - began
                native = [backend.native_seconds - old for backend, old in zip(backends, before, strict=True)]
                if native[0]:  # the reply hasn't ended
                    readings[size, "verifier"].append(native[0])
                    readings[size, "drafter"].append(sum(native[1:]))
                    readings[size, "Python"].append(whole - sum(native))

        parts = ("verifier", "drafter", "Python")
        rows = [["context, memory: ms a round", *parts]]
        for size in runs:
            cells = [f"{1e3 * statistics.median(readings[size, part]):.1f}" for part in parts]
            rows.append([f"{size[0]:,} and {size[1]:,} tokens", *cells])
        click.echo(table(rows))
        limits = Limits(chosen_set(), verifier.backend.threads)
        bandwidth = statistics.median(limits.bytes_per_second() for _ in range(5))
        for name, backend in zip(("verifier", "drafter"), backends, strict=False):
            if pass_size := backend.pass_size():
                seconds = pass_size.cache_bytes * (_LARGE[0] - _USUAL[0]) / bandwidth
                click.echo(
                    f"Reading the {name}'s longer cache at {bandwidth / 1e9:.0f} GB/s: {1e3 * seconds:.1f} ms a pass"
                )


if __name__ == "__main__":
    main()
