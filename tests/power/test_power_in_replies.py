"""Real replies from tiny models, beside made-up sysfs trees that change."""

import json
import os
import threading
import time

import pytest
from sysfs_trees import eventually

from edgespec.engine.request import RequestOptions
from edgespec.errors import Cancelled
from edgespec.power import affinity
from edgespec.power.chart import draw_trace
from edgespec.power.energy.model import CORE_WATTS
from edgespec.power.policy import auto
from edgespec.power.sensors import monitor
from edgespec.power.trace import TracedRound, trace_text

from support.commands import call

NOTE = "Block 7 has leafhoppers."
two_cpus = pytest.mark.skipif(not affinity.CAN_PIN or len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


@pytest.fixture(autouse=True)
def quick_sweeps(monkeypatch):
    monkeypatch.setattr(monitor, "SWEEP_SECONDS", 0.01)
    monkeypatch.setattr(monitor, "_MOST_CPU_SHARE", 1.0)


def sensed(engine, **expected):
    def has_arrived():
        state = engine.core.lock.state(time.monotonic())
        return all(getattr(state, name) == value for name, value in expected.items())

    eventually(has_arrived)
    return engine


def run_rounds(reply, count):
    for _ in range(count):
        reply.sequence.step()


def record_passes(backend, fact):
    seen, verify = [], backend.verify
    backend.verify = lambda *draft: (seen.append(fact()), verify(*draft))[1]
    return seen


@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.9, "seed": 3}], ids=["greedy", "seeded"])
def test_changing_the_tree_in_mid_reply_changes_the_mode_and_no_token(tree, load, fair_drafter, monkeypatch, sampling):
    monkeypatch.setattr(auto, "_HOLD_SECONDS", 1e-9)
    expected = load(draft="none").generate(NOTE, max_tokens=300, **sampling).tokens
    engine = load(draft=fair_drafter, threads=2)
    reply = engine.generate(NOTE, max_tokens=300, **sampling)
    for status, percent in (("Full", 100), ("Discharging", 80), ("Discharging", 10), ("Charging", 11)):
        tree.battery(status=status, capacity=percent)
        sensed(engine, battery_percent=percent, on_battery=status == "Discharging")
        run_rounds(reply, 3)
    assert reply.tokens == expected
    assert [one.mode[0] for one in reply.trace[:11]] == list("ppbbbsssppp")
    assert (reply.stats.mode_counts["saver"], reply.stats.power_reason) == (3, "on mains")


@pytest.mark.real_models
def test_a_real_reply_is_the_same_on_mains_and_as_the_battery_runs_low(tree, load, real_model):
    engine = load(real_model("smollm2-360m"), draft=real_model("smollm2-135m"), threads=2, memory=False)
    expected = engine.generate("Describe a vineyard.", max_tokens=40).tokens
    reply = engine.generate("Describe a vineyard.", max_tokens=40)
    run_rounds(reply, 3)
    tree.battery(capacity=8)
    sensed(engine, battery_percent=8)
    assert reply.tokens == expected
    assert list(reply.stats.mode_counts) == ["performance", "saver"]


def test_a_host_app_changes_the_mode_unless_one_was_asked_for(load):
    for power, mode in (("auto", "saver"), ("performance", "performance")):
        engine = load(power=power)
        engine.push_power_state(on_battery=True, low_power=True)
        assert engine.generate(NOTE, max_tokens=3).stats.power_mode == mode


def test_energy_is_measured_with_a_meter_and_estimated_without(tree, load):
    stats = load().generate(NOTE, max_tokens=30).stats
    assert stats.energy == "estimated"
    awake = (stats.prompt_seconds + stats.decode_seconds) / 4
    assert CORE_WATTS * awake < stats.joules <= CORE_WATTS * (awake + stats.cpu_seconds) * 1.001
    tree.meter(77)
    stats = sensed(load(), watts=77).generate(NOTE, max_tokens=30).stats
    assert stats.energy == "measured"
    assert stats.joules_per_token == pytest.approx(77 * (stats.prompt_seconds + stats.decode_seconds) / 30)


def test_saver_tries_fewer_threads_and_leaves_the_back_end_as_it_was(load, monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: 2 * time.perf_counter())  # both cores are ours
    engine = load(power="saver", threads=2, draft="none")
    backend = engine.core.verifier
    threads = record_passes(backend, lambda: backend.threads)
    engine.scorer().check([1, 2, 3], [4])
    assert threads == [2]  # a wide pass gains as much from a second thread as that thread costs
    assert "1" in engine.generate(NOTE, max_tokens=40).stats.thread_counts
    assert (1 in threads, backend.threads) == (True, 2)


