"""Print starting weights for edgespec/decoding/acceptance.py, fitted to the verifier's verdicts on some suites."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence

import click
import numpy as np

from edgespec.bench.requests import EngineRunner
from edgespec.bench.suites import load_suites
from edgespec.decoding.acceptance import AcceptanceModel, Candidate, Features
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_models
from edgespec.store import DEFAULT_MODEL

_NEWTON_STEPS = 20
Verdicts = list[tuple[Features, bool]]


class RecordingModel(AcceptanceModel):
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
@click.option("--draft", default="auto")
@click.option("--suite", "suites", multiple=True, metavar="NAME|FILE", help="[default: the built-in ones]")
@click.option("--threads", type=int)
def main(model: str, draft: str, suites: tuple[str, ...], threads: int | None) -> None:
    config = LoadConfig(model=model, draft=draft, threads=threads, power="performance")
    with contextlib.ExitStack() as closer:
        run = closer.enter_context(EngineRunner(config, load_models(closer, config)))
        run.engine.core.acceptance = recording = RecordingModel()
        for cases in load_suites(suites).values():
            for case in cases:
                click.echo(f"{case.id}: {len(run(case).output)} tokens", err=True)
    for name, verdicts in recording.verdicts.items():
        click.echo(f'"{name}": {tuple(fit(verdicts))},  # {len(verdicts)} verdicts')


if __name__ == "__main__":
    main()
