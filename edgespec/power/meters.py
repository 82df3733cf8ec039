"""Power meters: RAPL counters, and INA2xx and INA3221 rails."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edgespec.system.sysfs import Unusable, number, optional_number, optional_text, text

MOST_WATTS = 1000
# Over longer than this, a mean says little about now, and a counter may have wrapped twice.
LONGEST_GAP_SECONDS = 10.0
# Where there are several kinds, the first is used: the rest are parts of it, or repeat it.
_KINDS = ("ina3221 input", "ina2xx", "ina3221 rails", "rapl psys", "rapl package")
_INA2XX = ("ina209", "ina219", "ina220", "ina226", "ina228", "ina230", "ina231", "ina237", "ina238", "ina260")
_INPUT_RAILS = ("VDD_IN", "POM_5V_IN")


class Watts(NamedTuple):
    kind: str
    watts: float | None  # None until a counter has been read twice

    def __str__(self) -> str:
        return f"{self.kind}, " + ("read once so far" if self.watts is None else f"{self.watts:.1f} W")


def _plausible(kind: str, watts: float) -> Watts:
    if not 0 < watts <= MOST_WATTS:
        raise Unusable(f"{watts:g} W is not plausible")
    return Watts(kind, watts)


class RaplZone:
    """A top-level zone of class/powercap."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._last: tuple[float, int] | None = None

    def __call__(self) -> Watts | None:
        name = text(self._folder, "name").partition("-")[0]
        if name not in ("psys", "package"):
            return None
        last, self._last = self._last, None
        count = number(self._folder, "energy_uj")
        now = time.monotonic()
        self._last = now, count
        if last is None or not 0 < now - last[0] <= LONGEST_GAP_SECONDS:
            return Watts(f"rapl {name}", None)
        if count == last[1]:
            raise Unusable("its counter doesn't advance")
        wrapped = number(self._folder, "max_energy_range_uj") if count < last[1] else 0
        return _plausible(f"rapl {name}", (count - last[1] + wrapped) / 1e6 / (now - last[0]))


class Hwmon:
    """An entry of class/hwmon. Most aren't power meters."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @functools.cached_property
    def name(self) -> str:
        return text(self._folder, "name")

    @functools.cached_property
    def _rails(self) -> dict[int, str]:
        # Channels 4 to 7 are shunt voltages and their sum.
        labels = {channel: optional_text(self._folder, f"in{channel}_label") or "" for channel in (1, 2, 3)}
        return {channel: label for channel, label in labels.items() if label != "NC"}

    def watts(self) -> Watts | None:
        if self.name in _INA2XX:
            return _plausible("ina2xx", number(self._folder, "power1_input") / 1e6)
        if self.name != "ina3221":
            return None
        for channel, label in self._rails.items():
            if label in _INPUT_RAILS:
                microwatts = number(self._folder, f"in{channel}_input") * number(self._folder, f"curr{channel}_input")
                return _plausible("ina3221 input", abs(microwatts) / 1e6)
        return _plausible("ina3221 rails", sum(map(self._rail_watts, self._rails)))

    def _rail_watts(self, channel: int) -> float:
        """A disabled channel fails on read."""
        millivolts, milliamps = (optional_number(self._folder, f"{kind}{channel}_input") for kind in ("in", "curr"))
        return abs((millivolts or 0) * (milliamps or 0)) / 1e6


def best_meter(readings: Sequence[Watts]) -> Watts | None:
    for kind in _KINDS:
        if found := [reading.watts for reading in readings if reading.kind == kind and reading.watts]:
            # Packages and rails lie side by side. Of several INA2xx chips, one may be upstream of the others.
            return Watts(kind, sum(found) if kind in ("rapl package", "ina3221 rails") else max(found))
    return None
