"""Print starting weights for edgespec/decoding/odds.py, fitted to the verifier's verdicts on the built-in suites."""

from collections import defaultdict
from collections.abc import Sequence

import click
import numpy as np

import edgespec
from edgespec.bench.suites import BUILT_IN, load_suite
from edgespec.decoding.acceptance import AcceptanceModel, Candidate, Features
from edgespec.store import DEFAULT_MODEL

_NEWTON_STEPS = 20
Verdicts = list[tuple[Features, bool]]


class RecordingOdds(AcceptanceModel):
    def __init__(self) -> None:
        super().__init__()
        self.verdicts: dict[str, Verdicts] = defaultdict(list)

    def learn(self, candidates: Sequence[Candidate], picked: int) -> None:
        for candidate in candidates:
            self.verdicts[candidate.model].append((candidate.features, candidate.token == picked))
        super().learn(candidates, picked)


def fit(verdicts: Verdicts) -> list[float]:
    """Logistic regression, with a unit ridge."""
    features, picked = (np.array(column, float) for column in zip(*verdicts, strict=True))
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-features @ weights))
        curvature = (features.T * chances * (1 - chances)) @ features + np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (picked - chances) - weights)
    return [round(float(weight), 2) for weight in weights]


@click.command(help=__doc__)
@click.option("-m", "--model", default=DEFAULT_MODEL)
def main(model: str) -> None:
    with edgespec.load(model) as engine:
        engine._sources.odds = odds = RecordingOdds()
        for case in (case for suite in BUILT_IN for case in load_suite(suite)):
            click.echo(f"{case.id}: {len(engine.generate(case.messages, max_tokens=case.max_tokens).tokens)}", err=True)
    for name, verdicts in odds.verdicts.items():
        click.echo(f'"{name}": {tuple(fit(verdicts))},  # {len(verdicts)} verdicts')


if __name__ == "__main__":
    main()
