"""The ways to run a pass on this device: how many threads, and on which cores."""

from pathlib import Path
from typing import NamedTuple

from edgespec.system.machine import physical_cores
from edgespec.system.sysfs import cpu_list, optional_number

# Cores within this of the strongest are of its kind: favoured cores turbo a little higher than their twins.
_SAME_KIND = 0.8
# Where the kernel names Intel's efficient cores, but gives them no capacity.
_ATOM_STRENGTH = 0.6


class ThreadConfig(NamedTuple):
    threads: int
    strength: float  # its arithmetic, in fast cores
    efficient_share: float = 0.0  # of its threads
    cores: str = ""  # "fast" or "efficient", if it keeps to one kind
    cpus: frozenset[int] = frozenset()  # those of that kind

    @property
    def name(self) -> str:
        return f"{self.threads} {self.cores}".strip()


class Cores(NamedTuple):
    """Each core is a set of CPUs: more than one with SMT."""

    fast: list[frozenset[int]]
    efficient: list[frozenset[int]]
    efficient_strength: float  # as a share of a fast core's

    def configs(self, threads: int) -> list[ThreadConfig]:
        """The first is how the back end was opened: all its threads, wherever the system puts them."""
        if not self.efficient:
            return [ThreadConfig(count, count) for count in _fewer(threads)]
        fast, efficient = min(threads, len(self.fast)), min(threads, len(self.efficient))
        fast_cpus, efficient_cpus = frozenset[int]().union(*self.fast), frozenset[int]().union(*self.efficient)
        return [
            ThreadConfig(threads, fast + (threads - fast) * self.efficient_strength, 1 - fast / threads),
            *(ThreadConfig(count, count, 0.0, "fast", fast_cpus) for count in _fewer(fast)),
            ThreadConfig(efficient, efficient * self.efficient_strength, 1.0, "efficient", efficient_cpus),
        ]


def _fewer(threads: int) -> list[int]:
    return sorted({threads, -(-3 * threads // 4), -(-threads // 2), -(-threads // 4), 1}, reverse=True)


def find_cores(root: Path, cpus: set[int]) -> Cores:
    """With three kinds, as on many phones, only the weakest counts as efficient."""
    strengths, cores = _strengths(root, cpus), physical_cores(root, cpus)
    weakest, strongest = min(strengths.values()), max(strengths.values())
    efficient = [core for core in cores if strengths[min(core)] < min(strongest * _SAME_KIND, weakest / _SAME_KIND)]
    return Cores([core for core in cores if core not in efficient], efficient, weakest / strongest)


def _strengths(root: Path, cpus: set[int]) -> dict[int, float]:
    if atoms := cpu_list(root, "devices/cpu_atom/cpus"):
        return {cpu: _ATOM_STRENGTH if cpu in atoms else 1.0 for cpu in cpus}
    for measure in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
        found = {cpu: optional_number(root, f"devices/system/cpu/cpu{cpu}/{measure}") or 0.0 for cpu in cpus}
        if min(found.values()) > 0 and len(set(found.values())) > 1:
            return found
    return dict.fromkeys(cpus, 1.0)
