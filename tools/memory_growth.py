"""Generate many different replies in one process, and report how its resident memory grows. For Linux."""

import random

import click
from own_memory import megabytes

import edgespec
from edgespec.bench.suites import load_suite

_MOST_GROWTH = 0.05
_SCHEMA = {"type": "object", "properties": {"topic": {"type": "string"}}}


def reply(engine: edgespec.Engine, prompt: str, number: int) -> int:
    """Greedy, sampled, held to a schema and cancelled, in turn. Returns the number of tokens."""
    kind = number % 4
    answer = engine.generate(
        prompt, max_tokens=24, temperature=0.8 * (kind == 1), seed=number, schema=_SCHEMA if kind == 2 else None
    )
    if kind == 3:
        next(iter(answer), None)
        answer.cancel()
    return len(answer.tokens)


@click.command(help=__doc__)
@click.option("-m", "--model", default="smollm2-135m", show_default=True)
@click.option("--draft", default="auto", show_default=True)
@click.option("--threads", type=int)
@click.option("--replies", type=click.IntRange(10), default=500, show_default=True)
def main(model: str, draft: str, threads: int | None, replies: int) -> None:
    dice, words = random.Random(0), " ".join(case.messages[-1]["content"] for case in load_suite("general")).split()
    prompts = [" ".join(dice.choices(words, k=dice.randint(4, 24))) for _ in range(replies + 4)]
    with edgespec.load(model, draft=draft, threads=threads) as engine:
        # One of each kind first, so that what they import and map is in the baseline.
        for number in range(4):
            reply(engine, prompts.pop(), number)
        before, tokens = megabytes("VmRSS"), 0
        for number, prompt in enumerate(prompts, 1):
            tokens += reply(engine, prompt, number)
            if number % (replies // 5) == 0:
                click.echo(f"after {number} replies: {megabytes('VmRSS'):.1f} MB")
        growth = megabytes("VmRSS") / before - 1
    click.echo(f"{replies} replies, {tokens} tokens: {growth:+.1%} on {before:.1f} MB, draft memory included")
    if growth > _MOST_GROWTH:
        raise click.ClickException(f"memory grew by over {_MOST_GROWTH:.0%}")


if __name__ == "__main__":
    main()
