"""Batteries and mains."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edgespec.system.sysfs import Unusable, number, optional_number, optional_text, text

# upower's bound. Firmware reports more than this when it has no figure.
_MOST_BATTERY_WATTS = 300
_DISCHARGING = {"Discharging": True, "Charging": False, "Not charging": False, "Full": False}


class Mains(NamedTuple):
    online: bool

    def __str__(self) -> str:
        return "plugged in" if self.online else "unplugged"


class Battery(NamedTuple):
    discharging: bool | None
    percent: float | None = None
    full_watt_hours: float | None = None
    watts: float | None = None

    def __str__(self) -> str:
        state = {True: "discharging", False: "not discharging", None: "status unknown"}[self.discharging]
        charge = "charge unknown" if self.percent is None else f"{self.percent:.0f}%"
        return f"{charge}, {state}" + (f" at {self.watts:.1f} W" if self.watts else "")


def supply(folder: Path) -> Mains | Battery:
    """An entry of class/power_supply."""
    if optional_text(folder, "scope") == "Device":
        raise Unusable("it powers a peripheral")
    if text(folder, "type") not in ("Battery", "UPS"):
        return Mains(number(folder, "online") > 0)
    if optional_number(folder, "present") == 0:
        raise Unusable("no battery is fitted")
    discharging = _DISCHARGING.get(optional_text(folder, "status") or "")
    volts = (optional_number(folder, "voltage_now") or 0) / 1e6
    percent, full = _charge(folder, volts)
    if discharging is None and percent is None:
        raise Unusable("it gives neither a status nor a plausible charge")
    watts = abs(optional_number(folder, "power_now") or (optional_number(folder, "current_now") or 0) * volts) / 1e6
    return Battery(discharging, percent, full, watts if discharging and 0 < watts <= _MOST_BATTERY_WATTS else None)


def _charge(folder: Path, volts: float) -> tuple[float | None, float | None]:
    percent: float | None = optional_number(folder, "capacity")
    if percent is not None and not 0 <= percent <= 100:
        percent = None
    for kind, to_watt_hours in (("energy", 1e-6), ("charge", volts * 1e-6)):
        if (full := optional_number(folder, f"{kind}_full") or optional_number(folder, f"{kind}_full_design") or 0) > 0:
            now = optional_number(folder, f"{kind}_now") if percent is None else None
            if now is not None and 0 <= now <= 1.1 * full:  # a fresh charge can exceed a worn "full"
                percent = min(100.0, 100 * now / full)
            return percent, max(0.0, full * to_watt_hours) or None
    return percent, None


def desktop_battery() -> Battery:
    """On macOS and Windows, the only systems where psutil is installed."""
    found = importlib.import_module("psutil").sensors_battery()
    if found is None:
        raise Unusable("no battery is fitted")
    discharging = None if found.power_plugged is None else not found.power_plugged
    return Battery(discharging, float(found.percent) if 0 <= found.percent <= 100 else None)


def on_battery(batteries: Sequence[Battery], mains: Sequence[Mains]) -> bool | None:
    """A battery that drains beside a charger too weak for the load counts as in use."""
    if any(battery.discharging for battery in batteries):
        return True
    if any(supply.online for supply in mains):
        return False
    if mains and any(battery.discharging is None for battery in batteries):
        return True
    return False if any(battery.discharging is False for battery in batteries) else None


def total_percent(batteries: Sequence[Battery]) -> float | None:
    """Weighted by size, if every size is known."""
    known = [(battery.percent, battery.full_watt_hours or 0.0) for battery in batteries if battery.percent is not None]
    if not all(size for _, size in known):
        known = [(percent, 1.0) for percent, _ in known]
    return round(sum(p * size for p, size in known) / sum(size for _, size in known), 1) if known else None
