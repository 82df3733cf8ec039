"""What work costs in joules: estimated from CPU time, until a meter has shown better.

The model is linear in the amounts of `Usage`. A meter's readings each span many rounds, so its rates are
found by regression, with the estimate as the prior.
"""

import platform
from typing import Any, NamedTuple

import numpy as np

from edgespec.decoding.costs import CostWeights
from edgespec.power.crews import Crew

# Nominal: a busy laptop core, and a busy Cortex-A76.
CORE_WATTS = 4.0 if platform.machine().lower() in ("x86_64", "amd64") else 1.2
# An efficient core, and waking the memory system, each as a share of that.
_EFFICIENT_SHARE, _AWAKE_SHARE = 0.3, 0.25
# A few minutes of windows.
_MEMORY = 0.99
# How far a window's joules are expected to be from the model's, and how far one may pull it.
_WINDOW_ERROR, _OUTLIER_RATIO = 0.05, 2.0
_WINDOWS_BEFORE_OUTLIERS = 5
# A window that is nearly all idle shows other programs more than us.
_LEAST_BUSY_SHARE = 0.05


class Usage(NamedTuple):
    """Amounts of work, or the joules that a unit of each costs."""

    seconds: float = 0.0  # resting or not
    busy_seconds: float = 0.0
    fast_core_seconds: float = 0.0
    efficient_core_seconds: float = 0.0
    drafting_core_seconds: float = 0.0  # counted above as well, so its rate is a difference
    passes: float = 0.0  # each reads the weights once
    fast_rows: float = 0.0  # and does this much arithmetic
    efficient_rows: float = 0.0


def usage_of(crew: Crew, idle: float, busy: float, cpu: float, drafting: float, width: int) -> Usage:
    """`drafting` is a part of `busy`. A width of 0 is work that isn't a round."""
    slow = crew.efficient_share
    slow_rows = width * crew.efficient_threads * crew.efficient_strength / crew.strength
    drafting_cpu = cpu * (1 - slow) * drafting / busy if busy else 0.0
    return Usage(idle + busy, busy, cpu * (1 - slow), cpu * slow, drafting_cpu, width > 0, width - slow_rows, slow_rows)


def _estimate(core_watts: float) -> Usage:
    return Usage(0.0, _AWAKE_SHARE * core_watts, core_watts, _EFFICIENT_SHARE * core_watts)


class EnergyModel:
    def __init__(self, pass_core_seconds: float, learned: dict[str, Any] | None = None) -> None:
        """`pass_core_seconds`, of a narrow pass, sets the scale of the rates for passes and rows."""
        self._pass_core_seconds = pass_core_seconds
        self._start(learned["meter"] if learned else None, learned["core_watts"] if learned else CORE_WATTS)
        if learned:
            self._windows = learned["windows"]
            self._products, self._targets = np.array(learned["products"]), np.array(learned["targets"])
            self._solve()

    def _start(self, meter: str | None, core: float) -> None:
        """From the estimate, for a core of these watts."""
        self.meter, self._core_watts, self._windows = meter, core, 0
        self.rates = _estimate(core)
        self._products, self._targets = np.zeros((len(self.rates),) * 2), np.zeros(len(self.rates))

    def learned(self) -> dict[str, Any] | None:
        sums = {"products": self._products.tolist(), "targets": self._targets.tolist()}
        fit = {"meter": self.meter, "core_watts": self._core_watts, "windows": self._windows, **sums}
        return fit if self.meter else None

    @property
    def idle_watts(self) -> float:
        return self.rates.seconds

    def joules(self, usage: Usage) -> float:
        return sum(map(float.__mul__, self.rates, usage))

    def tariff(self, crew: Crew, busy_cores: float) -> CostWeights:
        """In joules above idle."""
        verifying = self.joules(usage_of(crew, 0, 1, busy_cores, 0, 0)) - self.idle_watts
        drafting = self.joules(usage_of(crew, 0, 1, busy_cores, 1, 0)) - self.idle_watts
        row = self.joules(usage_of(crew, 0, 0, 0, 0, 1)) - self.rates.passes
        return CostWeights(verifying, self.rates.passes, row, max(drafting, verifying / 4))

    def observe(self, meter: str, usage: Usage, joules: float) -> None:
        if usage.busy_seconds < _LEAST_BUSY_SHARE * usage.seconds or usage.busy_seconds <= 0:
            return
        if meter != self.meter:  # another meter covers other parts of the device
            self._start(meter, joules / float(np.dot(_estimate(1.0), usage)))
        if self._windows >= _WINDOWS_BEFORE_OUTLIERS:
            expected = self.joules(usage)
            joules = min(max(joules, expected / _OUTLIER_RATIO), expected * _OUTLIER_RATIO)
        scaled = np.array(usage) / (_WINDOW_ERROR * joules)
        self._products = self._products * _MEMORY + np.outer(scaled, scaled)
        self._targets = self._targets * _MEMORY + scaled / _WINDOW_ERROR
        self._windows += 1
        self._solve()

    def _solve(self) -> None:
        """Least squares, with any rate that comes out below its floor held there."""
        core, one_pass = self._core_watts, self._core_watts * self._pass_core_seconds
        prior = np.array(_estimate(core))
        spread = Usage(core, core / 2, core / 2, core / 6, core / 4, one_pass / 4, one_pass / 8, one_pass / 32)
        precision = 1 / np.square(spread)
        products, targets = self._products + np.diag(precision), self._targets + precision * prior
        floors = np.array(Usage(0, 0, core / 20, core / 100, -core))
        rates, free = floors.copy(), np.ones(len(floors), bool)
        while free.any():
            held = products[np.ix_(free, ~free)] @ floors[~free]
            rates[free] = np.linalg.solve(products[np.ix_(free, free)], targets[free] - held)
            if not (low := rates < floors).any():
                break
            rates[low], free = floors[low], free & ~low
        self.rates = Usage(*rates.tolist())