def test_a_back_end_with_fixed_threads_is_offered_no_others(load, monkeypatch):
    monkeypatch.setattr("edgespec.backends.llama.backend.LlamaBackend.set_threads", lambda self, count: None)
    assert list(load(power="saver", threads=2).generate(NOTE, max_tokens=60).stats.thread_counts) == ["2"]


@two_cpus
def test_saver_works_on_efficient_cores_and_gives_the_callers_thread_back(tree, load):
    everywhere = os.sched_getaffinity(0)
    for cpu in everywhere:
        tree.write(f"devices/system/cpu/cpu{cpu}", cpu_capacity=600 if cpu == min(everywhere) else 1024)
    expected, engine = load().generate(NOTE, max_tokens=60).tokens, load(power="saver", draft="none")
    cpus = record_passes(engine.core.verifier, lambda: os.sched_getaffinity(0))
    engine.scorer().check([1, 2, 3], [4])
    assert engine.generate(NOTE, max_tokens=60).tokens == expected
    assert cpus[0] == {min(everywhere)} and {min(everywhere)} in cpus[1:]
    assert os.sched_getaffinity(0) == everywhere


@pytest.mark.parametrize(
    ("options", "rests"),
    [
        ({"power": "auto"}, True),
        ({"power": "performance"}, False),
        ({"power": "performance", "max_temperature": 70}, True),
        ({"power": "performance", "max_watts": 0.5}, True),
        ({"power": "performance", "max_watts": 11, "max_temperature": 100}, False),
    ],
    ids=str,
)
def test_heat_and_caps_bring_rests_and_never_a_stop(tree, load, options, rests):
    tree.zone(0, "cpu", 84.9, passive=85)
    tree.meter(10)
    engine = sensed(load(draft="none", **options), temperature_c=84.9, watts=10)
    record_passes(engine.core.verifier, lambda: time.sleep(0.005))
    stats = engine.generate(NOTE, max_tokens=12).stats
    assert (stats.completion_tokens, stats.rested_seconds > 0) == (12, rests)
    assert stats.rested_seconds < stats.prompt_seconds + stats.decode_seconds


def test_a_long_prompt_is_paced_between_its_batches(load, monkeypatch):
    monkeypatch.setattr("edgespec.engine.lock._STRETCH_SECONDS", 0)
    engine = load(draft="none")
    engine.push_power_state(ios_thermal_state=3)
    backend, feed = engine.core.verifier, engine.core.verifier.feed
    backend.batch_size, backend.feed = 32, lambda tokens: (time.sleep(0.02), feed(tokens))[1]
    reply = engine.generate(NOTE * 3, max_tokens=1)
    reply.sequence.step()
    assert reply.sequence.stats.rested_seconds > 0


@pytest.mark.parametrize("ending", ["cancel", "close", "cancel the reader", "close under the reader"])
def test_a_rest_holds_no_lock_and_ends_when_it_is_cancelled(load, ending):
    engine, cancellation, outcomes = load(), threading.Event(), []
    reply = engine.generate(NOTE, max_tokens=50)
    run_rounds(reply, 2)
    engine.core.governor.pacer.rest_until = time.monotonic() + 600

    def work():
        try:
            outcomes.append(engine.scorer(cancellation).encode("x") if "reader" in ending else reply.finish_reason)
        except Exception as error:
            outcomes.append(type(error))

    (worker := threading.Thread(target=work, daemon=True)).start()
    worker.join(0.1)
    engine.generate(NOTE)  # it takes the lock
    assert not outcomes
    (engine.close if "close" in ending else cancellation.set if "reader" in ending else reply.cancel)()
    worker.join(20)
    assert outcomes in (["cancelled"], [Cancelled], [Cancelled.__base__])


def test_a_job_may_write_a_reply_while_it_holds_its_turn_and_its_rests_arent_taken_for_work(load):
    engine = load(draft="none")
    scorer = engine.scorer()
    expected = scorer.write([1, 2, 3], [], RequestOptions(max_tokens=10)).tokens
    engine.push_power_state(ios_thermal_state=3)
    record_passes(scorer.backend, lambda: time.sleep(0.01))
    with scorer.turn():
        job = engine.core.lock._usage
        assert scorer.write([1, 2, 3], [], RequestOptions(max_tokens=10)).tokens == expected
    assert job.rested > job.seconds


def test_an_idle_engine_has_no_thread_and_reads_no_sensor(tree, load):
    tree.battery(capacity=50)
    engine = load(threads=2)
    assert len(engine.generate(NOTE, max_tokens=20).tokens) == 20
    eventually(lambda: not any(thread.name == "edgespec sensors" for thread in threading.enumerate()))
    sweeps, cpu_seconds = engine.core.lock.monitor.sweeps, time.process_time()
    time.sleep(0.3)
    assert engine.core.lock.monitor.sweeps == sweeps
    assert time.process_time() - cpu_seconds < 0.1


