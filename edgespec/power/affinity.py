"""Keeping a pass on one kind of core, without moving any of the host program's other threads."""

import contextlib
import os
import threading
from collections.abc import Callable

CAN_PIN = hasattr(os, "sched_setaffinity")
# OpenMP keeps a team of workers for each thread that calls it.
_team = threading.local()


def pin(cpus: frozenset[int], free_workers: Callable[[], None]) -> set[int] | None:
    """Move this thread and its workers to `cpus`; with none, free the workers. Return what `unpin` needs."""
    if cpus != getattr(_team, "cpus", frozenset()):
        free_workers()  # new ones inherit this thread's cores
        _team.cpus = cpus
    if cpus:
        with contextlib.suppress(OSError):  # they may have gone offline
            before = os.sched_getaffinity(0)
            os.sched_setaffinity(0, cpus)
            return before
    return None


def unpin(before: set[int] | None) -> None:
    """The calling thread is the host's, so it is given back as it was. The workers sleep where they are."""
    if before:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, before)
