"""Joules as a linear function of activity: nominal at first, and then fitted to a meter by a Kalman filter."""

import operator
import platform
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgespec.decoding.costs import CostWeights
from edgespec.power.threads import ThreadConfig

# Nominal: a busy laptop core, and a busy Cortex-A76.
CORE_WATTS = 4.0 if platform.machine().lower() in ("x86_64", "amd64") else 1.2
# An efficient core, and waking the memory system, each as a share of that.
_EFFICIENT_SHARE, _AWAKE_SHARE = 0.3, 0.25
# A meter's error, and the standard deviations past which a reading is taken for another program's doing.
_METER_ERROR, _OUTLIER = 0.05, 3.0
# The share of the starting variance that returns with each reading, so that the fit follows a changing device.
_DRIFT = 1e-4


class Activity(NamedTuple):
    """Amounts of work, or the joules that a unit of each costs."""

    seconds: float = 0.0  # resting or not
    busy_seconds: float = 0.0
    fast_core_seconds: float = 0.0
    efficient_core_seconds: float = 0.0
    passes: float = 0.0  # of the verifier, each of which reads its weights once
    rows: float = 0.0  # and does this much arithmetic


def activity_of(config: ThreadConfig, idle: float, busy: float, cpu: float, width: int) -> Activity:
    slow = config.efficient_share
    rows = width * (1 - slow + slow * _EFFICIENT_SHARE)
    return Activity(idle + busy, busy, cpu * (1 - slow), cpu * slow, width > 0, rows)


class EnergyModel:
    def __init__(self, pass_core_seconds: float, learned: Mapping[str, Any] | None = None) -> None:
        """`pass_core_seconds`, of a narrow pass, says roughly what a row may cost."""
        self._uncertainty = np.diag(
            np.square(Activity(1, 1 / 2, 1 / 2, 1 / 6, pass_core_seconds / 4, pass_core_seconds / 8))
        )
        self._start(None, CORE_WATTS)
        if learned:
            self._start(learned["meter"], learned["core_watts"])
            self.rates, self._covariance = Activity(*learned["rates"]), np.array(learned["covariance"])

    def _start(self, meter: str | None, core_watts: float) -> None:
        self.meter, self._core_watts = meter, core_watts
        self.rates = Activity(0.0, _AWAKE_SHARE * core_watts, core_watts, _EFFICIENT_SHARE * core_watts)
        self._covariance = self._uncertainty * core_watts**2

    def learned(self) -> dict[str, Any] | None:
        fit = {"core_watts": self._core_watts, "rates": self.rates, "covariance": self._covariance.tolist()}
        return {"meter": self.meter, **fit} if self.meter else None

    def joules(self, activity: Activity) -> float:
        return float(sum(map(operator.mul, self.rates, activity)))

    def weights(self, config: ThreadConfig, busy_cores: float) -> CostWeights:
        """In joules above idle."""
        watts = self.joules(activity_of(config, 0, 1, busy_cores, 0)) - self.rates.seconds
        row = self.joules(activity_of(config, 0, 0, 0, 1)) - self.rates.passes
        return CostWeights(watts, self.rates.passes, row, watts)

    def observe(self, meter: str, activity: Activity, joules: float) -> None:
        if meter != self.meter:  # another meter covers other parts of the device
            self._start(meter, CORE_WATTS)
            self._start(meter, CORE_WATTS * joules / self.joules(activity))
        amounts, expected, core = np.array(activity), self.joules(activity), self._core_watts
        self._covariance += _DRIFT * self._uncertainty * core**2
        variance = amounts @ self._covariance @ amounts + (_METER_ERROR * expected) ** 2
        gain = self._covariance @ amounts / variance
        error = np.clip(joules - expected, -_OUTLIER * variance**0.5, _OUTLIER * variance**0.5)
        self._covariance -= np.outer(gain, gain) * variance
        self.rates = self._plausible(self.rates + gain * error)

    def _plausible(self, rates: NDArray[np.float64]) -> Activity:
        """Work is never free. A rate that says so is held at its floor, and the others make up for it."""
        floors = np.array(Activity(0, 0, 1 / 20, 1 / 100)) * self._core_watts
        held = np.zeros(len(rates), bool)
        while (low := (rates < floors) & ~held).any():
            held |= low
            columns = self._covariance[:, held]
            rates = rates + columns @ np.linalg.solve(columns[held], (floors - rates)[held])
        return Activity(*np.maximum(rates, floors).tolist())
