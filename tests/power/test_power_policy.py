"""The auto mode, and pushed state."""

import math

import pytest

from edgespec import InputError
from edgespec.power.policy.auto import AutoMode
from edgespec.power.sensors.pushed import PushedState
from edgespec.power.state import Heat, PowerState


def modes(states, seconds_apart=60):
    auto = AutoMode()
    return "".join(auto.choose(state, seconds_apart * index)[0][0] for index, state in enumerate(states))


@pytest.mark.parametrize(
    ("state", "mode"),
    [
        ({}, "performance"),
        ({"on_battery": False, "battery_percent": 5, "profile": "balanced"}, "performance"),
        ({"on_battery": True, "battery_percent": 90}, "balanced"),
        ({"profile": "quiet"}, "balanced"),
        ({"heat": Heat.FAIR}, "balanced"),
        ({"on_battery": True, "battery_percent": 0}, "saver"),
        ({"profile": "low-power"}, "saver"),
        ({"low_power": True}, "saver"),
        ({"throttled": True}, "saver"),
        ({"under_voltage": True}, "saver"),
        ({"heat": Heat.SERIOUS}, "saver"),
    ],
)
def test_auto_follows_mains_charge_and_the_systems_word(state, mode):
    assert AutoMode().choose(PowerState(**state), 0)[0] == mode


def test_a_reading_that_wavers_at_a_threshold_changes_the_mode_once():
    assert modes(PowerState(True, percent) for percent in (31, 30, 31, 30, 34, 35, 31)) == "bssssbb"
    assert modes(PowerState(headroom_c=room) for room in (6, 5, 6, 7, 0, 1, 2, 8, 6)) == "pbbbssbpp"


def test_a_frugal_mode_comes_at_once_and_outlasts_a_flickering_cause():
    assert modes((PowerState(throttled=flag) for flag in (0, 1, 0, 1, 0, 0, 0)), seconds_apart=2) == "psssssp"


def test_pushed_readings_add_up_and_override_sensed_ones():
    pushed, sensed = PushedState(), PowerState(on_battery=False, temperature_c=40)
    pushed.push({"on_battery": True, "battery_percent": 50, "watts": -2.5}, 0)
    pushed.push({"on_battery": None, "ios_thermal_state": 1}, 1)
    assert pushed.over(sensed, 2) == PowerState(True, 50, 2.5, "host", 0, 40, heat=Heat.FAIR)
    assert pushed.over(PowerState(temperature_c=40), 40) == PowerState(True, 50, temperature_c=40, heat=Heat.FAIR)


@pytest.mark.parametrize(
    ("name", "values", "levels"),
    [
        ("android_thermal_status", (0, 1, 2, 3, 6, -1), [0, 1, 2, 3, 3, 0]),
        ("android_thermal_headroom", (0.5, 0.9, math.nan, 1.2, 10**400), [0, 1, 1, 3, 0]),
    ],
)
def test_androids_figures_become_levels_of_heat(name, values, levels):
    pushed = PushedState()
    assert [pushed.push({name: value}, 0) or pushed.over(PowerState(), 0).heat for value in values] == levels


@pytest.mark.parametrize("bad", [{"on_battery": 1}, {"low_power": "no"}, {"watts": "3"}, {"battery_percent": True}])
def test_a_push_of_the_wrong_type_is_refused_whole(bad):
    pushed = PushedState()
    with pytest.raises(InputError, match=next(iter(bad))):
        pushed.push({"temperature_c": 50, **bad}, 0)
    assert pushed.over(PowerState(), 0) == PowerState()
