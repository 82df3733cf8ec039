"""The lock on an engine's models: the one place where the governor meets the clock and the threads."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator

from edgespec.backends.base import LoadedBackend
from edgespec.drafters.base import DraftModel
from edgespec.power import affinity
from edgespec.power.policy.governor import Governor
from edgespec.power.sensors.monitor import Monitor
from edgespec.power.sensors.pushed import PushedState
from edgespec.power.settings import PowerSettings
from edgespec.power.state import PowerState
from edgespec.power.threads import ThreadConfig, find_cores
from edgespec.power.usage import Job, Usage
from edgespec.system.machine import sysfs, usable_cpus

log = logging.getLogger("edgespec")

# How soon a rest notices that it has been cancelled.
_REST_SLICE = 0.05
# A long prompt is accounted for, and paced, in stretches of at least this.
_STRETCH_SECONDS = 0.25


def thread_configs(verifier: LoadedBackend) -> list[ThreadConfig]:
    """Just the one, if the back end's threads are fixed."""
    opened = verifier.threads
    verifier.set_threads(1)
    is_fixed = verifier.threads != 1
    verifier.set_threads(opened)
    configs = find_cores(sysfs(), usable_cpus()).configs(opened)
    return configs[:1] if is_fixed else [config for config in configs if affinity.CAN_PIN or not config.cpus]


class EngineLock:
    governor: Governor  # from `govern`, which comes before any work

    def __init__(self, settings: PowerSettings) -> None:
        self.pushed, self.monitor = PushedState(), Monitor(sysfs())
        self.condition = threading.Condition()  # re-entrant
        self._settings = settings
        self._usage: Usage | None = None  # of the work in hand
        self._began = self._cpu_began = self._rested = 0.0
        self._affinity: set[int] | None = None
        self._workers_cpus: frozenset[int] = frozenset()
        self._warned: set[str] = set()

    def govern(self, governor: Governor, verifier: LoadedBackend, drafter: DraftModel | None) -> None:
        self.governor, self._verifier = governor, verifier
        self._models = [(model, model.threads) for model in (verifier, drafter) if model]

    def free_workers(self) -> None:
        self._verifier.free_workers()
        self._workers_cpus = frozenset()

    def state(self, now: float, *, starting: bool = False) -> PowerState:
        return self.pushed.over(self.monitor.state(now, starting=starting), now)

    def rest(self, cancelled: Callable[[], bool]) -> float:
        """With the lock held, wait out any rest that is due. Return the seconds to put on the next work's usage."""
        if not (usage := self._usage):
            return self._wait(cancelled, self.condition.wait)
        self._end(usage)  # in the middle of work the lock is kept, as nobody else may touch the models
        self._begin(usage, self._wait(cancelled, time.sleep))
        return 0.0

    def pause(self, cancelled: Callable[[], bool]) -> None:
        """Between a prompt's batches, since a long prompt heats a board as a long reply does."""
        if self._usage and time.perf_counter() > self._began + _STRETCH_SECONDS:
            self.rest(cancelled)

    def _wait(self, cancelled: Callable[[], bool], sleep: Callable[[float], object]) -> float:
        pacer = self.governor.pacer
        now = began = time.monotonic()
        while now < pacer.rest_until and not cancelled():
            sleep(min(_REST_SLICE, pacer.rest_until - now))
            self.state(now := time.monotonic())  # a meter has to see the rests too
        return now - began

    @contextlib.contextmanager
    def work(self, job: Job, rested: float) -> Iterator[Usage]:
        """With the lock held, put the models where the governor wants them, and account for what is done."""
        if outer := self._usage:  # a job that holds its turn while it writes a reply
            self._end(outer)
        usage = Usage(job)
        try:
            self._begin(usage, rested)
            yield usage
        finally:
            self._usage = outer
            self._end(usage)
            if outer:
                self._begin(outer, 0.0)

    def _begin(self, usage: Usage, rested: float) -> None:
        self._usage, self._rested = usage, rested
        self._began, self._cpu_began, now = time.perf_counter(), time.process_time(), time.monotonic()
        usage.config = self.governor.plan(now, self.state(now, starting=True), usage.job)
        for model, opened in self._models:
            model.set_threads(min(usage.config.threads, opened))
        if usage.config.cpus != self._workers_cpus:
            self.free_workers()
        self._workers_cpus, self._affinity = usage.config.cpus, affinity.pin(usage.config.cpus)

    def _end(self, usage: Usage) -> None:
        affinity.unpin(self._affinity)
        for model, opened in self._models:  # a benchmark shares them between engines
            model.set_threads(opened)
        seconds, cpu_seconds = time.perf_counter() - self._began, time.process_time() - self._cpu_began
        usage.state = self.state(now := time.monotonic())
        self.governor.observe(now, usage, seconds, cpu_seconds, self._rested)
        if self._settings.max_watts or self._settings.max_temperature:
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
