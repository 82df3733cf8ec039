"""Finding a device's sensors, and making one state of their readings."""

import functools
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from edgespec.power import meters, supplies, thermal
from edgespec.power.state import PowerState
from edgespec.system.sysfs import entries

Reading = supplies.Battery | supplies.Mains | meters.Watts | thermal.Temperature | thermal.Throttling | thermal.Profile
# It raises Unusable, and gives None if it turns out to be nothing that we read.
Sensor = Callable[[], Reading | None]
Kind = TypeVar("Kind")


def _hwmon(folder: Path) -> Sensor:
    chip = meters.Hwmon(folder)
    return lambda: thermal.pi_voltage_alarm(folder) if chip.name == "rpi_volt" else chip.watts()


class SensorFinder:
    """Only lists folders, as opening a file can block. Supplies come and go, so it is asked at every sweep."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[str, Sensor] = {}
        kinds: list[tuple[str, str, Callable[[Path], Sensor]]] = [
            ("class/power_supply", r".+", supplies.Supply),
            ("class/thermal", r"thermal_zone\d+", lambda folder: thermal.Zone(folder, root)),
            ("class/powercap", r"intel-rapl:[0-9a-f]+", meters.RaplZone),
            ("class/hwmon", r".+", _hwmon),
            ("firmware/acpi", "platform_profile", lambda file: lambda: thermal.platform_profile(file.parent)),
        ]
        self._kinds = [(name, root / name, re.compile(pattern), make) for name, pattern, make in kinds]

    @functools.cached_property
    def _fixed(self) -> dict[str, Sensor]:
        if sys.platform in ("darwin", "win32") and self._root == Path("/sys"):
            return {"battery": supplies.desktop_battery}
        if folder := thermal.pi_firmware(self._root):
            return {f"{folder.relative_to(self._root)}/get_throttled": functools.partial(thermal.pi_flags, folder)}
        return {}

    def __call__(self) -> dict[str, Sensor]:
        found = dict(self._fixed)
        for kind, folder, pattern, make in self._kinds:
            for entry in filter(pattern.fullmatch, entries(folder)):
                name = f"{kind}/{entry}"
                found[name] = self._known.get(name) or make(folder / entry)
        self._known = found
        return found


def combine(readings: Iterable[Reading], now: float, *, trust_battery_watts: bool = True) -> PowerState:
    everything = list(readings)

    def all_of(kind: type[Kind]) -> list[Kind]:
        return [reading for reading in everything if isinstance(reading, kind)]

    batteries, flags = all_of(supplies.Battery), all_of(thermal.Throttling)
    mains = all_of(supplies.Mains)
    meter = meters.best_meter(all_of(meters.Watts))
    drain = sum(battery.watts or 0 for battery in batteries)
    # Beside a charger, a battery supplies only part of the load.
    if not meter and drain and trust_battery_watts and not any(supply.online for supply in mains):
        meter = meters.Watts("battery", drain)
    temperature, headroom = thermal.processor_heat(all_of(thermal.Temperature))
    return PowerState(
        on_battery=supplies.on_battery(batteries, mains),
        battery_percent=supplies.total_percent(batteries),
        watts=meter.watts if meter else None,
        meter=meter.kind if meter else None,
        metered_at=now if meter else 0.0,
        temperature_c=temperature,
        headroom_c=headroom,
        throttled=any(flag.throttled for flag in flags),
        under_voltage=any(flag.under_voltage for flag in flags),
        profile=next((profile.name for profile in all_of(thermal.Profile)), None),
    )
