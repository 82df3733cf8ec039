"""State that a host app pushes in, on systems whose sensors we can't read."""

import dataclasses
import math
import threading
from collections.abc import Mapping
from numbers import Real
from typing import Any

from edgespec.errors import InputError
from edgespec.power.meters import MOST_WATTS
from edgespec.power.state import Heat, PowerState
from edgespec.power.thermal import COLDEST_C, HOTTEST_C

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
        self._last: tuple[PowerState, PowerState, float] | None = None  # sensed, merged, and when that expires

    def push(self, values: Mapping[str, object], now: float) -> None:
        given = {name: value for name, value in values.items() if value is not None}
        for name, value in given.items():
            if isinstance(value, bool) != (name in _SWITCHES) or not isinstance(value, Real):
                raise InputError(
                    f"{name} must be {'True or False' if name in _SWITCHES else 'a number'}, not {value!r}"
                )
        with self._lock:
            self._last = None
            for name, value in given.items():
                self._take(name, value, now)

    def _take(self, name: str, value: Any, now: float) -> None:
        low, high = _RANGES.get(name, (False, True))
        value = abs(value) if name == "watts" else value  # vendors disagree on the sign
        if low <= value <= high:
            self._values[name] = now, value if name in _SWITCHES else float(value)
        elif value < low or value > high:  # how both systems say "unknown". NaN is only "asked too soon".
            self._values.pop(name, None)

    def over(self, sensed: PowerState, now: float) -> PowerState:
        """What was sensed, with what was pushed in its place."""
        if not self._values:
            return sensed
        with self._lock:
            if not self._last or self._last[0] is not sensed or now >= self._last[2]:
                ends = {name: at + _POLLED_LIFE_SECONDS for name, (at, _) in self._values.items() if name in _POLLED}
                self._values = {name: held for name, held in self._values.items() if ends.get(name, math.inf) > now}
                expiry = min((end for end in ends.values() if end > now), default=math.inf)
                self._last = sensed, self._merged(sensed), expiry
            return self._last[1]

    def _merged(self, sensed: PowerState) -> PowerState:
        values = {name: value for name, (_, value) in self._values.items()}
        headroom = values.pop("android_thermal_headroom", 0.0)
        level = max(
            values.pop("android_thermal_status", 0),
            values.pop("ios_thermal_state", 0),
            sum(headroom >= step for step in _HEADROOM_STEPS),
        )
        if "watts" in values:
            values |= {"meter": "host", "metered_at": self._values["watts"][0]}
        return dataclasses.replace(sensed, heat=Heat(min(int(level), Heat.CRITICAL)), **values)
