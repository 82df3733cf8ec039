"""Print a model's perplexity on a text, over windows of 512 tokens that each start afresh."""

import contextlib
from typing import TextIO

import click
import numpy as np

from edgespec.backends.base import LoadedBackend
from edgespec.engine.scorer import log_softmax
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_models
from edgespec.store import DEFAULT_MODEL

WINDOW = 512
KERNELS = ("auto", "stock")


def perplexity(backend: LoadedBackend, tokens: list[int]) -> float:
    losses = []
    for start in range(0, len(tokens) - 1, WINDOW):
        backend.rewind(0)
        window = tokens[start : start + WINDOW + 1]
        for offset in range(0, len(window) - 1, backend.max_width):
            targets = window[offset + 1 : offset + 1 + backend.max_width]
            logits = backend.verify(window[offset : offset + len(targets)], range(-1, len(targets) - 1))
            losses += [-float(log_softmax(row)[target]) for row, target in zip(logits, targets, strict=True)]
            backend.keep(range(len(targets)))
    return float(np.exp(np.mean(losses)))


@click.command(help=__doc__)
@click.argument("text", type=click.File(encoding="utf-8-sig"))
@click.option("-m", "--model", default=DEFAULT_MODEL, show_default=True, help="A name or a file.")
@click.option("--kernels", "kernel_sets", type=click.Choice(KERNELS), multiple=True, default=KERNELS)
@click.option("--tokens", "limit", type=click.IntRange(2), default=2048, help="Use this much of the text.")
@click.option("--threads", type=click.IntRange(1))
def main(text: TextIO, model: str, kernel_sets: tuple[str, ...], limit: int, threads: int | None) -> None:
    content = text.read()
    for kernels in kernel_sets:
        config = LoadConfig(model=model, draft="none", kernels=kernels, threads=threads)
        with contextlib.ExitStack() as closer:
            backend = load_models(closer, config).verifier
            tokens = backend.tokenizer.encode(content)[:limit]
            if len(tokens) < 2:
                raise click.UsageError("the text needs at least two tokens")
            click.echo(f"{backend.kernels}: {perplexity(backend, tokens):.3f} on {len(tokens)} tokens")


if __name__ == "__main__":
    main()
