"""What is known about the device's power and heat at one moment."""

from dataclasses import dataclass
from enum import IntEnum


class Heat(IntEnum):
    """The system's own verdict, where it gives one in place of degrees."""

    NOMINAL = 0
    FAIR = 1
    SERIOUS = 2
    CRITICAL = 3


@dataclass(frozen=True, slots=True)
class PowerState:
    """None means unknown."""

    on_battery: bool | None = None
    battery_percent: float | None = None
    watts: float | None = None  # since the meter's last reading
    meter: str | None = None  # where the watts come from
    metered_at: float = 0.0  # on the monotonic clock
    temperature_c: float | None = None
    headroom_c: float | None = None  # below the point where throttling starts
    heat: Heat = Heat.NOMINAL
    throttled: bool = False
    under_voltage: bool = False
    low_power: bool = False
    profile: str | None = None
