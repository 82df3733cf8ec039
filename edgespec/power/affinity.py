"""Keeping a pass on one kind of core, without moving any of the host program's other threads."""

import contextlib
import os

CAN_PIN = hasattr(os, "sched_setaffinity")


def pin(cpus: frozenset[int]) -> set[int] | None:
    """Move this thread, and so any workers that it starts, to `cpus` if there are any. Return what `unpin` needs."""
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
