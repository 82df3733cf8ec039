"""What passes cost with one crew. Only the first is calibrated: the others are guessed, then learned in use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edgespec.decoding.costs import CostCurve, CostWeights
from edgespec.power.crews import Crew
from edgespec.power.objective import Shape

# A narrow pass waits on memory, so it slows by less than the arithmetic that is taken away. A wide one doesn't.
_NARROW_EXPONENT, _ARITHMETIC_BOUND_WIDTH = 0.6, 8
_UNEXPLAINED_RATIO = 1.2


@dataclass(eq=False)
class CrewOption:
    crew: Crew
    verifier: CostCurve
    drafter: CostCurve | None
    busy_cores: float  # CPU-seconds in a second of work
    tried: bool = False
    left_at: float = 0.0  # in seconds of decoding

    def guess_from(self, known: "CrewOption") -> None:
        slower = known.crew.strength / self.crew.strength

        def slowed(curve: CostCurve) -> CostCurve:
            rise = (1 - _NARROW_EXPONENT) / (_ARITHMETIC_BOUND_WIDTH - 1)
            costs = enumerate(curve.seconds())
            return CostCurve([cost * slower ** min(1, _NARROW_EXPONENT + rise * row) for row, cost in costs])

        self.verifier, self.drafter = slowed(known.verifier), known.drafter and slowed(known.drafter)

    def token_cost(self, shape: Shape, joules: CostWeights) -> tuple[float, float]:
        """Seconds and joules."""
        share = shape.drafting_share
        verifying = (1 - share) * self.verifier(1) + share * self.verifier(shape.length + 1)
        drafting = share * shape.steps * self.drafter(1) if self.drafter else 0.0
        energy = joules.of_pass(verifying, 1) + joules.per_row * share * shape.length
        return (verifying + drafting) / shape.tokens, (energy + joules.per_drafting_second * drafting) / shape.tokens

    def learned(self, first: "CrewOption") -> dict[str, Any]:
        """As ratios, which outlast a change in the machine's load or in the context's length."""
        return {
            "verifier": _ratios(self.verifier, first.verifier),
            "drafter": _ratios(self.drafter, first.drafter) if self.drafter and first.drafter else None,
            "busy_cores": self.busy_cores,
        }

    def recall(self, learned: Mapping[str, Any], first: "CrewOption") -> None:
        if len(learned["verifier"]) != first.verifier.max_width or (
            first.drafter and len(learned["drafter"]) != first.drafter.max_width
        ):
            return
        # One that was faster, perhaps while other programs held the cores, has to show that again. One that was
        # slower than its lack of cores explains gets another chance.
        most = _UNEXPLAINED_RATIO * max(1.0, first.crew.strength / self.crew.strength)

        def by_ratios(curve: CostCurve, ratios: Sequence[float]) -> CostCurve:
            pairs = zip(curve.seconds(), ratios, strict=True)
            return CostCurve([cost * min(max(1.0, ratio), most) for cost, ratio in pairs])

        self.verifier = by_ratios(first.verifier, learned["verifier"])
        self.drafter = first.drafter and by_ratios(first.drafter, learned["drafter"])
        self.busy_cores, self.tried = learned["busy_cores"], True


def _ratios(curve: CostCurve, first: CostCurve) -> list[float]:
    return [round(own / other, 3) for own, other in zip(curve.seconds(), first.seconds(), strict=True)]
