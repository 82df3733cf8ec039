"""Which mode `auto` means just now."""

import math

from edgespec.power.state import Heat, PowerState

# Each condition begins at the first figure, and ends only at the second.
_LOW_CHARGE_PERCENT = (30, 35)
_WARM_HEADROOM_C = (5, 8)
_HOT_HEADROOM_C = (0, 2)
# A mode is kept this long after its last cause, as flags flicker and plugs are loose.
_HOLD_SECONDS = 5.0


def _is_under(value: float | None, bounds: tuple[int, int], was: bool) -> bool:
    return value is not None and (value < bounds[1] if was else value <= bounds[0])


class AutoMode:
    def __init__(self) -> None:
        self._low = self._warm = self._hot = False
        self._last_cause = {"saver": (-math.inf, ""), "balanced": (-math.inf, "")}

    def choose(self, state: PowerState, now: float) -> tuple[str, str]:
        """The mode, and why."""
        self._low = _is_under(state.battery_percent, _LOW_CHARGE_PERCENT, self._low)
        self._warm = _is_under(state.headroom_c, _WARM_HEADROOM_C, self._warm)
        self._hot = _is_under(state.headroom_c, _HOT_HEADROOM_C, self._hot)
        causes: dict[str, dict[str, bool | None]] = {
            "saver": {
                "the supply voltage is low": state.under_voltage,
                "the device is throttling": state.throttled or self._hot or state.heat >= Heat.SERIOUS,
                "the system is in low-power mode": state.low_power or state.profile == "low-power",
                "the battery is low": self._low and state.on_battery is not False,
            },
            "balanced": {
                "the device is near its throttle point": self._warm or state.heat == Heat.FAIR,
                "on battery": state.on_battery,
                f"the platform profile is {state.profile}": state.profile in ("quiet", "cool"),
            },
        }
        for mode, conditions in causes.items():
            if cause := next((text for text, holds in conditions.items() if holds), None):
                self._last_cause[mode] = now, cause
        for mode, (at, cause) in self._last_cause.items():
            if now - at < _HOLD_SECONDS:
                return mode, cause
        return "performance", "no battery is known" if state.on_battery is None else "on mains"
