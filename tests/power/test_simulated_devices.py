"""The real scheduler and governor on simulated devices. With `pytest -s`, these print the manual's figures."""

import dataclasses
import itertools
import json
import statistics

import pytest
from simulator.devices import BOARD, FANLESS, LAPTOP, PHONE, STOCK, WIDE, Cooling
from simulator.recordings import RECORDED, spoiled, workload
from simulator.rivals import best_fixed, best_sustained, compare, replies
from simulator.run import Run

from edgespec.power.chart import draw_trace
from edgespec.power.energy.model import EnergyModel, activity_of
from edgespec.power.policy.pacing import Pacer
from edgespec.power.settings import PowerSettings
from edgespec.power.threads import ThreadConfig


def run_for(seconds, device, **settings):
    return Run(device, workload("general"), seconds, **settings)


@pytest.mark.parametrize("mode", ["performance", "balanced", "saver"])
def test_it_keeps_up_with_hindsight_and_beats_the_usual_rules(mode):
    grid = itertools.product(("field", "general", "drifting"), (LAPTOP, BOARD, PHONE, STOCK, WIDE))
    costs = [compare(device, text, mode, Run(device, replies(text), mode=mode)) for text, device in grid]
    means = {name: statistics.mean(cost[name] for cost in costs) for name in costs[0]}
    worst = max(cost["edgespec"] for cost in costs)
    print(f"\nsimulated, {mode}:", *(f"{name} {cost:.3f}," for name, cost in means.items()), f"our worst {worst:.3f}")
    assert worst < 1.05
    assert means.pop("edgespec") < min(1.0, *means.values())


def test_saver_finds_the_frugal_k_where_it_is_not_the_fastest():
    fastest, most_frugal = (best_fixed(WIDE, "general", mode)[1] for mode in ("performance", "saver"))
    fast, frugal = (Run(WIDE, replies("general"), mode=mode) for mode in ("performance", "saver"))
    assert fastest > most_frugal + 1
    assert abs(frugal.mean_k - most_frugal) <= 1 and fast.mean_k > fastest - 1
    assert frugal.joules < 0.9 * fast.joules


@pytest.mark.parametrize(
    ("device", "most"), [(LAPTOP, 0.9), (PHONE, 0.7), (WIDE, 0.9)], ids=["laptop", "phone", "wide"]
)
def test_saver_uses_less_energy_than_performance(device, most):
    fast, frugal = (Run(device, replies("general"), mode=mode) for mode in ("performance", "saver"))
    figures = (f"{run.joules / run.tokens:.3f} J a token at {run.tokens / run.seconds:.0f}/s" for run in (fast, frugal))
    print(f"\nsimulated, {device.name}: performance {next(figures)}, saver {next(figures)}")
    assert frugal.joules < most * fast.joules


@pytest.mark.parametrize("device", [LAPTOP, BOARD, STOCK], ids=lambda device: device.name)
def test_without_a_meter_saver_uses_fewer_cpu_seconds_than_performance(device):
    device = dataclasses.replace(device, meter=None)
    fast, frugal = (Run(device, replies("field"), mode=mode) for mode in ("performance", "saver"))
    assert frugal.cpu_seconds < fast.cpu_seconds


def test_saver_moves_to_efficient_cores_only_if_the_meter_bears_them_out():
    def efficient_share(device):
        return statistics.mean(one.cores == "efficient" for one in run_for(200, device, mode="saver").rounds)

    assert efficient_share(PHONE) > 0.8
    assert efficient_share(dataclasses.replace(PHONE, efficient_watts_share=0.9)) < 0.2


def test_performance_sheds_threads_that_only_wait_and_otherwise_never_tries_to():
    crowded = dataclasses.replace(LAPTOP, cores_to_fill_memory=0.2, row_seconds=0.0005, barrier_share=0.05)
    assert statistics.median(one.threads for one in run_for(20, crowded, mode="performance").rounds) <= 4
    assert {one.threads for one in run_for(200, dataclasses.replace(BOARD, fast_cores=2)).rounds} == {2}


