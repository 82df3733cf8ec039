"""Record, for the simulator, how well memory and the drafter guess the verifier's replies to the built-in suites."""

from collections.abc import Sequence
from pathlib import Path

import click
from simulator.recordings import RECORDINGS, RIGHT, Place, Recording

import edgespec
from edgespec.bench.suites import BUILT_IN, Case, load_suite
from edgespec.decoding.proposer import Drafter
from edgespec.decoding.sampler import Sampler, Sampling
from edgespec.drafters.memory.drafter import PastTexts, Recall
from edgespec.drafters.model import ModelDrafter
from edgespec.store import DEFAULT_MODEL

# Fainter guesses never earn a row, and would double the file.
_LEAST_CONFIDENCE = 0.03


def record_places(prompt: Sequence[int], reply: Sequence[int], drafter: Drafter, past: PastTexts) -> list[Place]:
    context, places = list(prompt), []
    recall = Recall(context, past)
    for token in reply:
        numbers = {token: RIGHT}
        matches = [
            match._replace(token=numbers.setdefault(match.token, len(numbers)), share=round(match.share, 2))
            for match in recall(context)
        ]
        guesses = [
            (numbers.setdefault(guess, len(numbers)), round(confidence, 3))
            for guess, confidence in drafter.guess(context)
            if confidence >= _LEAST_CONFIDENCE
        ]
        places.append(Place(matches, guesses))
        context.append(token)
    return places


def record(engine: edgespec.Engine, suite: str, case: Case, past: PastTexts) -> Recording:
    if not engine._drafter:
        raise click.UsageError("the model needs a drafter")
    prompt, system = engine._encode(case.messages, None, raw=False)
    reply = engine.generate(case.messages, max_tokens=case.max_tokens).tokens
    drafter = ModelDrafter(engine._drafter.backend, lambda *step: None, Sampler(Sampling(), len(prompt)))
    places = record_places(prompt, reply, drafter, past)
    past.add(prompt[-3:] + reply)
    return Recording(suite, len(prompt) - len(system), places)  # the system prompt's state is stored


@click.command(help=__doc__)
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--threads", type=int)
@click.option("--replies", default=7, help="From each suite.")
@click.option("--out", type=Path, default=RECORDINGS)
def main(model: str, threads: int | None, replies: int, out: Path) -> None:
    lines = []
    with edgespec.load(model, threads=threads) as engine:
        for suite in BUILT_IN:
            past, cases = PastTexts(), load_suite(suite)
            spread = sorted({index * len(cases) // replies for index in range(replies)})
            lines += [record(engine, suite, cases[index], past).line() for index in spread]
    out.write_text("".join(lines))


if __name__ == "__main__":
    main()
