"""Power meters: RAPL counters, and INA2xx and INA3221 rails."""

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


class Rapl:
    """Reads top-level zones of class/powercap, which count joules."""

    def __init__(self) -> None:
        self._last: dict[Path, tuple[float, int]] = {}

    def __call__(self, folder: Path) -> Watts | None:
        name = text(folder, "name").partition("-")[0]
        if name not in ("psys", "package"):
            return None
        last = self._last.pop(folder, None)
        count, now = number(folder, "energy_uj"), time.monotonic()
        self._last[folder] = now, count
        if last is None or not 0 < now - last[0] <= LONGEST_GAP_SECONDS:
            return Watts(f"rapl {name}", None)
        wrapped = number(folder, "max_energy_range_uj") if count < last[1] else 0
        return _plausible(f"rapl {name}", (count - last[1] + wrapped) / 1e6 / (now - last[0]))


def ina_watts(folder: Path, chip: str) -> Watts | None:
    """Of an entry of class/hwmon. Most aren't power meters."""
    if chip in _INA2XX:
        return _plausible("ina2xx", number(folder, "power1_input") / 1e6)
    if chip != "ina3221":
        return None
    total = 0.0
    for channel in (1, 2, 3):  # the rest are shunt voltages and their sum
        label = optional_text(folder, f"in{channel}_label")
        millivolts, milliamps = (optional_number(folder, f"{kind}{channel}_input") for kind in ("in", "curr"))
        watts = abs((millivolts or 0) * (milliamps or 0)) / 1e6  # a disabled channel fails on read
        if label in _INPUT_RAILS:
            return _plausible("ina3221 input", watts)
        total += watts if label != "NC" else 0
    return _plausible("ina3221 rails", total)


def best_meter(readings: Sequence[Watts]) -> Watts | None:
    for kind in _KINDS:
        if found := [reading.watts for reading in readings if reading.kind == kind and reading.watts]:
            # Packages and rails lie side by side. Of several INA2xx chips, one may be upstream of the others.
            return Watts(kind, sum(found) if kind in ("rapl package", "ina3221 rails") else max(found))
    return None
