"""How long to rest between passes, to stay under a temperature or a wattage."""

import math

from edgespec.power.settings import PowerSettings
from edgespec.power.state import Heat, PowerState

# The share of time spent working falls from all to the least over this band, which ends short of the limit.
_BAND_C, _MARGIN_C = 3.0, 0.5
# It drops at once but climbs slowly, as a die heats far faster than its sensor is read.
_CLIMB_PER_SECOND = 0.1
# So that a stuck sensor or an impossible cap slows decoding and never stops it.
_LEAST_DUTY, _LEAST_DUTY_UNDER_A_CAP = 0.2, 0.1
_DUTY_BY_HEAT = {Heat.SERIOUS: 0.6, Heat.CRITICAL: 0.25}
# Threads spin for some milliseconds after a pass, so shorter rests would save little.
_SHORTEST_REST, _LONGEST_REST = 0.05, 10.0
# Unused watts, and unused leave to rest, can be saved up for this long.
_CREDIT_SECONDS = 0.25
_OVER_CAP_PATIENCE_SECONDS = 10.0


def _duty_within(headroom: float, least: float) -> float:
    return min(1.0, max(least, (headroom - _MARGIN_C) / _BAND_C))


class Pacer:
    def __init__(self, settings: PowerSettings) -> None:
        self._settings = settings
        self._wanted_duty = self._duty = 1.0
        self._owed_for_heat = 0.0  # seconds
        self._excess_joules = 0.0
        self._most_rest = 0.0  # that the least duty allows for the work done so far
        self._too_hot = False
        self._seconds_over_cap = 0.0
        self.rest_until = -math.inf

    @property
    def misses_cap(self) -> bool:
        """Whether a cap has long been exceeded although decoding is as slow as it gets."""
        return self._seconds_over_cap > _OVER_CAP_PATIENCE_SECONDS

    def steer(self, state: PowerState) -> None:
        duty, limit = 1.0, self._settings.max_temperature
        if self._settings.mode != "performance":
            duty = _DUTY_BY_HEAT.get(state.heat, 1.0)
            if state.headroom_c is not None:
                duty = min(duty, _duty_within(state.headroom_c, _LEAST_DUTY))
        self._too_hot = False
        if limit is not None and state.temperature_c is not None:
            duty = min(duty, _duty_within(limit - state.temperature_c, _LEAST_DUTY_UNDER_A_CAP))
            self._too_hot = state.temperature_c > limit
        self._wanted_duty = duty

    def observe(self, now: float, idle: float, busy: float, joules: float, idle_watts: float) -> None:
        """`busy` seconds of work have ended, after `idle` seconds of none. `joules` is for both."""
        cap = self._settings.max_watts
        if cap is None and self._duty == self._wanted_duty == 1:
            return
        self._duty = min(self._wanted_duty, self._duty + _CLIMB_PER_SECOND * (idle + busy))
        rest = self._owed_for_heat = max(0.0, self._owed_for_heat - idle) + busy * (1 / self._duty - 1)
        over_cap = self._too_hot
        if cap is not None:
            carried = min(max(0.0, self._most_rest - idle), _CREDIT_SECONDS)
            self._most_rest = min(carried + busy * (1 / _LEAST_DUTY_UNDER_A_CAP - 1), _LONGEST_REST)
            spare_watts = max(cap - idle_watts, 0.05 * cap)
            excess = max(self._excess_joules - (cap - idle_watts) * idle, -spare_watts * _CREDIT_SECONDS)
            excess += joules - idle_watts * idle - cap * busy
            self._excess_joules = min(excess, spare_watts * self._most_rest)
            over_cap |= self._excess_joules < excess
            rest = max(rest, self._excess_joules / spare_watts)
        self._seconds_over_cap = self._seconds_over_cap + min(idle, _LONGEST_REST) + busy if over_cap else 0.0
        self._owed_for_heat = min(self._owed_for_heat, _LONGEST_REST)
        self.rest_until = now + min(rest, _LONGEST_REST) if rest >= _SHORTEST_REST else -math.inf