def test_a_fanless_board_stays_under_its_trip_at_nearly_the_best_speed(tmp_path):
    best = best_sustained(FANLESS, "general", 600)
    runs = {mode: run_for(600, FANLESS, mode=mode) for mode in ("performance", "auto")}
    for mode, run in runs.items():
        heat = f"peak {run.hardware.peak_c:.1f} °C, throttled for {run.hardware.throttled_seconds:.0f} s"
        print(f"\nsimulated, {mode}: {heat}, {run.tokens / run.seconds / best:.0%} of the best sustainable speed")
    assert runs["performance"].hardware.throttled_seconds > 100
    assert runs["auto"].hardware.peak_c < FANLESS.cooling.trip_c
    assert runs["auto"].tokens / runs["auto"].seconds > 0.9 * best
    draw_trace(runs["auto"].rounds, picture := tmp_path / "power.png")
    print(f"its trace is in {picture}")


def test_a_die_that_heats_within_a_second_is_held_under_a_cap_at_little_cost():
    quick = dataclasses.replace(LAPTOP, cooling=Cooling(0.8, die_c_per_watt=0.7, die_seconds=1.0, trip_c=100))
    free, capped = (run_for(100, quick, mode="performance", max_temperature=cap) for cap in (None, 60))
    assert capped.hardware.peak_c < 60 < free.hardware.peak_c - 5
    assert capped.tokens > 0.75 * free.tokens


@pytest.mark.parametrize(
    ("device", "watts"), [(BOARD, 4.5), (LAPTOP, 12), (PHONE, 2)], ids=["board", "laptop", "phone"]
)
def test_a_cap_on_watts_is_held_and_used(device, watts):
    run = run_for(150, device, mode="performance", max_watts=watts)
    assert 0.85 * watts < run.joules / run.seconds < 1.03 * watts
    assert not run.governor.pacer.misses_cap


@pytest.mark.parametrize("cap", [{"max_watts": 1}, {"max_temperature": 25}], ids=str)
def test_an_impossible_cap_slows_decoding_tenfold_at_most_and_is_noticed(cap):
    run = run_for(100, BOARD, **cap)
    assert sum(one.seconds for one in run.rounds) > 0.095 * run.seconds
    assert run.governor.pacer.misses_cap


def test_a_stuck_meter_never_brings_one_long_rest():
    pacer = Pacer(PowerSettings(max_watts=5))
    now = rest = longest = 0.0
    for _ in range(300):
        pacer.observe(now := now + rest + 0.02, rest, 0.02, 6.5 * (rest + 0.02), idle_watts=0)
        longest = max(longest, rest := max(0.0, pacer.rest_until - now))
    assert 0.1 < longest < 0.5


def test_auto_turns_frugal_once_as_a_battery_drains():
    run = run_for(100, dataclasses.replace(PHONE, battery_watt_hours=1), charge=35)
    assert [mode for mode, _ in itertools.groupby(one.mode for one in run.rounds)] == ["balanced", "saver"]
    assert run.hardware.charge_percent < 30


def test_the_fitted_model_prices_widths_and_is_kept_and_the_rounds_add_up_to_the_meter():
    run, (config,) = Run(WIDE, workload("drifting"), 100, mode="balanced"), WIDE.configs()
    assert sum(one.joules for one in run.rounds) == pytest.approx(run.joules, rel=0.02)
    kept = EnergyModel(0.2, json.loads(json.dumps(run.governor.energy.learned())))
    for width in (1, 4, 8):
        seconds, joules = WIDE.cost(config, width)
        fitted = kept.joules(activity_of(config, 0, seconds, 4 * seconds, width))
        assert fitted == pytest.approx(joules + WIDE.idle_watts * seconds, rel=0.15)


def test_one_wild_reading_hardly_moves_the_model_and_another_meter_starts_it_afresh():
    model, activity = EnergyModel(0.05), activity_of(ThreadConfig(2, 2), 0, 2, 4, 1)
    for joules in (*[20] * 30, 1800):
        model.observe("battery", activity, joules)
    assert model.joules(activity) == pytest.approx(20, rel=0.05)
    model.observe("rapl package", activity, 6)
    assert model.joules(activity) == pytest.approx(6, rel=0.05)


def test_a_useless_drafter_is_still_asked_at_a_bounded_cost():
    run = Run(BOARD, map(spoiled, RECORDED * 2), mode="saver")
    late = run.rounds[-2000:]
    assert run.scheduler.drafter_is_idle
    assert 0 < sum(one.draft_seconds for one in late) < 0.025 * sum(one.seconds for one in late)
