"""What a pass costs at each width: calibrated once, then kept current from the passes that really run."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

# One pass can be stalled by anything, so it may move an estimate only this far.
_OUTLIER_RATIO = 1.3
# Load and heat move all widths together, and quickly. The curve's shape changes only with the context.
_LEVEL_RATE = 0.12
_SHAPE_RATE = 0.04
_FIRST_SHAPE_RATE = 0.25  # for a width that only the calibration has tried
_WIDE = 6  # from about here, arithmetic and not memory sets the cost
_SLOPES_LIFE = 8  # observations, over which the shape hardly moves
# An outdated level may be this far out, and one that no pass has tried, this far.
_UNSETTLED_RATIO, _UNKNOWN_RATIO = 4.0, 1000.0


class CostCurve:
    """Told durations; reads no clock."""

    def __init__(self, seconds: Sequence[float]) -> None:
        """`seconds[w - 1]` is the cost of width w."""
        self._shape = list(seconds)
        self._level = 1.0
        self._level_evidence = 1 / _LEVEL_RATE  # in passes
        self._observations = 0
        self._slopes: dict[int, float] = {}
        self._times_seen = [0] * len(seconds)

    @classmethod
    def through(cls, measured: Mapping[int, float]) -> "CostCurve":
        widths = sorted(measured)
        return cls(np.interp(range(1, widths[-1] + 1), widths, [measured[width] for width in widths]).tolist())

    @property
    def max_width(self) -> int:
        return len(self._shape)

    def __call__(self, width: int) -> float:
        if width > len(self._shape):
            return self._level * self._shape[-1] * width / len(self._shape)
        return self._level * self._shape[width - 1] if width else 0.0

    def seconds(self) -> list[float]:
        return [self._level * cost for cost in self._shape]

    @property
    def settled(self) -> bool:
        return self._level_evidence + 1 >= 1 / _LEVEL_RATE

    def unsettle(self, evidence: int) -> None:
        """Count the level as worth only this many passes, so that the next few set it."""
        self._level_evidence = evidence

    def price_of_row(self, width: int) -> float:
        """The least that a row beyond `width` costs, over all wider passes: the curve may be a sawtooth."""
        if width not in self._slopes:
            here, wider = self._shape[width - 1], self._shape[width:]
            self._slopes[width] = min(((cost - here) / rows for rows, cost in enumerate(wider, 1)), default=here)
        return self._level * self._slopes[width]

    def observe(self, width: int, seconds: float) -> None:
        if width > len(self._shape):
            return
        if not self.settled:
            most = _UNSETTLED_RATIO if self._level_evidence else _UNKNOWN_RATIO
            ratio = min(max(seconds / self(width), 1 / most), most)
            self._level_evidence += 1
            self._level *= ratio ** (1 / self._level_evidence)
            return
        ratio = min(max(seconds / self(width), 1 / _OUTLIER_RATIO), _OUTLIER_RATIO)
        self._level *= ratio**_LEVEL_RATE
        # Neighbours learn a little too, or a width that looks dear would never be tried and corrected.
        reach = 1 + width // 3
        rate = max(_SHAPE_RATE, _FIRST_SHAPE_RATE / (1 + self._times_seen[width - 1] / 4))
        self._times_seen[width - 1] += 1
        for other in range(width - reach + 1, len(self._shape) + 1):
            # Wider passes that have hardly run follow a wide one all the way.
            follows = other > width >= _WIDE and self._times_seen[other - 1] < self._times_seen[width - 1] // 2 + 1
            if weight := 1.0 if follows else max(0.0, 1 - abs(other - width) / reach):
                self._shape[other - 1] *= ratio ** (rate * weight)
        self._observations += 1
        if self._observations % _SLOPES_LIFE == 0:
            self._slopes.clear()


class _SteppedCosts(CostCurve):
    """Where passes are padded, every width costs what the one that it is padded to does."""

    def __init__(self, seconds: Sequence[float], steps: Sequence[int]) -> None:
        self._padded = [
            min(step for step in (*steps, len(seconds)) if step >= width) for width in range(1, len(seconds) + 1)
        ]
        super().__init__([seconds[step - 1] for step in self._padded])

    def observe(self, width: int, seconds: float) -> None:
        if width <= self.max_width:
            super().observe(self._padded[width - 1], seconds)
            self._shape = [self._shape[step - 1] for step in self._padded]


def cost_curve(seconds: Sequence[float], padded_widths: Sequence[int]) -> CostCurve:
    return _SteppedCosts(seconds, padded_widths) if padded_widths else CostCurve(seconds)


class CostWeights(NamedTuple):
    """What work costs, in whatever is being saved. The default is time alone."""

    per_second: float = 1.0  # of verifying
    per_pass: float = 0.0
    per_row: float = 0.0
    per_drafting_second: float = 1.0

    def of_pass(self, seconds: float, width: int) -> float:
        return self.per_second * seconds + self.per_pass + self.per_row * width


TIME = CostWeights()
