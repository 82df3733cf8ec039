"""The crews that can run a pass on this device: how many threads, and on which cores."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from edgespec.system.sysfs import optional_number, optional_text

# Cores within this of the strongest are of its kind: favoured cores turbo a little higher than their twins.
_SAME_KIND = 0.8
# Where the kernel names Intel's efficient cores, but gives them no capacity.
_ATOM_STRENGTH = 0.6


class Crew(NamedTuple):
    threads: int
    cores: str = ""  # "fast" or "efficient", if it keeps to one kind
    cpus: frozenset[int] = frozenset()  # those of that kind
    efficient_threads: int = 0
    efficient_strength: float = 1.0  # of a fast core's

    @property
    def name(self) -> str:
        return f"{self.threads} {self.cores}".strip()

    @property
    def strength(self) -> float:
        """Its arithmetic, in fast cores."""
        return self.threads - self.efficient_threads * (1 - self.efficient_strength)

    @property
    def efficient_share(self) -> float:
        return self.efficient_threads / self.threads


class Core(NamedTuple):
    cpus: frozenset[int]  # more than one with SMT
    strength: float  # 1 for the strongest


def _cpu_list(text: str | None) -> set[int]:
    try:
        spans = [[int(end) for end in span.split("-")] for span in (text or "").split(",")]
    except ValueError:
        return set()
    return {cpu for span in spans for cpu in range(span[0], min(span[-1], 4096) + 1)}


def _strengths(root: Path, cpus: set[int]) -> Mapping[int, float]:
    if atoms := _cpu_list(optional_text(root, "devices/cpu_atom/cpus")):
        return {cpu: _ATOM_STRENGTH if cpu in atoms else 1.0 for cpu in cpus}
    for measure in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
        found = {cpu: optional_number(root, f"devices/system/cpu/cpu{cpu}/{measure}") or 0 for cpu in cpus}
        if min(found.values()) > 0 and len(set(found.values())) > 1:
            return found
    return dict.fromkeys(cpus, 1.0)


def find_cores(root: Path, cpus: set[int]) -> list[Core]:
    """The physical cores among `cpus`, strongest first."""
    strengths, cores = _strengths(root, cpus), {}
    for cpu in sorted(cpus):
        siblings = _cpu_list(optional_text(root, f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"))
        cores[frozenset(siblings & cpus | {cpu})] = strengths[cpu] / max(strengths.values())
    return sorted((Core(*core) for core in cores.items()), key=lambda core: -core.strength)


def split_by_kind(cores: list[Core]) -> tuple[list[Core], list[Core]]:
    """Fast and efficient. With three kinds, as on many phones, only the weakest counts as efficient."""
    weakest = cores[-1].strength
    efficient = [core for core in cores if core.strength < _SAME_KIND and core.strength * _SAME_KIND < weakest]
    return [core for core in cores if core not in efficient], efficient


def _fewer(threads: int) -> list[int]:
    return sorted({threads, -(-3 * threads // 4), -(-threads // 2), -(-threads // 4), 1}, reverse=True)


def _cpus(cores: Iterable[Core]) -> frozenset[int]:
    return frozenset(cpu for core in cores for cpu in core.cpus)


def crews(cores: list[Core], threads: int) -> list[Crew]:
    """The first is how the back end was opened: all its threads, wherever the system puts them."""
    fast, efficient = split_by_kind(cores)
    if not efficient:
        return [Crew(count) for count in _fewer(threads)]
    strength = efficient[0].strength
    found = [Crew(threads, efficient_threads=max(0, threads - len(fast)), efficient_strength=strength)]
    found += [Crew(count, "fast", _cpus(fast)) for count in _fewer(min(threads, len(fast)))]
    count = min(threads, len(efficient))
    return [*found, Crew(count, "efficient", _cpus(efficient), count, strength)]
