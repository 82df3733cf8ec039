"""Sensing, on made-up sysfs trees."""

import errno
import os
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sysfs_trees import eventually, sweep

from edgespec.power.sensors import meters, thermal
from edgespec.power.sensors.monitor import Monitor
from edgespec.power.state import PowerState


def test_nothing_is_known_without_sensors(tree):
    assert tree.state() == PowerState()
    assert sweep(Monitor(tree.root / "missing")) == PowerState()


@pytest.mark.parametrize(
    ("status", "online", "on_battery", "watts"),
    [
        ("Discharging", 0, True, 9.0),
        ("Discharging", None, True, 9.0),
        ("Discharging", 1, True, None),  # a charger too weak for the load
        ("Charging", 2, False, None),
        ("Not charging", None, False, None),
        ("Full", 1, False, None),
        ("Unknown", 0, True, None),
        ("Unknown", 2, False, None),
        ("Unknown", None, None, None),
    ],
)
def test_a_battery_gives_watts_only_while_it_carries_the_whole_load(tree, status, online, on_battery, watts):
    tree.battery(status=status, capacity=55, current_now=-750_000, voltage_now=12_000_000)
    if online is not None:
        tree.mains(online)
    state = tree.state()
    assert (state.on_battery, state.battery_percent, state.watts) == (on_battery, 55, watts)


def test_two_batteries_are_weighted_by_size_and_a_mouse_is_not_one(tree):
    tree.battery(energy_now=6_000_000, energy_full=60_000_000, power_now=7_000_000)
    tree.battery("BAT1", "Unknown", charge_now=1_800_000, charge_full=2_000_000, voltage_now=10_000_000)
    tree.battery("BAT2", present=0, capacity=0)
    tree.battery("hidpp_battery_0", scope="Device", capacity=1)
    state = tree.state()
    assert (state.battery_percent, state.watts) == (30, 7)


@pytest.mark.parametrize("kind", ["energy", "charge"])
def test_a_battery_that_gives_only_its_design_size_has_a_charge(tree, kind):
    tree.battery(**{f"{kind}_now": 1_950_000, f"{kind}_full_design": 7_800_000})
    assert tree.state().battery_percent == 25


def test_a_batterys_watts_are_distrusted_just_after_the_plug_moves(tree):
    monitor = tree.monitor()
    tree.battery(status="Charging", power_now=40_000_000)
    sweep(monitor)
    tree.battery(status="Discharging")
    assert (sweep(monitor).on_battery, sweep(monitor).watts) == (True, None)
    assert tree.state().watts == 40


def test_rapl_wraps_and_its_zones_are_not_added_to_what_holds_them(tree, monkeypatch):
    def read_at(seconds, **joules):
        for zone, (name, count) in joules.items():
            folder = "class/powercap/intel-rapl" + zone.replace("_", ":").replace("mmio", "-mmio")
            tree.write(folder, name=name, energy_uj=count * 10**6, max_energy_range_uj=100 * 10**6)
        monkeypatch.setattr(meters, "time", SimpleNamespace(monotonic=lambda: seconds))
        return sweep(monitor).watts

    monitor = tree.monitor()
    assert read_at(0, _0=("package-0", 95), _a=("package-1", 0), _0_0=("core", 0), mmio_0=("package-0", 0)) is None
    assert read_at(2, _0=("package-0", 15), _a=("package-1", 8), _0_0=("core", 9), mmio_0=("package-0", 20)) == 14
    assert read_at(3, _0=("package-0", 25), _1=("psys", 0)) == 10
    assert read_at(4, _0=("package-0", 35), _1=("psys", 17)) == 17
    assert read_at(500, _0=("package-0", 45), _1=("psys", 27)) is None


@pytest.mark.parametrize(("first_rail", "watts"), [("VDD_IN", 5), ("POM_5V_IN", 5), ("VDD_GPU_SOC", 7)])
def test_an_ina3221_gives_its_input_rail_or_else_the_sum(tree, first_rail, watts):
    rails = {1: (first_rail, 1000), 2: ("VDD_CPU_CV", 400), 3: ("NC", 900), 7: ("sum of shunt voltages", 5000)}
    for channel, (label, milliamps) in rails.items():
        files = {f"in{channel}_label": label, f"in{channel}_input": 5000, f"curr{channel}_input": milliamps}
        tree.write("class/hwmon/hwmon3", name="ina3221", **files)
    tree.write("class/hwmon/hwmon0", name="amdgpu", power1_input=90_000_000)
    assert tree.state().watts == watts


def test_heat_is_the_processors_and_throttling_starts_at_the_passive_trip(tree):
    tree.zone(0, "iwlwifi_1", 90, passive=91)
    tree.zone(1, "acpitz", 88)
    tree.zone(2, "soc-thermal", 70, active=60, passive=85, critical=115)
    tree.zone(3, "bigcore0-thermal", 74, critical=115)
    tree.zone(4, "cpu-dead", -256)
    state = tree.state()
    assert (state.temperature_c, state.headroom_c) == (74, 15)


