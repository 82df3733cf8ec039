"""Finding a device's sensors, and making one state of their readings."""

import functools
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from edgespec.power.sensors import meters, supplies, thermal
from edgespec.power.state import PowerState
from edgespec.system.sysfs import entries, text

Reading = supplies.Battery | supplies.Mains | meters.Watts | thermal.Temperature | thermal.Flags
# Given its path. It raises Unusable, and gives None if it turns out to be nothing that we read.
Sensor = Callable[[Path], Reading | None]


def _hwmon(folder: Path) -> Reading | None:
    chip = text(folder, "name")
    return thermal.pi_voltage_alarm(folder) if chip == "rpi_volt" else meters.ina_watts(folder, chip)


class SensorFinder:
    """Only lists folders, as opening a file can block. Supplies come and go, so it is asked at every sweep."""

    def __init__(self, root: Path) -> None:
        self._path = functools.cache(root.joinpath)  # making a path costs more than reading a sensor
        self._kinds: list[tuple[str, str, Sensor]] = [
            ("class/power_supply", r".+", supplies.supply),
            ("class/thermal", r"thermal_zone\d+", functools.partial(thermal.zone, root)),
            ("class/powercap", r"intel-rapl:[0-9a-f]+", meters.Rapl()),
            ("class/hwmon", r".+", _hwmon),
            ("firmware/acpi", "platform_profile", thermal.platform_profile),
        ]
        if firmware := thermal.pi_firmware(root):
            self._kinds.append((str(firmware.relative_to(root)), "get_throttled", thermal.pi_flags))

    def __call__(self) -> dict[str, Callable[[], Reading | None]]:
        if sys.platform in ("darwin", "win32") and self._path() == Path("/sys"):
            return {"battery": supplies.desktop_battery}
        return {
            f"{folder}/{entry}": functools.partial(sensor, self._path(folder, entry))
            for folder, pattern, sensor in self._kinds
            for entry in entries(self._path(folder))
            if re.fullmatch(pattern, entry)
        }


def combine(readings: Sequence[object], now: float, *, trust_battery_watts: bool) -> PowerState:
    batteries = [one for one in readings if isinstance(one, supplies.Battery)]
    mains = [one for one in readings if isinstance(one, supplies.Mains)]
    flags = [one for one in readings if isinstance(one, thermal.Flags)]
    temperature, headroom = thermal.processor_heat([one for one in readings if isinstance(one, thermal.Temperature)])
    meter = meters.best_meter([one for one in readings if isinstance(one, meters.Watts)])
    drain = sum(battery.watts or 0 for battery in batteries)
    # Beside a charger, a battery supplies only part of the load.
    if not meter and drain and trust_battery_watts and not any(supply.online for supply in mains):
        meter = meters.Watts("battery", drain)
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
        profile=next((flag.profile for flag in flags if flag.profile), None),
    )
