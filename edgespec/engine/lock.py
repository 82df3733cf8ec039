"""The lock on an engine's models: the one place where the governor meets the clock and the threads."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from edgespec.backends.base import LoadedBackend
from edgespec.decoding.loop import Round
from edgespec.drafters.base import DraftModel
from edgespec.power import affinity
from edgespec.power.crews import Crew, crews, find_cores
from edgespec.power.governor import Governor, Job, Work
from edgespec.power.monitor import Monitor
from edgespec.power.pushed import PushedState
from edgespec.power.sensors import SensorFinder
from edgespec.power.settings import PowerSettings
from edgespec.power.state import PowerState
from edgespec.power.trace import TracedRound
from edgespec.system.machine import sysfs, usable_cpus

log = logging.getLogger("edgespec")

# How soon a rest notices that it has been cancelled.
_REST_SLICE = 0.05
# A long prompt is accounted for, and paced, in stretches of at least this.
_STRETCH_SECONDS = 0.25
_NOWHERE, _UNKNOWN = Crew(1), PowerState()


def crews_for(verifier: LoadedBackend) -> list[Crew]:
    """Just the one, if the back end's threads are fixed."""
    opened = verifier.threads
    verifier.set_threads(1)
    is_fixed = verifier.threads != 1
    verifier.set_threads(opened)
    if is_fixed:
        return [Crew(opened)]
    found = crews(find_cores(sysfs(), usable_cpus()), opened)
    return [crew for crew in found if affinity.CAN_PIN or not crew.cpus]


@dataclass(slots=True)
class Usage:
    """What one turn took. A caller that ran a round sets `round` before the turn ends."""

    job: Job
    interrupted: Callable[[], bool]
    crew: Crew = _NOWHERE
    state: PowerState = _UNKNOWN
    round: Round | None = None
    seconds: float = 0.0  # of work
    rested: float = 0.0
    cpu_seconds: float = 0.0
    joules: float = 0.0
    measured_seconds: float = 0.0

    def traced(self, latest: Round, accepted: int, mode: str) -> TracedRound:
        times = self.seconds, latest.draft_seconds, self.rested
        energy = self.joules, "measured" if self.measured_seconds else "estimated"
        place = self.crew.threads, self.crew.cores or "any"
        return TracedRound(
            latest.drafted, latest.source, accepted, *times, *energy, self.state.temperature_c, mode, *place
        )


class EngineLock:
    governor: Governor  # from `govern`, which comes before any work

    def __init__(self, settings: PowerSettings) -> None:
        self.pushed, self.monitor = PushedState(), Monitor(SensorFinder(sysfs()))
        self.condition = threading.Condition()  # re-entrant
        self._settings = settings
        self._usage: Usage | None = None  # of the work in hand
        self._began = self._cpu_began = self._rested = 0.0
        self._affinity: set[int] | None = None
        self._has_cap = settings != PowerSettings(settings.mode)
        self._warned: set[str] = set()

    def govern(self, governor: Governor, verifier: LoadedBackend, drafter: DraftModel | None) -> None:
        self.governor, self._verifier = governor, verifier
        self._models = [(model, model.threads) for model in (verifier, drafter) if model]

    def free_workers(self) -> None:
        """From whichever cores they were kept to."""
        affinity.pin(frozenset(), self._verifier.free_workers)

    def state(self, now: float, *, starting: bool = False) -> PowerState:
        return self.pushed.over(self.monitor.state(now, starting=starting), now)

    def rest(self, interrupted: Callable[[], bool]) -> float:
        """With the lock held, wait out any rest that is due. Return the seconds to put on the next turn's usage."""
        if self._usage:  # a job that holds its turn while it writes a reply
            self._take_break(self._usage)
            return 0.0
        return self._wait(interrupted, self.condition.wait)

    def _take_break(self, usage: Usage) -> None:
        """Within a turn, so the lock is kept: nobody else may touch the models."""
        self._end(usage)
        self._begin(usage, self._wait(usage.interrupted, time.sleep))

    def _wait(self, interrupted: Callable[[], bool], sleep: Callable[[float], object]) -> float:
        pacer, began = self.governor.pacer, time.monotonic()
        now = began
        while now < pacer.rest_until and not interrupted():
            sleep(min(_REST_SLICE, pacer.rest_until - now))
            self.state(now := time.monotonic())  # a meter has to see the rests too
        return now - began

    @contextlib.contextmanager
    def work(self, job: Job, interrupted: Callable[[], bool], rested: float) -> Iterator[Usage]:
        """With the lock held, put the models where the governor wants them, and account for what is done."""
        if outer := self._usage:
            self._end(outer)
        usage = Usage(job, interrupted)
        try:
            self._begin(usage, rested)
            yield usage
        finally:
            self._usage = outer
            self._end(usage)
            if outer:
                self._begin(outer, 0.0)

    def pause(self) -> None:
        """Between a prompt's batches, since a long prompt heats a board as a long reply does."""
        if (usage := self._usage) and time.perf_counter() > self._began + _STRETCH_SECONDS:
            self._take_break(usage)

    def _begin(self, usage: Usage, rested: float) -> None:
        self._usage, self._rested, self._began, self._cpu_began = (
            usage,
            rested,
            time.perf_counter(),
            time.process_time(),
        )
        now = time.monotonic()
        crew = usage.crew = self.governor.plan(now, self.state(now, starting=True), usage.job)
        for model, opened in self._models:
            model.set_threads(min(crew.threads, opened))
        self._affinity = affinity.pin(crew.cpus, self._verifier.free_workers)

    def _end(self, usage: Usage) -> None:
        affinity.unpin(self._affinity)
        for model, opened in self._models:  # a benchmark shares them between engines
            model.set_threads(opened)
        seconds, cpu_seconds = time.perf_counter() - self._began, time.process_time() - self._cpu_began
        now = time.monotonic()
        usage.state = self.state(now)
        joules, measured = self.governor.observe(
            now, usage.state, Work(seconds, cpu_seconds, self._rested, usage.round)
        )
        usage.seconds += seconds
        usage.rested += self._rested
        usage.cpu_seconds += cpu_seconds
        usage.joules += joules
        usage.measured_seconds += measured * (seconds + self._rested)
        if self._has_cap:
            self._warn_of_caps(usage.state)

    def _warn_of_caps(self, state: PowerState) -> None:
        settings, sweeps = self._settings, self.monitor.sweeps  # a counter gives watts at its second reading
        problems = {
            "no temperature can be read here, so --max-temperature has no effect; `edgespec doctor` says why": (
                sweeps > 0 and settings.max_temperature is not None and state.temperature_c is None
            ),
            "no power meter can be read here, so --max-watts holds an estimate from CPU time": (
                sweeps > 1 and settings.max_watts is not None and state.watts is None
            ),
            "the cap on watts or temperature is still exceeded at a tenth of full speed": (
                self.governor.pacer.misses_cap
            ),
        }
        for problem, holds in problems.items():
            if holds and problem not in self._warned:
                self._warned.add(problem)
                log.warning("%s", problem)
