"""Training steps, paced to end at a given time."""

import random
import time
from collections.abc import Iterator
from typing import NamedTuple

import torch

from edgespec.training.batches import ROWS, Texts
from edgespec.training.device import ON_GPU, free_bytes
from edgespec.training.distillation import Batch, Distillation
from edgespec.training.head import FEATURE_GAIN
from edgespec.training.muon import Muon

_RATE, _RATE_WIDTH = 1.5e-3, 2048  # A narrower head has larger weights, and takes larger steps.
_DECAY = 0.1
_BATCHES_A_STEP = 2 if ON_GPU else 1
_WARM_UP_STEPS, _WARM_UP_SHARE = 20, 0.1  # whichever is over sooner
_COOLING_SHARE = 0.8  # of the run, over which the rate falls to zero
_FIRST_READING_SHARE = 0.25  # of the time, at most
_ALL_READ_BY = 0.85  # of the run


class Position(NamedTuple):
    progress: float = 0.0  # from 0 to 1
    steps: int = 0
    epochs: float = 0.0


def train(
    distillation: Distillation, corpus: list[Texts], seconds: float, epochs: float, since: Position
) -> Iterator[Position]:
    """Train its head in place, for what is left of `seconds` or of `epochs`. Yields after each batch read, and step."""
    if since.progress >= 1:
        return
    position, left = since, 1 - since.progress
    deadline = time.monotonic() + seconds * left
    first = int(len(corpus) * since.progress)  # a resumed run may not have time for all, so it starts further on
    pool = _Pool(distillation, corpus[first:] + corpus[:first])
    for _ in pool.fill(seconds * left * _FIRST_READING_SHARE):
        yield position

    trained = [weight.requires_grad_() for name, weight in distillation.head.weights.items() if name != FEATURE_GAIN]
    muon = Muon([weight for weight in trained if weight.ndim == 2], _DECAY)
    gains = [{"params": [weight], "size": float(weight.detach().mean())} for weight in trained if weight.ndim == 1]
    adam = torch.optim.Adam(gains, betas=(0.9, 0.98))
    peak_rate = _RATE * (_RATE_WIDTH / distillation.verifier.width) ** 0.5
    batches, start = pool.sweeps(), 0.0
    while position.progress < 1:
        for _ in range(_BATCHES_A_STEP):
            distillation.loss(next(batches)).backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        steps = position.steps + 1
        warmth = max(steps / _WARM_UP_STEPS, position.progress / _WARM_UP_SHARE)
        rate = peak_rate * min(warmth, 1, (1 - position.progress) / _COOLING_SHARE)
        muon.step(rate)
        for group in adam.param_groups:
            group["lr"] = 2 * rate * group["size"]
        adam.step()
        adam.zero_grad()
        pool.refresh((position.progress - since.progress) / left)

        start = start or time.monotonic()  # from the end of the first step, which compiles
        by_time = since.progress + left * (time.monotonic() - start) / max(deadline - start, 1)
        seen = position.epochs + _BATCHES_A_STEP / len(corpus)
        position = Position(min(1, max(by_time, seen / epochs)), steps, seen)
        yield position


class _Pool:
    """The batches whose states are at hand. A corpus that doesn't fit flows through, replacing the oldest."""

    def __init__(self, distillation: Distillation, corpus: list[Texts]) -> None:
        self._distillation, self._corpus = distillation, corpus
        free = free_bytes() or 0
        room = max(free * 0.95 - 8e9, 1e9) if ON_GPU else max(free / 4, 2e8)
        self._capacity = max(1, int(room / (ROWS * 4 * distillation.verifier.width)))
        self._held: list[Batch] = []
        self._read = self._read_at_first = 0

    def fill(self, seconds: float) -> Iterator[None]:
        deadline = time.monotonic() + seconds
        while not self._held or (self._read < min(self._capacity, len(self._corpus)) and time.monotonic() < deadline):
            self._read_next()
            self._read_at_first = self._read
            yield

    def refresh(self, progress: float) -> None:
        due = self._read_at_first + (len(self._corpus) - self._read_at_first) * progress / _ALL_READ_BY
        if self._read < min(due, len(self._corpus)):
            self._read_next()

    def sweeps(self) -> Iterator[Batch]:
        order = random.Random(0)
        while True:
            for index in order.sample(range(len(self._held)), len(self._held)):
                yield self._held[index]

    def _read_next(self) -> None:
        at = self._read % self._capacity
        self._held[at : at + 1] = [self._distillation.prepare(self._corpus[self._read])]
        self._read += 1
