"""The tuner on a machine whose cores are ours, and on one where they are not."""

import pytest

from edgespec.decoding.costs import CostCurve
from edgespec.decoding.loop import Round
from edgespec.power.policy.thread_tuner import TRIAL_ROUNDS, ThreadTuner
from edgespec.power.threads import ThreadConfig


@pytest.mark.parametrize(("cores", "wanted"), [(4, 4), (1, 1)], ids=["idle", "one core left"])
def test_threads_that_get_no_core_are_given_up(cores, wanted):
    tuner, used = ThreadTuner([ThreadConfig(4, 4.0), ThreadConfig(1, 1.0)], CostCurve([0.05] * 32), None, {}), []
    for number in range(1, 30 * TRIAL_ROUNDS):
        threads = tuner.current.threads
        running = min(threads, cores)
        seconds = 0.2 / running * (1.15 if threads > cores else 1.0)
        tuner.verifier.observe(1, seconds)
        tuner.observe(Round([0], 0, False, verify_seconds=seconds), seconds, seconds * running)
        used.append(threads)
        if number % TRIAL_ROUNDS == 0:
            tuner.review(lambda config: tuner.seconds(tuner.verifier, config, 1), 0.0, at_once=False)
    assert used[-10 * TRIAL_ROUNDS :].count(wanted) >= 9 * TRIAL_ROUNDS