@pytest.mark.parametrize(("trips", "headroom"), [({}, 35), ({"passive": -274}, 35), ({"critical": 90}, 20)])
def test_a_trip_is_assumed_where_none_is_given(tree, trips, headroom):
    tree.zone(0, "cpu", 60, **trips)
    assert tree.state().headroom_c == headroom


def test_thermalds_notification_threshold_is_no_throttle_point(tree):
    tree.zone(0, "x86_pkg_temp", 60, passive=55)
    assert tree.state().headroom_c == 35


@pytest.mark.parametrize("bus", ["soc/soc:firmware", "soc@107c000000/soc@107c000000:firmware"])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [("0", (False, False)), ("50000", (False, False)), ("50005", (True, True)), ("8", (False, True))],
)
def test_a_raspberry_pi_throttles_from_80_and_its_past_flags_dont_count(tree, bus, flags, expected):
    tree.write(f"devices/platform/{bus}", get_throttled=flags)
    tree.zone(0, "cpu-thermal", 70, critical=110)
    state = tree.state()
    assert ((state.under_voltage, state.throttled), state.headroom_c) == (expected, 10)


def test_the_voltage_alarm_and_the_platform_profile_are_read(tree):
    tree.write("class/hwmon/hwmon1", name="rpi_volt", in0_lcrit_alarm=1)
    tree.write("firmware/acpi", platform_profile="quiet")
    assert tree.state() == PowerState(under_voltage=True, profile="quiet")


@pytest.mark.parametrize(("number", "reason"), [(errno.EACCES, "denied"), (errno.EAGAIN, "can't be read")])
def test_a_file_that_fails_is_named_and_the_rest_are_used(tree, monkeypatch, number, reason):
    def failing(path, *arguments, opened=os.open):
        if "zone0/temp" in str(path):
            raise OSError(number, os.strerror(number))
        return opened(path, *arguments)

    tree.zone(0, "cpu0", 90)
    tree.zone(1, "cpu1", 50)
    monkeypatch.setattr(os, "open", failing)
    state, results = tree.monitor().survey()
    assert state.temperature_c == 50
    assert reason in results["class/thermal/thermal_zone0"]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers() | st.sampled_from(["", "nan", "1e999", "9" * 400, "é", 0, 101]), min_size=7, max_size=7))
def test_whatever_the_files_hold_the_state_is_plausible(tree, values):
    names = ("capacity", "energy_now", "energy_full", "power_now", "voltage_now", "current_now")
    tree.battery(**dict(zip(names, values, strict=False)))
    tree.write("class/thermal/thermal_zone0", temp=values[6], trip_point_0_temp=values[0], trip_point_0_type="passive")
    tree.write("class/hwmon/hwmon0", name="ina219", power1_input=values[1])
    thermal._part_and_trip.cache_clear()  # every example has the same tree
    state = sweep(monitor := tree.monitor())
    assert not any("reading it failed" in str(result) for result in monitor._results.values())
    assert 0 <= (state.battery_percent or 0) <= 100
    assert state.watts is None or 0 < state.watts <= 1000
    assert -40 < (state.temperature_c or 0) <= 130


def test_a_sensor_that_hangs_holds_up_neither_the_caller_nor_the_others(tree):
    tree.battery(capacity=10)
    tree.zone(0, "cpu", 61)
    release, monitor = tree.hang("class/power_supply/BAT0/status"), tree.monitor()
    eventually(lambda: monitor.state(time.monotonic()).temperature_c == 61)
    assert monitor.survey()[1]["class/power_supply/BAT0"] == "it is slow to answer"
    eventually(lambda: sum(thread.name == "edgespec sensors" for thread in threading.enumerate()) == 1)
    release()
    eventually(lambda: monitor.state(time.monotonic()).battery_percent == 10)


def test_old_readings_are_dropped_when_no_new_ones_come(tree):
    tree.zone(0, "cpu", 94)
    monitor = tree.monitor()
    assert sweep(monitor).temperature_c == 94
    release = tree.hang("class/thermal/thermal_zone0/temp")
    assert monitor.state(time.monotonic() + 60).temperature_c is None
    eventually(lambda: release() or monitor.sweeps == 2)


@pytest.mark.parametrize("platform", ["darwin", "win32"])
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (lambda: SimpleNamespace(percent=41, power_plugged=False), (True, 41)),
        (lambda: SimpleNamespace(percent=255, power_plugged=True), (False, None)),
        (lambda: None, (None, None)),
        (lambda: 1 / 0, (None, None)),
    ],
)
def test_macos_and_windows_are_read_through_a_stand_in_for_psutil(monkeypatch, platform, answer, expected):
    monkeypatch.setitem(sys.modules, "psutil", SimpleNamespace(sensors_battery=answer))
    monkeypatch.setattr("edgespec.power.sensors.discovery.sys", SimpleNamespace(platform=platform))
    state = sweep(Monitor(Path("/sys")))
    assert (state.on_battery, state.battery_percent) == expected
