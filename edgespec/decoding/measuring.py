"""Measuring a model's cost by width on this device."""

import time
from collections.abc import Sequence

from edgespec.backends.base import LoadedBackend
from edgespec.decoding.costs import CostCurve

# Every narrow width, as the curve can be a sawtooth there; the rest is interpolated.
_WIDTHS = (1, 2, 3, 4, 5, 6, 8, 12, 16)
_REPEATS = 3
# On a slow device or a large model, one sweep has to do.
_PATIENCE_SECONDS = 1.0


class SteppedCosts(CostCurve):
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


def cost_curve(backend: LoadedBackend, seconds: Sequence[float]) -> CostCurve:
    padded = backend.widths and not backend.plain_reason
    return SteppedCosts(seconds, backend.widths) if padded else CostCurve(seconds)


def measure_costs(backend: LoadedBackend) -> CostCurve:
    """Needs an empty cache. Later passes correct the curve, so a rough one will do."""
    widest = min(backend.max_width, backend.context_limit)
    widths = sorted({min(step, widest) for step in backend.widths}) or [width for width in _WIDTHS if width <= widest]
    best = dict.fromkeys(widths, float("inf"))
    backend.verify([0], [-1])  # the first pass pays for page faults
    deadline = time.perf_counter() + _PATIENCE_SECONDS
    for _ in range(_REPEATS):
        for width in widths:
            began = time.perf_counter()
            backend.verify([0] * width, range(-1, width - 1))
            best[width] = min(best[width], time.perf_counter() - began)
        if time.perf_counter() > deadline:
            break
    # By the last width, passes are bound by arithmetic, and cost the same for each token.
    best[backend.max_width] = best[widths[-1]] * backend.max_width / widths[-1]
    return cost_curve(backend, CostCurve.through(best).seconds())
