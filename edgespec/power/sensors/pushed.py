"""State that a host app pushes in, on systems whose sensors we can't read."""

import dataclasses
import threading
from collections.abc import Mapping
from numbers import Real
from typing import Any

from edgespec.errors import InputError
from edgespec.power.sensors.meters import MOST_WATTS
from edgespec.power.sensors.thermal import COLDEST_C, HOTTEST_C
from edgespec.power.state import Heat, PowerState

_SWITCHES = ("on_battery", "low_power")
_RANGES = {
    "battery_percent": (0, 100),
    "watts": (0.001, MOST_WATTS),
    "temperature_c": (COLDEST_C, HOTTEST_C),
    "android_thermal_status": (0, 6),
    "android_thermal_headroom": (0, 10),
    "ios_thermal_state": (0, 3),
}
# Apps poll for these, so one that isn't renewed is out of date. The rest come as events, and stand.
_POLLED, _POLLED_LIFE_SECONDS = ("watts", "temperature_c", "android_thermal_headroom"), 30.0
# Android's headroom is 1.0 where throttling becomes severe.
_HEADROOM_STEPS = (0.85, 0.95, 1.0)


class PushedState:
    """Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: dict[str, tuple[float, Any]] = {}
        self._last: tuple[PowerState, PowerState] | None = None  # sensed, and merged

    def push(self, values: Mapping[str, Any], now: float) -> None:
        given = {name: value for name, value in values.items() if value is not None}
        for name, value in given.items():
            if isinstance(value, bool) != (name in _SWITCHES) or not isinstance(value, Real):
                wanted = "true or false" if name in _SWITCHES else "a number"
                raise InputError(f"{name} must be {wanted}, not {value!r}")
        with self._lock:
            self._last = None
            for name, value in given.items():
                low, high = _RANGES.get(name, (False, True))
                value = abs(value) if name == "watts" else value  # vendors disagree on the sign
                if low <= value <= high:
                    self._values[name] = now, value if name in _SWITCHES else float(value)
                elif value < low or value > high:  # how both systems say "unknown". NaN is only "asked too soon".
                    self._values.pop(name, None)

    def over(self, sensed: PowerState, now: float) -> PowerState:
        """What was sensed, with what was pushed in its place. It is merged again after each sweep or push."""
        if not self._values:
            return sensed
        with self._lock:
            if not self._last or self._last[0] is not sensed:
                self._last = sensed, self._merged(sensed, now - _POLLED_LIFE_SECONDS)
            return self._last[1]

    def _merged(self, sensed: PowerState, oldest: float) -> PowerState:
        values = {name: value for name, (at, value) in self._values.items() if name not in _POLLED or at > oldest}
        headroom = values.pop("android_thermal_headroom", 0.0)
        level = max(
            values.pop("android_thermal_status", 0),
            values.pop("ios_thermal_state", 0),
            sum(headroom >= step for step in _HEADROOM_STEPS),
        )
        if "watts" in values:
            values |= {"meter": "host", "metered_at": self._values["watts"][0]}
        return dataclasses.replace(sensed, heat=Heat(min(int(level), Heat.CRITICAL)), **values)
