"""What a pass costs at each width: calibrated once, then kept current from the passes that really run."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

# One pass can be stalled by anything, so it may move an estimate only this far.
_OUTLIER_RATIO = 1.3
# Load and heat move all widths together, and quickly. The curve's shape changes only with the context.
_LEVEL_RATE = 0.12
_SHAPE_RATE = 0.04


class CostCurve:
    """Told durations; reads no clock."""

    def __init__(self, seconds: Sequence[float]) -> None:
        """`seconds[w - 1]` is the cost of width w."""
        self._shape = list(seconds)
        self._level = 1.0
        self._slopes: list[float] = []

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

    def price_of_row(self, width: int) -> float:
        """The least that a row beyond `width` costs, over all wider passes: the curve may be a sawtooth."""
        if not self._slopes:
            self._slopes = _hull_slopes(self._shape)
        return self._level * self._slopes[min(width, len(self._slopes)) - 1]

    def observe(self, width: int, seconds: float) -> None:
        if width > len(self._shape):
            return
        ratio = min(max(seconds / self(width), 1 / _OUTLIER_RATIO), _OUTLIER_RATIO)
        self._level *= ratio**_LEVEL_RATE
        # Neighbours learn a little too, or a width that looks dear would never be tried and corrected.
        reach = 1 + width // 3
        for other in range(max(1, width - reach + 1), min(len(self._shape), width + reach - 1) + 1):
            self._shape[other - 1] *= ratio ** (_SHAPE_RATE * (1 - abs(other - width) / reach))
        self._slopes = []


def _hull_slopes(costs: Sequence[float]) -> list[float]:
    """For each point, the slope of the curve's lower convex hull to its right."""
    corners: list[int] = []

    def slope(left: int, right: int) -> float:
        return (costs[right] - costs[left]) / (right - left)

    for index in range(len(costs)):
        while len(corners) > 1 and slope(corners[-2], corners[-1]) >= slope(corners[-1], index):
            corners.pop()
        corners.append(index)
    slopes: list[float] = []
    for left, right in itertools.pairwise(corners):
        slopes += [max(0.0, slope(left, right))] * (right - left)
    return slopes or [costs[0]]
