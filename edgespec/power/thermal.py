"""Thermal zones, the platform profile, and a Raspberry Pi's throttle flags."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edgespec.system.sysfs import Unusable, entries, number, optional_number, optional_text, text

COLDEST_C, HOTTEST_C = -40, 130
# Lower trips are placeholders, or are meant for a case's skin.
_LOWEST_TRIP_C = 50
# Its firmware throttles, so the zone lists no passive trip.
_PI_TRIP_C = 80.0
_ASSUMED_TRIP_C, _ASSUMED_BELOW_CRITICAL_C = 95.0, 10
_PROCESSOR = re.compile(r"cpu|soc|core|pkg|package|^tj|bcm2", re.IGNORECASE)
_OTHER_PART = re.compile(r"bat|bms|charg|wifi|wlan|nvme|pmic|pch|modem", re.IGNORECASE)


class Temperature(NamedTuple):
    part: str
    celsius: float
    trip_c: float
    trip_is_assumed: bool

    def __str__(self) -> str:
        throttles = "assumed to throttle" if self.trip_is_assumed else "throttles"
        return f"{self.part}, {self.celsius:.1f} °C, {throttles} at {self.trip_c:.0f} °C"


class Throttling(NamedTuple):
    under_voltage: bool
    throttled: bool
    earlier: bool = False

    def __str__(self) -> str:
        names = ("under-voltage", "throttled", "limited earlier")
        return ", ".join(name for name, is_set in zip(names, self, strict=True) if is_set) or "no flags set"


class Profile(NamedTuple):
    name: str

    def __str__(self) -> str:
        return self.name


class Zone:
    """An entry of class/thermal."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._folder, self._root = folder, root

    @functools.cached_property
    def _part(self) -> str:
        return optional_text(self._folder, "type") or "unnamed"

    @functools.cached_property
    def _trip(self) -> tuple[float, bool]:
        lowest: dict[str | None, float] = {}
        for name in entries(self._folder):
            if re.fullmatch(r"trip_point_\d+_temp", name):
                kind = optional_text(self._folder, name.removesuffix("temp") + "type")
                if _LOWEST_TRIP_C <= (celsius := (optional_number(self._folder, name) or 0) / 1000) <= HOTTEST_C:
                    lowest[kind] = min(celsius, lowest.get(kind, celsius))
        board = optional_text(self._root, "firmware/devicetree/base/model") or ""
        if "Raspberry Pi" in board or pi_firmware(self._root):
            return min(_PI_TRIP_C, lowest.get("passive", _PI_TRIP_C)), False
        if "passive" in lowest:
            return lowest["passive"], False
        return min(_ASSUMED_TRIP_C, lowest.get("critical", HOTTEST_C) - _ASSUMED_BELOW_CRITICAL_C), True

    def __call__(self) -> Temperature:
        if _OTHER_PART.search(self._part):
            raise Unusable(f"{self._part} is not the processor")
        celsius = number(self._folder, "temp") / 1000
        if not COLDEST_C < celsius <= HOTTEST_C:
            raise Unusable(f"{celsius:g} °C is not plausible")
        return Temperature(self._part, celsius, *self._trip)


def processor_heat(zones: Sequence[Temperature]) -> tuple[float | None, float | None]:
    """The highest temperature and the least headroom, among the processor's zones if any is named so."""
    zones = [zone for zone in zones if _PROCESSOR.search(zone.part)] or zones
    tripped = [zone for zone in zones if not zone.trip_is_assumed] or zones
    return (
        max((zone.celsius for zone in zones), default=None),
        min((zone.trip_c - zone.celsius for zone in tripped), default=None),
    )


def pi_firmware(root: Path) -> Path | None:
    """The folder of `get_throttled`, which holds what `vcgencmd get_throttled` prints. It differs by model."""
    platform = root / "devices/platform"
    for bus in (platform, *(platform / name for name in entries(platform) if name.startswith(("soc", "axi")))):
        for name in entries(bus):
            if "firmware" in name and "get_throttled" in entries(bus / name):
                return bus / name
    return None


def pi_flags(folder: Path) -> Throttling:
    bits = number(folder, "get_throttled", base=16)
    if bits & ~0xF000F:
        raise Unusable(f"{bits:#x} is not a set of throttle flags")
    return Throttling(under_voltage=bool(bits & 1), throttled=bool(bits & 0b1110), earlier=bool(bits >> 16))


def pi_voltage_alarm(folder: Path) -> Throttling:
    """The `rpi_volt` hwmon, which mainline kernels have in place of `get_throttled`."""
    return Throttling(under_voltage=number(folder, "in0_lcrit_alarm") == 1, throttled=False)


def platform_profile(folder: Path) -> Profile:
    return Profile(text(folder, "platform_profile"))
