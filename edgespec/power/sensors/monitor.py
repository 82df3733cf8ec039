"""Reading the sensors beside decoding, so that none can hold it up.

Each sweep is a short thread of its own, started by whoever asks for the state when one is due. So an idle
engine has no thread, and a sensor that hangs holds only the sweep that met it: later ones go round it.
"""

import math
import random
import threading
import time
from collections.abc import Callable
from pathlib import Path

from edgespec.power.sensors.discovery import Reading, SensorFinder, combine
from edgespec.power.state import PowerState
from edgespec.system.sysfs import Unusable

SWEEP_SECONDS = 0.5
# Where there are many sensors, or dear ones, sweeps are spaced so as to take at most this share of one core.
_MOST_CPU_SHARE = 0.004
_LONGEST_SWEEP_GAP = 4.0
_STALE_SECONDS = 10.0
# After a pause the state is out of date, and it is worth this long a wait to start in the right mode.
_WAKING_PATIENCE = 0.02
# As upower does: a battery's rate is wrong for this long after the plug moves.
_PLUG_SETTLING_SECONDS = 10.0


class Monitor:
    def __init__(self, root: Path) -> None:
        self._find_sensors = SensorFinder(root)
        self._lock = threading.Lock()  # never held while a sensor is read
        self._results: dict[str, tuple[float, Reading | str | None]] = {}  # a string says why it is unusable
        self._being_read: set[str] = set()
        self._state = PowerState()
        self._published = self._due = self._plug_moved = -math.inf
        self._interval = SWEEP_SECONDS
        self._dice = random.Random(0)
        self.sweeps = 0

    def state(self, now: float, *, starting: bool = False) -> PowerState:
        """The latest that is known. `now` is on the monotonic clock, and `starting` says that work is about to."""
        if now >= self._due:
            waking, self._due = starting and now > self._due + SWEEP_SECONDS, now + self._interval
            # At a random moment, or a meter would always be read at the same point of a round.
            sweep = self._start_sweep(0.0 if waking else self._dice.uniform(0, SWEEP_SECONDS / 2))
            if waking and sweep:
                sweep.join(_WAKING_PATIENCE)
            with self._lock:
                if now > self._published + _STALE_SECONDS:  # a battery changes slowly, but heat and watts don't
                    self._state = PowerState(self._state.on_battery, self._state.battery_percent)
        return self._state

    def survey(self, patience: float = 2.0) -> tuple[PowerState, dict[str, Reading | str]]:
        """Wait for the state, and for each sensor's reading or the reason that it has none."""
        deadline, finished = time.monotonic() + patience, 0
        while finished < 2 and time.monotonic() < deadline:  # a counter has to be read twice
            if sweep := self._start_sweep(0.15 * finished):
                sweep.join(0.3)
                finished += not sweep.is_alive()
        with self._lock:
            found = {name: result for name, (_, result) in self._results.items() if result is not None}
            slow = dict.fromkeys(self._being_read, "it is slow to answer")
            return self._state, dict(sorted((slow | found).items()))

    def _start_sweep(self, delay: float) -> threading.Thread | None:
        sweep = threading.Timer(delay, self._sweep)
        sweep.name, sweep.daemon = "edgespec sensors", True
        try:
            sweep.start()
        except RuntimeError:  # the system has no thread to spare, or Python is shutting down
            return None
        return sweep

    def _sweep(self) -> None:
        sensors = self._find_sensors()
        for name, sensor in sensors.items():
            with self._lock:
                if name in self._being_read:
                    continue
                self._being_read.add(name)
            began, result = time.monotonic(), _try(sensor)
            with self._lock:
                self._being_read.remove(name)
                self._results[name] = began, result
        with self._lock:
            now = time.monotonic()
            fresh = [one for name, (at, one) in self._results.items() if name in sensors and now - at < _STALE_SECONDS]
            state = combine(fresh, now, trust_battery_watts=now > self._plug_moved + _PLUG_SETTLING_SECONDS)
            if self._state.on_battery not in (None, state.on_battery):
                self._plug_moved, state = now, combine(fresh, now, trust_battery_watts=False)
            self._state, self._published = state, now
            self._interval = min(max(SWEEP_SECONDS, time.thread_time() / _MOST_CPU_SHARE), _LONGEST_SWEEP_GAP)
            self.sweeps += 1


def _try(sensor: Callable[[], Reading | None]) -> Reading | str | None:
    try:
        return sensor()
    except Unusable as reason:
        return str(reason)
    except Exception as error:  # psutil raises whatever the platform does
        return f"reading it failed ({type(error).__name__}: {error})"
