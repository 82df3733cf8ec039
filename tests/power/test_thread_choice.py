"""The thread configs that a device offers, and the choice among them in plain decoding."""

import json

import pytest

from edgespec.decoding.loop import Round
from edgespec.power.policy.governor import Governor
from edgespec.power.settings import PowerSettings
from edgespec.power.state import PowerState
from edgespec.power.threads import ThreadConfig, find_cores
from edgespec.power.usage import Usage


def decode(mode, seconds_of, learned=None, rounds=40):
    """`seconds_of` takes the threads and the round's number. Return each round's threads, and what was learned."""
    governor = Governor(PowerSettings(mode), [ThreadConfig(2, 2), ThreadConfig(1, 1)], None, learned or {})
    now, state, used = 0.0, PowerState(), []
    for number in range(rounds):
        config = governor.plan(now, state, "round")
        used.append(config.threads)
        now += (seconds := seconds_of(config.threads, number))
        usage = Usage("round", config, state, Round([0], 0, False, verify_seconds=seconds))
        governor.observe(now, usage, seconds, seconds * config.threads, 0)
    return used, json.loads(json.dumps(governor.learned()))


@pytest.mark.parametrize("pass_seconds", [0.002, 0.5])
@pytest.mark.parametrize(("slowdown", "best"), [(1.4, 1), (2.0, 2)])
def test_saver_keeps_one_thread_only_if_it_saves_and_the_next_process_starts_there(pass_seconds, slowdown, best):
    def seconds_of(threads, _):
        return pass_seconds * (slowdown if threads == 1 else 1)

    used, learned = decode("saver", seconds_of)
    assert (used[0], 1 in used, used[-1]) == (2, True, best)
    assert set(decode("saver", seconds_of, learned)[0]) == {best}
    assert set(decode("performance", seconds_of, learned)[0]) == {2}


def test_fewer_threads_that_were_faster_in_another_process_have_to_show_it_again():
    _, learned = decode("saver", lambda threads, _: 0.05 if threads == 1 else 0.25)  # other programs held a core
    assert decode("performance", lambda threads, _: 0.1 / threads, learned)[0][0] == 2


def test_a_new_mode_ends_a_trial_at_once():
    governor = Governor(PowerSettings(), [ThreadConfig(2, 2), ThreadConfig(1, 1)], None, {})
    low = PowerState(low_power=True)
    for _ in range(12):
        usage = Usage("round", governor.plan(0, low, "round"), low, Round([0], 0, False, verify_seconds=0.1))
        governor.observe(0, usage, 0.1, 0.2, 0)
    assert governor.plan(0, low, "round").threads == 1
    assert governor.plan(60, PowerState(), "round").threads == 2


def test_all_threads_are_tried_again_after_a_bad_spell_and_retries_cost_little():
    used, _ = decode(
        "saver", lambda threads, number: 0.3 if threads == 2 and number < 30 else 0.1 / threads, rounds=9000
    )
    assert used[30] == 1
    assert used[4500:].count(2) > 0.8 * 4500


def test_a_slowdown_of_the_whole_machine_is_not_blamed_on_the_threads():
    used, _ = decode(
        "saver", lambda threads, number: (0.07 if threads == 1 else 0.05) * (1 + 2 * (number > 30)), None, 60
    )
    assert set(used[30:]) == {1}


@pytest.mark.parametrize(
    ("capacities", "threads", "names"),
    [
        ([1024] * 8, 8, "8, 6, 4, 2, 1"),
        ([1024] * 8, 1, "1"),
        ([1024, 1024, 960, 960], 4, "4, 3, 2, 1"),
        ([414] * 4 + [1024] * 4, 8, "8, 4 fast, 3 fast, 2 fast, 1 fast, 4 efficient"),
        ([280] * 4 + [750] * 3 + [1024], 2, "2, 2 fast, 1 fast, 2 efficient"),
        (["junk", 1024], 2, "2, 1"),
    ],
)
def test_configs_follow_the_kinds_of_core(tree, capacities, threads, names):
    for cpu, capacity in enumerate(capacities):
        tree.write(f"devices/system/cpu/cpu{cpu}", cpu_capacity=capacity)
    configs = find_cores(tree.root, set(range(len(capacities)))).configs(threads)
    assert ", ".join(config.name for config in configs) == names


def test_an_intel_hybrid_has_twin_threads_on_its_fast_cores(tree):
    tree.write("devices/cpu_atom", cpus="4-7")
    for cpu in range(4):
        tree.write(f"devices/system/cpu/cpu{cpu}/topology", thread_siblings_list="0-1" if cpu < 2 else "2,3")
    found = {config.name: set(config.cpus) for config in find_cores(tree.root, set(range(7))).configs(5)}
    assert (found["2 fast"], found["3 efficient"]) == ({0, 1, 2, 3}, {4, 5, 6})
