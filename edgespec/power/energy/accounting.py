"""Sharing a meter's readings among the rounds that they span, and fitting the energy model to them."""

import math
import operator

from edgespec.power.energy.model import Activity, EnergyModel
from edgespec.power.sensors.meters import LONGEST_GAP_SECONDS
from edgespec.power.state import PowerState

# The model is given the mean of a few readings, if we were at work for enough of them to show.
_WINDOW_SECONDS, _LEAST_BUSY_SHARE = 1.5, 0.05
# A battery's gauge is smoothed, so it goes on showing earlier work for about this long.
_GAUGE_LAG_SECONDS = 4.0


def seconds_to_learn(meter: str) -> float:
    """How long new work has to run before this meter has shown what it draws."""
    return 2 * _WINDOW_SECONDS + _GAUGE_LAG_SECONDS * (meter == "battery")


class EnergyAccount:
    def __init__(self, model: EnergyModel) -> None:
        self._model = model
        self._meter: str | None = None
        self._read_at = self._lags_until = -math.inf
        self._watts = 0.0
        self._unconfirmed_seconds = 0.0  # charged at those watts since they were read
        self._correction = 0.0  # joules that later readings have shown to be owed, or overpaid
        self._window: Activity | None = None  # the rounds since a reading; None after other work
        self._readings: list[float] = []  # that cover the window

    def note_change(self, now: float) -> None:
        """The work is about to draw quite different watts."""
        if self._meter == "battery":
            self._window, self._lags_until = None, now + _GAUGE_LAG_SECONDS

    def charge(self, now: float, state: PowerState, work: Activity, unpaid_idle: float) -> float:
        """The joules of work that has just ended. Before it, `unpaid_idle` seconds passed that are nobody's."""
        if state.watts is None or state.meter is None:
            return self._model.joules(work)
        if state.meter != self._meter or not 0 <= state.metered_at - self._read_at <= LONGEST_GAP_SECONDS:
            self._meter, self._watts, self._correction, self._window = state.meter, state.watts, 0.0, None
            self.note_change(now)
        joules = self._watts * work.seconds
        self._unconfirmed_seconds += work.seconds
        if self._window is not None:
            whole = work._replace(seconds=work.seconds + unpaid_idle)
            self._window = Activity(*map(operator.add, self._window, whole)) if work.rows else None
        if state.metered_at != self._read_at:
            self._correction += (state.watts - self._watts) * self._unconfirmed_seconds
            self._unconfirmed_seconds = min(max(0.0, now - state.metered_at), self._unconfirmed_seconds)
            self._read_at, self._watts = state.metered_at, state.watts
            self._fit(now, state.meter)
        # Spread over a few rounds, so that none shows a spike or a negative figure.
        settled = min(max(self._correction, -joules / 2), max(joules, self._watts * work.seconds))
        self._correction -= settled
        return joules + settled

    def _fit(self, now: float, meter: str) -> None:
        self._readings.append(self._watts)
        if (window := self._window) is not None:
            if window.seconds < _WINDOW_SECONDS:
                return
            if window.busy_seconds > _LEAST_BUSY_SHARE * window.seconds:
                self._model.observe(meter, window, window.seconds * sum(self._readings) / len(self._readings))
        self._window, self._readings = Activity() if now > self._lags_until else None, []
