"""Sharing a meter's readings among the rounds that they span, and teaching the energy model from them."""

import math
import operator

from edgespec.power.energy import EnergyModel, Usage
from edgespec.power.meters import LONGEST_GAP_SECONDS
from edgespec.power.state import PowerState

# Long enough to average a few readings.
_WINDOW_SECONDS = 1.5
# A battery's gauge is smoothed, so it goes on showing earlier work for about this long.
_GAUGE_LAG_SECONDS = 4.0


def seconds_to_learn(meter: str) -> float:
    """How long new work has to run before this meter has shown what it draws."""
    return 2 * _WINDOW_SECONDS + (_GAUGE_LAG_SECONDS + 1) * (meter == "battery")


def _plus(first: Usage, second: Usage) -> Usage:
    return Usage(*map(operator.add, first, second))


def _times(usage: Usage, factor: float) -> Usage:
    return Usage(*(amount * factor for amount in usage))


class Ledger:
    """Told times and readings."""

    def __init__(self, model: EnergyModel) -> None:
        self._model = model
        self._meter: str | None = None
        self._read_at = self._changed_at = -math.inf
        self._watts = 0.0
        self._unconfirmed_seconds = 0.0  # charged at those watts since they were read
        self._correction = 0.0  # joules that later readings have shown to be owed, or overpaid
        self._window: Usage | None = None  # the work since a reading; None if some of it wasn't rounds
        self._window_joules = self._window_seconds = 0.0

    def note_change(self, now: float) -> None:
        """The work is about to draw quite different watts."""
        self._changed_at = now
        if self._meter == "battery":
            self._window = None

    def charge(self, now: float, state: PowerState, usage: Usage, unpaid_idle: float) -> tuple[float, bool]:
        """The joules of work that has just ended, and whether a meter gave them.

        Before the work, `unpaid_idle` seconds passed that are nobody's.
        """
        if state.watts is None or state.meter is None:
            self._meter = None
            return self._model.joules(usage), False
        self._unconfirmed_seconds += usage.seconds
        joules = self._watts * usage.seconds
        if self._window is not None:
            whole = usage._replace(seconds=usage.seconds + unpaid_idle)
            self._window = _plus(self._window, whole) if usage.passes else None
        if state.meter != self._meter or not 0 <= state.metered_at - self._read_at <= LONGEST_GAP_SECONDS:
            self._meter, self._read_at, self._watts = state.meter, state.metered_at, state.watts
            self._unconfirmed_seconds = min(usage.seconds, max(0.0, now - state.metered_at))
            self._correction, self._window, self._changed_at = 0.0, None, now
            return state.watts * usage.seconds, True
        if state.metered_at > self._read_at:
            since = max(0.0, now - state.metered_at)
            self._correction += (state.watts - self._watts) * self._unconfirmed_seconds
            self._unconfirmed_seconds = min(since, self._unconfirmed_seconds)
            self._extend_window(state.meter, state.watts, state.metered_at - self._read_at, usage, since)
            self._read_at, self._watts = state.metered_at, state.watts
        # Spread over a few rounds, so that none shows a spike or a negative figure.
        settled = min(max(self._correction, -joules / 2), max(joules, self._watts * usage.seconds))
        self._correction -= settled
        return joules + settled, True

    def _extend_window(self, meter: str, watts: float, seconds: float, latest: Usage, since: float) -> None:
        # The work done since the reading belongs to the next window.
        after = _times(latest, since / latest.seconds) if latest.seconds else Usage()
        if self._window is not None:
            self._window_joules += watts * seconds
            self._window_seconds += seconds
            if self._window_seconds < _WINDOW_SECONDS * (2 if meter == "battery" else 1):
                return
            self._model.observe(meter, _plus(self._window, _times(after, -1)), self._window_joules)
        lags = meter == "battery" and self._read_at + seconds < self._changed_at + _GAUGE_LAG_SECONDS
        self._window = after if latest.passes and since <= 2 * latest.seconds + 0.5 and not lags else None
        self._window_joules = self._window_seconds = 0.0
