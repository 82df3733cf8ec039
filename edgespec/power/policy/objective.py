"""What work costs under each mode: its time, its energy, or the geometric mean of the two."""

from typing import NamedTuple

from edgespec.decoding.costs import TIME, CostWeights

ENERGY_WEIGHTS = {"performance": 0.0, "balanced": 0.5, "saver": 1.0}


class Objective(NamedTuple):
    energy_weight: float = 0.0
    idle_watts: float = 0.0
    budget_watts: float | None = None  # above idle, while rests are holding the mean there

    @property
    def counts_energy(self) -> bool:
        return bool(self.energy_weight or self.budget_watts)

    def score(self, seconds: float, joules: float) -> float:
        """Lower is better. The joules are those above idle."""
        if self.budget_watts:
            seconds = max(seconds, joules / self.budget_watts)
        return float(seconds ** (1 - self.energy_weight) * (joules + self.idle_watts * seconds) ** self.energy_weight)

    def weights(self, joules: CostWeights, watts: float) -> CostWeights:
        """The score made linear around work that draws `watts` above idle, in units of about a second."""
        if self.budget_watts and watts > self.budget_watts:
            return CostWeights(*(rate / watts for rate in joules))  # every joule has to be rested off
        if not self.energy_weight:
            return TIME
        scale = self.energy_weight / (watts + self.idle_watts)
        per_second = 1 - self.energy_weight + scale * (self.idle_watts + joules.per_second)
        return CostWeights(per_second, scale * joules.per_pass, scale * joules.per_row, per_second)
