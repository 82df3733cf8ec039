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


class Flags(NamedTuple):
    under_voltage: bool = False
    throttled: bool = False
    earlier: bool = False
    profile: str | None = None

    def __str__(self) -> str:
        names = ("under-voltage", "throttled", "limited earlier", str(self.profile))
        return ", ".join(name for name, is_set in zip(names, self, strict=True) if is_set) or "no flags set"


def zone(root: Path, folder: Path) -> Temperature:
    """An entry of class/thermal."""
    part, trip, is_assumed = _part_and_trip(root, folder)
    if _OTHER_PART.search(part):
        raise Unusable(f"{part} is not the processor")
    celsius = number(folder, "temp") / 1000
    if not COLDEST_C < celsius <= HOTTEST_C:
        raise Unusable(f"{celsius:g} °C is not plausible")
    return Temperature(part, celsius, trip, is_assumed)


@functools.cache
def _part_and_trip(root: Path, folder: Path) -> tuple[str, float, bool]:
    part, lowest = optional_text(folder, "type") or "unnamed", dict[str | None, float]()
    for name in entries(folder):
        if re.fullmatch(r"trip_point_\d+_temp", name):
            kind = optional_text(folder, name.removesuffix("temp") + "type")
            if _LOWEST_TRIP_C <= (celsius := (optional_number(folder, name) or 0) / 1000) <= HOTTEST_C:
                lowest[kind] = min(celsius, lowest.get(kind, celsius))
    if "Raspberry Pi" in (optional_text(root, "firmware/devicetree/base/model") or "") or pi_firmware(root):
        return part, min(_PI_TRIP_C, lowest.get("passive", _PI_TRIP_C)), False
    if "passive" in lowest and part != "x86_pkg_temp":  # its trips only say when to notify thermald
        return part, lowest["passive"], False
    return part, min(_ASSUMED_TRIP_C, lowest.get("critical", HOTTEST_C) - _ASSUMED_BELOW_CRITICAL_C), True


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


def pi_flags(file: Path) -> Flags:
    bits = number(file.parent, file.name, base=16)
    if bits & ~0xF000F:
        raise Unusable(f"{bits:#x} is not a set of throttle flags")
    return Flags(under_voltage=bool(bits & 1), throttled=bool(bits & 0b1110), earlier=bool(bits >> 16))


def pi_voltage_alarm(folder: Path) -> Flags:
    """The `rpi_volt` hwmon, which mainline kernels have in place of `get_throttled`."""
    return Flags(under_voltage=number(folder, "in0_lcrit_alarm") == 1)


def platform_profile(file: Path) -> Flags:
    return Flags(profile=text(file.parent, file.name))
