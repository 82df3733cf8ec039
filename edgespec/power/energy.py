"""What work costs in joules: estimated from CPU time, until a meter has shown better.

The model is linear in the amounts of `Usage`. A meter's readings each span many rounds, so its rates are
found by regression, with the estimate as the prior.
"""

import platform
from typing import Any, NamedTuple

import numpy as np

from edgespec.decoding.costs import Tariff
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


class EnergyModel:
    def __init__(self, pass_core_seconds: float, learned: dict[str, Any] | None = None) -> None:
        """`pass_core_seconds`, of a narrow pass, sets the scale of the rates for passes and rows."""
        core, one_pass = CORE_WATTS, CORE_WATTS * pass_core_seconds
        self._prior = np.array(Usage(0, _AWAKE_SHARE * core, core, _EFFICIENT_SHARE * core))
        spread = Usage(core, core / 2, core / 2, core / 6, core / 4, one_pass / 4, one_pass / 8, one_pass / 16)
        # The second term says that the nominal watts may be wrong for all of them together.
        self._precision = np.linalg.inv(np.diag(np.square(spread)) + np.outer(self._prior, self._prior) / 2)
        self._forget(None)
        if learned:
            self.meter, self._windows = learned["meter"], learned["windows"]
            self._products, self._targets = np.array(learned["products"]), np.array(learned["targets"])
            self._solve()

    def _forget(self, meter: str | None) -> None:
        self.meter, self._windows = meter, 0
        self._products, self._targets = np.zeros_like(self._precision), np.zeros_like(self._prior)
        self.rates = Usage(*self._prior.tolist())

    def learned(self) -> dict[str, Any] | None:
        sums = {"products": self._products.tolist(), "targets": self._targets.tolist()}
        return {"meter": self.meter, "windows": self._windows, **sums} if self.meter else None

    @property
    def idle_watts(self) -> float:
        return self.rates.seconds

    def joules(self, usage: Usage) -> float:
        return sum(map(float.__mul__, self.rates, usage))

    def tariff(self, crew: Crew, busy_cores: float) -> Tariff:
        """In joules above idle."""
        verifying = self.joules(usage_of(crew, 0, 1, busy_cores, 0, 0)) - self.idle_watts
        drafting = self.joules(usage_of(crew, 0, 1, busy_cores, 1, 0)) - self.idle_watts
        row = self.joules(usage_of(crew, 0, 0, 0, 0, 1)) - self.rates.passes
        return Tariff(verifying, self.rates.passes, row, max(drafting, verifying / 4))

    def observe(self, meter: str, usage: Usage, joules: float) -> None:
        if meter != self.meter:  # another meter covers other parts of the device
            self._forget(meter)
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
        products, targets = self._products + self._precision, self._targets + self._precision @ self._prior
        floors = np.array(Usage(0, 0, CORE_WATTS / 50, CORE_WATTS / 200, -CORE_WATTS))
        rates, free = floors.copy(), np.ones(len(floors), bool)
        while free.any():
            held = products[np.ix_(free, ~free)] @ floors[~free]
            rates[free] = np.linalg.solve(products[np.ix_(free, free)], targets[free] - held)
            if not (low := rates < floors).any():
                break
            rates[low], free = floors[low], free & ~low
        self.rates = Usage(*rates.tolist())
