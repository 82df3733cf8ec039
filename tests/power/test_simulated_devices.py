"""The real scheduler and governor on simulated devices. `tools/simulate.py` runs the whole grid, for longer."""

import dataclasses
import functools
import itertools
import json
import statistics

import compare_modes
import plot_trace
import power_overhead
import pytest
import record_acceptance
import simulate
from click.testing import CliRunner
from simulator.devices import BOARD, FANLESS, LAPTOP, PHONE, STOCK, WIDE, Cooling
from simulator.hardware import Hardware
from simulator.recordings import RIGHT, read_recordings, spoiled, workload
from simulator.session import Session
from simulator.studies import Study

from edgespec.decoding.loop import Round
from edgespec.power.crews import Crew
from edgespec.power.energy import EnergyModel, usage_of
from edgespec.power.governor import Governor, Work
from edgespec.power.pacing import Pacer
from edgespec.power.settings import PowerSettings
from edgespec.power.state import PowerState
from edgespec.power.trace import trace_text

RECORDED = read_recordings()


@functools.cache
def study(name):
    return Study(name, 16)


def run_for(seconds, device, text="general", charge=None, **settings):
    session = Session(Hardware(device, charge_percent=charge), PowerSettings(**settings), trees=False)
    return session, session.run(workload(text, RECORDED), seconds)


def mean_k(outcome):
    return statistics.mean(one.k for one in outcome.rounds)


@pytest.mark.parametrize("mode", ["performance", "balanced", "saver"])
@pytest.mark.parametrize("text", ["general", "drifting"])
def test_it_keeps_up_with_hindsight_and_beats_the_usual_rules(text, mode):
    devices = LAPTOP, BOARD, PHONE, STOCK
    costs = [study(text).compare(device, mode, study(text).run(device, mode)) for device in devices]
    assert max(cost["edgespec"] for cost in costs) < 1.05
    means = {name: statistics.mean(cost[name] for cost in costs) for name in costs[0]}
    assert means.pop("edgespec") < min(means.values())


def test_saver_finds_the_frugal_k_where_it_is_not_the_fastest():
    general = study("general")
    fastest, most_frugal = (general.best_fixed(WIDE, mode).k for mode in ("performance", "saver"))
    fast, frugal = (general.run(WIDE, mode) for mode in ("performance", "saver"))
    assert fastest > most_frugal + 1
    assert abs(mean_k(frugal) - most_frugal) <= 1 and mean_k(fast) > fastest - 1
    assert frugal.joules < 0.9 * fast.joules


def test_saver_moves_to_efficient_cores_only_if_the_meter_bears_them_out():
    def efficient_share(device):
        return statistics.mean(one.cores == "efficient" for one in run_for(200, device, mode="saver")[1].rounds)

    assert efficient_share(PHONE) > 0.8
    assert efficient_share(dataclasses.replace(PHONE, efficient_watts_share=0.9)) < 0.2


def test_performance_sheds_threads_that_only_wait_and_otherwise_never_tries_to():
    crowded = dataclasses.replace(LAPTOP, cores_to_fill_memory=0.2, row_seconds=0.0005)
    assert run_for(20, crowded, mode="performance")[1].rounds[-1].threads < 8
    assert {one.threads for one in run_for(200, dataclasses.replace(BOARD, fast_cores=2))[1].rounds} == {2}


def test_a_crew_that_was_faster_in_another_process_has_to_show_it_again():
    session, _ = run_for(100, dataclasses.replace(BOARD, fast_cores=2), mode="saver")
    learned = json.loads(json.dumps(session.governor.learned()))
    learned["chooser"]["options"]["1"]["verifier"] = [0.2] * 32  # as if other programs had held the cores
    governor = Governor(PowerSettings("performance"), [Crew(2), Crew(1)], session.scheduler, None, learned)
    assert governor.plan(0, session.hardware.state, "round").threads == 2
    assert governor.energy.rates == pytest.approx(session.governor.energy.rates, rel=0.5, abs=0.2)


@pytest.mark.parametrize("pass_seconds", [0.002, 0.5])
def test_plain_decoding_learns_a_crews_true_ratio_however_fast_the_device(pass_seconds):
    def decode(mode, learned):
        governor, now, used = Governor(PowerSettings(mode), [Crew(2), Crew(1)], None, None, learned), 0.0, []
        for _ in range(40):
            used.append(threads := governor.plan(now, PowerState(), "round").threads)
            now += (seconds := pass_seconds * {2: 1, 1: 1.4}[threads])
            latest = Round([0], 0, False, verify_seconds=seconds)
            governor.observe(now, PowerState(), Work(seconds, seconds * threads, 0, latest))
        return used, governor.learned()

    assert set(decode("performance", None)[0]) == {2}
    learned = None
    for first_threads in (2, 1):  # the second process starts from what the first found
        used, learned = decode("saver", learned)
        assert (used[0], used.count(1) > 12) == (first_threads, True)
        assert learned["chooser"]["options"]["1"]["verifier"][0] == pytest.approx(1.4, rel=0.1)


def test_a_fanless_board_stays_under_its_trip_at_nearly_the_best_speed():
    assert run_for(600, FANLESS, mode="performance")[0].hardware.throttled_seconds > 100
    session, outcome = run_for(600, FANLESS)
    assert session.hardware.peak_c < FANLESS.cooling.trip_c
    assert outcome.tokens / outcome.seconds > 0.9 * study("general").best_sustained(FANLESS, 600)


