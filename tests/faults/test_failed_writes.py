"""Each job meets each fault at each of its writes. Afterwards, the disk is as if nothing had happened."""

import signal

import pytest
from jobs import NAMES, caches_in, kept_in, naming
from launcher import Fault

CAUSES = {
    Fault.FULL_DISK: ("space", "full", "disk I/O", "unable to open"),
    Fault.READ_ONLY: ("read-only", "readonly", "disk I/O", "unable to open"),
}


def check_ending(job, fault, ending, unbroken):
    if ending.status == 0:
        assert ending.out == unbroken.out
    elif fault in CAUSES:
        last = ending.err.splitlines()[-1]
        assert not job.needs_no_writes
        assert ending.status in (1, 2) and last.startswith("edgespec: ")
        assert any(cause.lower() in last.lower() for cause in CAUSES[fault])
    else:
        assert ending.status == (130 if fault == Fault.INTERRUPT else -signal.SIGKILL)


@pytest.mark.parametrize("name", NAMES)
def test_the_next_run_works_and_nothing_is_lost(trial_of, some_of, name):
    trial = trial_of(name)
    unbroken = trial.succeed()
    kept, caches = kept_in(trial.folder), caches_in(trial.folder)
    assert unbroken.steps > 5
    for fault in (Fault.KILL, Fault.POWER_CUT, Fault.FULL_DISK, Fault.READ_ONLY, Fault.INTERRUPT):
        for step in some_of(fault.name.lower().replace("_", " "), range(unbroken.steps), few=1):
            trial.restore()
            with naming(fault, step, ending := trial.run(fault, step)):
                check_ending(trial.job, fault, ending, unbroken)
                assert ending.status or fault in CAUSES
                if not ending.status and not trial.job.needs_no_writes:  # it said that it was done
                    assert kept.items() <= kept_in(trial.folder).items()
                again = trial.succeed()
                assert again.out == unbroken.out or name.endswith("teaching")
                assert kept_in(trial.folder) == kept
                assert caches_in(trial.folder) == caches


@pytest.mark.parametrize("name", NAMES)
def test_what_was_reported_done_outlasts_a_power_cut(trial_of, some_of, name):
    trial = trial_of(name)
    steps = trial.succeed().steps
    kept = kept_in(trial.folder)
    for step in some_of("power cut", [2 * steps], few=1):
        trial.restore()
        assert trial.run(Fault.POWER_CUT, step).status == 0
        assert kept_in(trial.folder) == kept


@pytest.mark.parametrize("name", NAMES)
def test_a_second_process_may_start_at_any_moment(trial_of, some_of, name):
    trial = trial_of(name)
    rival = trial.job.rival or trial.job.command
    unbroken = [trial.succeed(), trial.succeed(rival)]
    kept = kept_in(trial.folder)
    for step in some_of("second process", range(unbroken[0].steps), few=1):
        trial.restore()
        with naming(step, endings := trial.run(Fault.PAUSE, step, rival=rival)):
            assert any(ending.status == 0 for ending in endings)
            for ending, alone in zip(endings, unbroken, strict=True):
                assert (ending.status, ending.out) == (0, alone.out) or "another batch is writing" in ending.err
            assert kept_in(trial.folder) == kept
