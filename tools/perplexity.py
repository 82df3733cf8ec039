"""Print a model's perplexity on a text, with our kernels and with stock ones."""

import contextlib
from pathlib import Path

import click
import numpy as np

from edgespec.api import open_pair
from edgespec.backends.base import LoadedBackend
from edgespec.store import DEFAULT_MODEL
from edgespec.system.home import home_folder
from edgespec.text.files import read_text

_WINDOW = 512


def perplexity(backend: LoadedBackend, tokens: list[int]) -> float:
    """Over windows of 512 tokens, each started afresh."""
    losses = []
    for start in range(0, len(tokens) - 1, _WINDOW):
        backend.rewind(0)
        window = tokens[start : start + _WINDOW + 1]
        for offset in range(0, len(window) - 1, backend.max_width):
            targets = window[offset + 1 : offset + 1 + backend.max_width]
            rows = range(len(targets))
            logits = backend.verify(window[offset : offset + len(targets)], range(-1, len(targets) - 1)).astype(float)
            backend.keep(rows)
            logits -= logits.max(axis=1, keepdims=True)
            losses += list(np.log(np.exp(logits).sum(axis=1)) - logits[rows, targets])
    return float(np.exp(np.mean(losses)))


@click.command(help=__doc__)
@click.argument("text", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--tokens", "count", type=click.IntRange(2), default=2048, help="Use this much of the text.")
@click.option("--threads", type=int)
def main(text: Path, model: str, count: int, threads: int | None) -> None:
    for kernels in ("auto", "stock"):
        with contextlib.ExitStack() as closer:
            opened, _ = open_pair(
                closer, model=model, draft="none", home=home_folder(), kernels=kernels, threads=threads
            )
            backend = opened.backend
            tokens = backend.tokenizer.encode(read_text(text))[:count]
            click.echo(f"{backend.kernels}: {perplexity(backend, tokens):.3f} on {len(tokens)} tokens")


if __name__ == "__main__":
    main()