def test_a_die_that_heats_within_a_second_is_held_under_a_cap_at_little_cost():
    quick = dataclasses.replace(LAPTOP, cooling=Cooling(0.8, die_c_per_watt=0.7, die_seconds=1.0, trip_c=100))
    (free, fast), (capped, slow) = (run_for(100, quick, mode="performance", max_temperature=cap) for cap in (None, 60))
    assert capped.hardware.peak_c < 60 < free.hardware.peak_c - 5
    assert slow.tokens > 0.75 * fast.tokens


@pytest.mark.parametrize(
    ("device", "watts"), [(BOARD, 4.5), (LAPTOP, 12), (PHONE, 2)], ids=["board", "laptop", "phone"]
)
def test_a_cap_on_watts_is_held_and_used(device, watts):
    session, outcome = run_for(150, device, mode="performance", max_watts=watts)
    assert 0.85 * watts < outcome.joules / outcome.seconds < 1.03 * watts
    assert not session.governor.pacer.misses_cap


@pytest.mark.parametrize("cap", [{"max_watts": 1}, {"max_temperature": 25}], ids=str)
def test_an_impossible_cap_slows_decoding_tenfold_at_most_and_is_noticed(cap):
    session, outcome = run_for(100, BOARD, **cap)
    assert sum(one.seconds for one in outcome.rounds) > 0.095 * outcome.seconds
    assert session.governor.pacer.misses_cap


def test_a_stuck_meter_never_brings_one_long_rest():
    pacer = Pacer(PowerSettings(max_watts=5))
    now = rest = longest = 0.0
    for _ in range(300):
        pacer.observe(now := now + rest + 0.02, rest, 0.02, 6.5 * (rest + 0.02), idle_watts=0)
        longest = max(longest, rest := max(0.0, pacer.rest_until - now))
    assert 0.1 < longest < 0.5


def test_auto_turns_frugal_once_as_a_battery_drains():
    session, outcome = run_for(100, dataclasses.replace(PHONE, battery_watt_hours=1), charge=35)
    assert [mode for mode, _ in itertools.groupby(one.mode for one in outcome.rounds)] == ["balanced", "saver"]
    assert session.hardware.charge_percent < 30


def test_the_fitted_model_prices_widths_and_the_rounds_add_up_to_the_meter():
    session, outcome = run_for(100, WIDE, "drifting", mode="balanced")
    assert sum(one.joules for one in outcome.rounds) == pytest.approx(outcome.joules, rel=0.02)
    for width in (1, 4, 8):
        seconds, joules = WIDE.cost(Crew(4), width)
        fitted = session.governor.energy.joules(usage_of(Crew(4), 0, seconds, 4 * seconds, 0, width))
        assert fitted == pytest.approx(joules + WIDE.idle_watts * seconds, rel=0.15)


def test_one_wild_reading_hardly_moves_the_model_and_another_meter_starts_it_afresh():
    model, usage = EnergyModel(0.05), usage_of(Crew(2), 0, 2, 4, 0, 1)
    for joules in (*[20] * 30, 1800):
        model.observe("battery", usage, joules)
    assert model.joules(usage) == pytest.approx(20, rel=0.05)
    model.observe("rapl package", usage, 6)
    assert model.joules(usage) == pytest.approx(6, rel=0.05)


def test_a_parked_drafter_is_probed_at_a_bounded_cost():
    session = Session(Hardware(BOARD), PowerSettings("saver"))
    late = session.run(map(spoiled, RECORDED * 2)).rounds[-2000:]
    assert session.scheduler.drafter_is_idle
    assert 0 < sum(one.draft_seconds for one in late) < 0.025 * sum(one.seconds for one in late)


def invoke(tool, *arguments):
    return CliRunner().invoke(tool.main, list(map(str, arguments)), catch_exceptions=False)


def test_a_recording_marks_the_verifiers_token_among_the_guesses(load, tiny):
    engine, case = load(draft=tiny()), record_acceptance.Case("a", "all", [{"role": "user", "content": "Hi"}], 12)
    places = record_acceptance.record(engine, "field", case, record_acceptance.PastTexts()).places
    assert [place.guesses[0][0] for place in places] == [RIGHT] * 12


def test_the_measuring_tools_run(tiny, fair_drafter, tmp_path):
    suite = tmp_path / "suite.jsonl"
    suite.write_text(json.dumps({"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 20}))
    modes = invoke(compare_modes, "-m", tiny(), "--draft", fair_drafter, "--suite", suite, "--threads", 1).stdout
    assert modes.count("1 of 1") == 3
    assert len(invoke(power_overhead, "-m", tiny(), "--suite", suite).stdout.splitlines()) == 4


def test_traces_are_plotted_and_bad_ones_are_named(tmp_path):
    trace, picture = tmp_path / "trace.jsonl", tmp_path / "trace.svg"
    assert invoke(simulate, "plot", "phone", picture, "--minutes", 0.5, "--max-watts", 2).exit_code == 0
    assert "without the rests" in picture.read_text()
    good = trace_text(run_for(1, BOARD)[1].rounds)
    for content, status in ((good, 0), (trace_text([]), 0), ("", 2), (good.replace('"k": ', '"k": -1e999, "x": '), 2)):
        trace.write_text(content)
        result = invoke(plot_trace, trace, picture)
        assert (result.exit_code, "not an edgespec trace" in result.stderr) == (status, status == 2)
