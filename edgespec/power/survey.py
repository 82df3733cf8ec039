"""The sensors as `edgespec doctor` shows them."""

import time
from collections.abc import Mapping
from typing import Any

from edgespec.power.policy.auto import AutoMode
from edgespec.power.sensors.monitor import Monitor
from edgespec.power.threads import find_cores
from edgespec.system.machine import sysfs, usable_cpus

_RAPL_HINT = "; since Linux 5.10 only root may read it, unless a udev rule says otherwise"


def survey_power(threads: int) -> dict[str, Any]:
    state, results = Monitor(sysfs()).survey()
    mode, reason = AutoMode().choose(state, time.monotonic())
    cores = find_cores(sysfs(), usable_cpus())
    sensors = []
    for name, result in results.items():
        usable = not isinstance(result, str)
        hint = _RAPL_HINT if "powercap" in name and "permission" in str(result) else ""
        sensors.append({"name": name, "usable": usable, "detail": f"{result}{hint}"})
    return {
        "cores": {"fast": len(cores.fast), "efficient": len(cores.efficient)},
        "thread_choices": [config.name for config in cores.configs(threads)],
        "power": {
            "on_battery": state.on_battery,
            "battery_percent": state.battery_percent,
            "watts": state.watts and round(state.watts, 3),
            "temperature_c": state.temperature_c,
            "mode": mode,
            "reason": reason,
            "meter": state.meter,
            "headroom_c": state.headroom_c and round(state.headroom_c, 3),
        },
        "sensors": sensors,
    }


def describe_survey(survey: Mapping[str, Any]) -> list[str]:
    power, cores = survey["power"], survey["cores"]
    kinds = "{fast} fast and {efficient} efficient".format(**cores) if cores["efficient"] else f"{cores['fast']} alike"
    supply = {True: "on battery", False: "on mains", None: "no battery found"}[power["on_battery"]]
    charge = "" if power["battery_percent"] is None else f", {power['battery_percent']:.0f}% charged"
    energy = "estimated from CPU time, as no meter can be read"
    if power["meter"]:
        energy = f"measured by {power['meter']}, now {power['watts']:.1f} W"
    heat = "no temperature can be read, so nothing is paced for heat"
    if (headroom := power["headroom_c"]) is not None:
        side = "below" if headroom >= 0 else "above"
        heat = f"{power['temperature_c']:.1f} °C, {abs(headroom):.1f} °C {side} the throttle point"
    sensors = [
        f"{sensor['name']}: {'' if sensor['usable'] else 'unusable, as '}{sensor['detail']}"
        for sensor in survey["sensors"]
    ]
    return [
        f"cores      {kinds}; thread choices: {', '.join(survey['thread_choices'])}",
        f"supply     {supply}{charge}",
        f"energy     {energy}",
        f"heat       {heat}",
        f"mode       auto is {power['mode']} now ({power['reason']})",
        "sensors    " + "\n           ".join(sensors or ["none found"]),
    ]
