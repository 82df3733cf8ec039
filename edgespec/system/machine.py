"""Facts about this device."""

import contextlib
import ctypes
import importlib
import os
import platform
import sys
from pathlib import Path

from edgespec.system.cgroups import cpu_quota, memory_limit
from edgespec.system.sysfs import cpu_list

# Decoding is bound by memory long before this, and more threads only wait at each node's barrier.
_MOST_USEFUL_THREADS = 8
# Those that decide which kernels run, ours or llama.cpp's, as Linux names them.
_FEATURES = (
    *("avx2", "fma", "f16c", "avx_vnni", "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni", "amx_int8"),
    *("asimd", "asimdhp", "asimddp", "i8mm", "sve", "sve2", "sme"),
)


def sysfs() -> Path:
    return Path(os.environ.get("EDGESPEC_SYSFS") or "/sys")


def usable_cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def physical_cores(root: Path, cpus: set[int]) -> set[frozenset[int]]:
    """`cpus`, grouped by the core that they share."""
    siblings = "devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return {frozenset(cpu_list(root, siblings.format(cpu)) & cpus | {cpu}) for cpu in cpus}


def default_threads() -> int:
    """One for each physical core that this process may use, and that its CPU quota can keep running."""
    cores = _cores_off_linux() or len(physical_cores(sysfs(), usable_cpus()))
    return max(1, min(cores, int(cpu_quota(sysfs()) or cores), _MOST_USEFUL_THREADS))


def _cores_off_linux() -> int | None:
    system: str = sys.platform
    if system in ("darwin", "ios"):
        # Level 0 is the performance cores. macOS before 12 has no levels.
        return _sysctl("hw.perflevel0.physicalcpu") or _sysctl("hw.physicalcpu")
    if system not in ("linux", "android"):
        with contextlib.suppress(ImportError):
            return int(importlib.import_module("psutil").cpu_count(logical=False) or 0)
    return None


def _sysctl(name: str) -> int | None:
    value = ctypes.c_int32()
    size = ctypes.c_size_t(ctypes.sizeof(value))
    read = ctypes.CDLL(None).sysctlbyname
    return (
        None
        if read(name.encode(), ctypes.pointer(value), ctypes.pointer(size), None, ctypes.c_size_t())
        else value.value
    )


def _field(path: str, *names: str) -> str | None:
    try:
        with Path(path).open() as lines:
            return next(line.partition(":")[2].strip() for line in lines if line.startswith(names))
    except (OSError, StopIteration):
        return None


def cpu_name() -> str:
    return _field("/proc/cpuinfo", "model name", "Model") or platform.machine()


def cpu_features() -> list[str] | None:
    """None where the system doesn't list them."""
    listed = _field("/proc/cpuinfo", "flags", "Features")
    return None if listed is None else [feature for feature in _FEATURES if feature in listed.split()]


def memory_bytes() -> tuple[int, int] | None:
    """The total, and what is available now. A control group's limit bounds both."""
    if not ((total := _field("/proc/meminfo", "MemTotal")) and (free := _field("/proc/meminfo", "MemAvailable"))):
        with contextlib.suppress(ImportError):
            memory = importlib.import_module("psutil").virtual_memory()
            return memory.total, memory.available
        return None
    sizes = [1024 * int(kilobytes.split()[0]) for kilobytes in (total, free)]
    if limit := memory_limit(sysfs()):
        sizes = [min(size, limit) for size in sizes]
    return sizes[0], sizes[1]
