"""A device as time passes: it heats, throttles and drains, and its sensors give late and noisy readings."""

import functools
import math
import random

from edgespec.power.sensors.monitor import SWEEP_SECONDS
from edgespec.power.state import PowerState
from edgespec.power.threads import ThreadConfig
from simulator.devices import Device

# Past the trip, firmware lowers the clock and the voltage until the die has cooled a little.
_THROTTLED_SPEED, _THROTTLED_POWER, _THROTTLE_HYSTERESIS_C = 0.55, 0.45, 2.0
_TIME_NOISE, _METER_NOISE, _SENSOR_NOISE_C, _SENSOR_STEP_C = 0.05, 0.03, 0.3, 0.5
_STALL_CHANCE, _STALL_FACTOR = 0.005, 3.0
# What noise and stalls add to a pass on average, so that rivals priced without them can be charged the same.
MEAN_DELAY = math.exp(_TIME_NOISE**2 / 2) * (1 + _STALL_CHANCE * (_STALL_FACTOR - 1))
_GAUGE_SECONDS = 2.0


class Hardware:
    def __init__(self, device: Device, seed: int = 0, charge_percent: float | None = None) -> None:
        """With a charge, it is on battery."""
        self.device, self._dice, self._cost = device, random.Random(seed), functools.cache(device.cost)
        self.now = self.joules = self.throttled_seconds = 0.0
        self.charge_percent = charge_percent
        cooling = device.cooling
        self._case_c = cooling.ambient_c + cooling.case_c_per_watt * device.idle_watts
        self._die_rise_c = cooling.die_c_per_watt * device.idle_watts
        self.peak_c, self._throttled = self.temperature_c, False
        self._swept_at = self._joules_then = 0.0
        self._gauge = device.idle_watts
        self.state = self._read(device.idle_watts)

    @property
    def temperature_c(self) -> float:
        return self._case_c + self._die_rise_c

    def run_pass(self, config: ThreadConfig, width: int, *, drafter: bool = False) -> float:
        """Return its seconds."""
        seconds, joules = self._cost(config, width, drafter=drafter)
        watts = joules / seconds
        seconds *= self._dice.lognormvariate(0, _TIME_NOISE)
        seconds *= _STALL_FACTOR if self._dice.random() < _STALL_CHANCE else 1
        if self._throttled:
            seconds, watts = seconds / _THROTTLED_SPEED, watts * _THROTTLED_POWER
        self.advance(seconds, watts)
        return seconds

    def advance(self, seconds: float, watts_above_idle: float = 0.0) -> None:
        end = self.now + seconds
        while (sweep := self._swept_at + SWEEP_SECONDS) <= end:
            self._draw(sweep - self.now, watts_above_idle)
            self.state = self._read((self.joules - self._joules_then) / SWEEP_SECONDS)
            self._swept_at, self._joules_then = sweep, self.joules
        self._draw(end - self.now, watts_above_idle)

    def _draw(self, seconds: float, watts_above_idle: float) -> None:
        cooling, watts = self.device.cooling, self.device.idle_watts + watts_above_idle
        self.now += seconds
        self.joules += watts * seconds
        self.throttled_seconds += seconds * self._throttled
        if self.charge_percent is not None and self.device.battery_watt_hours:
            self.charge_percent = max(0.0, self.charge_percent - watts * seconds / 36 / self.device.battery_watt_hours)
        case_gap = cooling.ambient_c + cooling.case_c_per_watt * watts - self._case_c
        self._case_c -= case_gap * math.expm1(-seconds / cooling.case_seconds)
        die_gap = cooling.die_c_per_watt * watts - self._die_rise_c
        self._die_rise_c -= die_gap * math.expm1(-seconds / cooling.die_seconds)
        self.peak_c = max(self.peak_c, self.temperature_c)
        self._throttled = self.temperature_c >= cooling.trip_c - _THROTTLE_HYSTERESIS_C * self._throttled

    def _read(self, watts: float) -> PowerState:
        device = self.device
        self._gauge -= (watts - self._gauge) * math.expm1(-SWEEP_SECONDS / _GAUGE_SECONDS)
        watts = (self._gauge if device.meter == "battery" else watts) * self._dice.gauss(1, _METER_NOISE)
        celsius = round(self._dice.gauss(self.temperature_c, _SENSOR_NOISE_C) / _SENSOR_STEP_C) * _SENSOR_STEP_C
        return PowerState(
            on_battery=self.charge_percent is not None,
            battery_percent=None if self.charge_percent is None else round(self.charge_percent),
            watts=watts if device.meter else None,
            meter=device.meter,
            metered_at=self.now,
            temperature_c=celsius,
            headroom_c=device.cooling.trip_c - celsius,
            throttled=self._throttled,
        )