def test_a_cap_that_has_nothing_to_read_is_said_once(load, caplog):
    engine = load(max_temperature=60, max_watts=1000)
    eventually(lambda: engine.core.lock.state(time.monotonic()) and engine.core.lock.monitor.sweeps > 1)
    assert len(engine.generate(NOTE, max_tokens=9).tokens) == 9
    assert [message.split()[1] for message in caplog.messages] == ["temperature", "power"]


def test_run_writes_a_trace_that_adds_up_and_a_plot(tree, tiny, fair_drafter, tmp_path):
    tree.zone(0, "cpu", 55.5)
    trace, picture = tmp_path / "rounds.jsonl", tmp_path / "rounds.PNG"
    options = "--draft", fair_drafter, "--k", 3, "--threads", 1, "--max-tokens", 60, "--json"
    stats = json.loads(call("run", "-m", tiny(), *options, "--trace", trace, "--trace", picture, NOTE).out)["stats"]
    header, *lines = map(json.loads, trace.read_text().splitlines())
    assert header == {"format": "edgespec-trace", "version": 1}
    rounds = [TracedRound(**line) for line in lines]
    totals = len(rounds), sum(one.k for one in rounds), sum(one.accepted for one in rounds)
    assert totals == (stats["rounds"], stats["drafted"], stats["accepted"])
    assert 0 < sum(one.joules for one in rounds) < stats["joules"]
    assert {one.source for one in rounds} & {"drafter", "both"}
    assert {one.temperature_c for one in rounds} <= {55.5, None}
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [0, 1])
def test_the_shortest_replies_are_plotted_too(tmp_path, count):
    one = TracedRound(0, "none", 0, 0.1, 0.0, 0.0, 0.5, "estimated", None, "saver", 1, "any")
    draw_trace([one] * count, tmp_path / "rounds.svg")
    assert "tokens a second" in (tmp_path / "rounds.svg").read_text()


@pytest.mark.parametrize("path", ["missing/trace.jsonl", ".", "x" * 300])
def test_a_trace_that_cant_be_written_is_refused_before_any_model_is_sought(tmp_path, path):
    result = call("run", "-m", "no-such-model", "--trace", tmp_path / path, NOTE)
    assert result.is_refusal()
    assert "can't write the trace" in result.err


def test_a_failed_run_leaves_an_old_trace_alone(tiny, tmp_path):
    (trace := tmp_path / "trace.jsonl").write_text(earlier := trace_text([]))
    assert call("run", "-m", tiny(), "--context", 16, "--trace", trace, NOTE * 9).is_refusal()
    assert trace.read_text() == earlier


@pytest.mark.parametrize("name", ["notes.jsonl", "photo.png", "report.pdf", "map.svg"])
def test_a_trace_replaces_only_a_trace(tiny, tmp_path, name):
    (path := tmp_path / name).write_text("mine")
    run = "run", "-m", tiny(), "--max-tokens", 2, "--trace", path, NOTE
    assert ("is no trace" in call(*run).err, path.read_text()) == (True, "mine")
    path.unlink()
    assert [call(*run).status for _ in range(2)] == [0, 0]


def test_doctor_reports_power_and_why_a_sensor_is_unusable(tree):
    assert json.loads(call("doctor", "--json").out)["power"].items() >= {"watts": None, "mode": "performance"}.items()
    tree.battery(capacity=12, power_now=6_500_000)
    tree.zone(0, "cpu-thermal", 61.5, passive=85)
    tree.zone(1, "gpu-thermal", -256)
    power = json.loads(call("doctor", "--json").out)["power"]
    names = "on_battery", "battery_percent", "watts", "temperature_c", "mode"
    assert [power[name] for name in names] == [True, 12, 6.5, 61.5, "saver"]
    assert "thermal_zone1: unusable, as -256 °C is not plausible" in call("doctor").out


def test_doctor_says_which_pairs_fit_and_what_acceptance_pays(tree, tiny):
    tree.write("fs/cgroup", **{"memory.max": 1_000_000_000})
    diagnosis = json.loads(call("doctor", "-m", tiny(), "--draft", tiny(), "--threads", 1, "--json").out)
    fits = {pair["verifier"]: pair["fits"] for pair in diagnosis["pairs"]}
    assert (fits["smollm2-1.7b"], fits["smollm2-360m"]) == (False, True)
    drafting = diagnosis["drafting"]
    assert drafting["step_seconds"] > 0
    assert drafting["break_even"] <= min(drafting["break_even_by_k"].values()) + 0.002
    assert call("doctor", "--threads", 0).is_refusal()
