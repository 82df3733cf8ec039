"""The queue of jobs, and the one thread that runs them on the models, in order.

Jobs don't take turns: they share one cache, so each change of turn would compute a prompt again.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from edgespec.server.failures import Failure, failure_of

Event = dict[str, Any]
Work = Callable[["Job"], Iterator[Event]]

_STOPPING = 503, "shutting_down", "the server is stopping"
# Signal handlers run only on this thread, and a signal doesn't always end its wait.
_SIGNAL_CHECK_SECONDS = 0.5


class Job:
    def __init__(self, work: Work, post: Callable[[Event | Failure | None], object]) -> None:
        """`post` is given each event, then a failure or else None. It is called from any thread."""
        self.work, self.post = work, post
        self.cancelled = threading.Event()
        self._interrupt: Callable[[], object] = bool

    def on_cancel(self, interrupt: Callable[[], object]) -> None:
        self._interrupt = interrupt
        if self.cancelled.is_set():
            interrupt()

    def cancel(self) -> None:
        self.cancelled.set()
        self._interrupt()


class Worker:
    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._changed = threading.Condition()
        self._admitted: set[Job] = set()  # being checked, waiting or running
        self._waiting: deque[Job] = deque()
        self._stopped = False

    @property
    def jobs(self) -> int:
        return len(self._admitted)

    def admit(self, job: Job) -> None:
        """Hold a place for it, until it ends or is withdrawn."""
        with self._changed:
            if self._stopped:
                raise Failure(*_STOPPING)
            if len(self._admitted) > self._most_waiting:
                message = f"the server is busy, and its queue of {self._most_waiting} is full; try again shortly"
                raise Failure(429, "queue_full", message, headers={"Retry-After": "1"})
            self._admitted.add(job)

    def enqueue(self, job: Job) -> None:
        with self._changed:
            if job in self._admitted:
                self._waiting.append(job)
                self._changed.notify()

    def withdraw(self, job: Job) -> None:
        """Cancel it, wherever it has got to."""
        job.cancel()
        with self._changed:
            self._admitted.discard(job)
            if job in self._waiting:
                self._waiting.remove(job)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            for job in list(self._admitted):
                job.post(Failure(*_STOPPING))
                self.withdraw(job)
            self._changed.notify()

    def run(self, rest: Callable[[], object]) -> None:
        """Until it is stopped. `rest` is called after each job, and now and then while there is none."""
        while self._run_next():
            rest()

    def _run_next(self) -> bool:
        with self._changed:
            if not (self._waiting or self._stopped):
                self._changed.wait(_SIGNAL_CHECK_SECONDS)
            if self._stopped or not self._waiting:
                return not self._stopped
            job = self._waiting.popleft()
        failure = None
        try:
            for event in job.work(job):
                job.post(event)
        except Exception as error:
            failure = None if job.cancelled.is_set() else failure_of(error)
        with self._changed:  # before its client hears, which may at once ask again
            self._admitted.discard(job)
        job.post(failure)
        return True
