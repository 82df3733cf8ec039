"""What a token costs under each mode: its time, its energy, or the geometric mean of the two."""

from dataclasses import dataclass
from typing import NamedTuple

from edgespec.decoding.costs import TIME, CostWeights
from edgespec.decoding.loop import Round
from edgespec.decoding.scheduler import expected_tokens

ENERGY_WEIGHTS = {"performance": 0.0, "balanced": 0.5, "saver": 1.0}
# About a hundred rounds.
_MEMORY = 0.99
_LENGTHS = (0, 1, 2, 3, 5, 7, 11)


class Objective(NamedTuple):
    energy_weight: float = 0.0
    idle_watts: float = 0.0
    budget_watts: float | None = None  # above idle, while rests are holding the mean there

    def score(self, seconds: float, joules: float) -> float:
        """Lower is better. The joules are those above idle."""
        if self.budget_watts:
            seconds = max(seconds, joules / self.budget_watts)
        return float(seconds ** (1 - self.energy_weight) * (joules + self.idle_watts * seconds) ** self.energy_weight)

    def tariff(self, joules: CostWeights, watts: float) -> CostWeights:
        """The score made linear around work that draws `watts` above idle, in units of about a second."""
        if self.budget_watts and watts > self.budget_watts:
            weight, idle_watts = 1.0, 0.0  # every joule has to be rested off, so energy is time
        elif self.energy_weight:
            weight, idle_watts = self.energy_weight, self.idle_watts
        else:
            return TIME
        scale = weight / (watts + idle_watts)
        waiting = 1 - weight + scale * idle_watts
        return CostWeights(
            waiting + scale * joules.per_second,
            scale * joules.per_pass,
            scale * joules.per_row,
            waiting + scale * joules.per_drafting_second,
        )


class Shape(NamedTuple):
    """An average round."""

    drafting_share: float  # of rounds; the others are plain
    length: int
    steps: float
    tokens: float


@dataclass
class RecentText:
    """How drafts have lately fared. It lets crews be compared on the same text, each at its own best K."""

    rounds: float = 1.0
    drafting_rounds: float = 1.0
    drafted: float = 3.0
    steps: float = 2.0
    accepted: float = 1.2
    corrected: float = 0.8

    def observe(self, latest: Round) -> None:
        self.rounds = self.rounds * _MEMORY + 1
        self.drafting_rounds = self.drafting_rounds * _MEMORY + (latest.drafted > 0)
        self.drafted = self.drafted * _MEMORY + latest.drafted
        self.steps = self.steps * _MEMORY + latest.steps
        self.accepted = self.accepted * _MEMORY + len(latest.tokens) - 1
        self.corrected = self.corrected * _MEMORY + latest.corrected

    def shapes(self, fixed_length: int | None) -> list[Shape]:
        share = self.drafting_rounds / self.rounds
        acceptance = self.accepted / (self.accepted + self.corrected + 0.1)
        steps_per_guess = min(1.0, self.steps / (self.drafted + 0.1))
        return [
            Shape(share, length, length * steps_per_guess, 1 + share * (expected_tokens(acceptance, length) - 1))
            for length in (_LENGTHS if fixed_length is None else [fixed_length])
        ]
