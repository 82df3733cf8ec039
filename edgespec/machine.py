"""Facts about this device."""

import os
import platform
from pathlib import Path

# Decoding is bound by memory long before this, and more threads only wait at each node's barrier.
_MOST_USEFUL_THREADS = 8


def sysfs() -> Path:
    return Path(os.environ.get("EDGESPEC_SYSFS") or "/sys")


def usable_cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def default_threads() -> int:
    """One for each physical core that this process may use."""
    cores = set()
    for cpu in usable_cpus():
        try:
            cores.add((sysfs() / f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text())
        except OSError:
            cores.add(str(cpu))
    return min(len(cores), _MOST_USEFUL_THREADS)


def cpu_name() -> str:
    try:
        with Path("/proc/cpuinfo").open() as lines:
            return next(line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "Model")))
    except (OSError, StopIteration):
        return platform.machine()
