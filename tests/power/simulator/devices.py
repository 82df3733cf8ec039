"""The devices. Their figures are invented, in the range of the hardware that each is named after."""

import math
from dataclasses import dataclass

from edgespec.power.threads import Cores, ThreadConfig


@dataclass(frozen=True)
class Cooling:
    """A die that follows its power within seconds, on a case that takes minutes."""

    case_c_per_watt: float
    case_seconds: float = 90.0
    die_c_per_watt: float = 0.8
    die_seconds: float = 2.0
    ambient_c: float = 30.0
    trip_c: float = 80.0


@dataclass(frozen=True)
class Device:
    name: str
    fast_cores: int
    read_seconds: float  # to stream the verifier's weights at the memory's full speed
    cores_to_fill_memory: float
    row_seconds: float  # a row's arithmetic, on one fast core
    drafter_size: float  # as a share of the verifier's
    idle_watts: float
    core_watts: float  # of a fast core that is waiting on memory
    arithmetic_watts: float  # what it draws more while it computes
    memory_watts: float
    cooling: Cooling
    meter: str | None = "ina2xx"
    efficient_cores: int = 0
    efficient_strength: float = 1.0
    efficient_watts_share: float = 1.0
    tile: int = 1  # rows left over from whole tiles each cost as much as half a tile, as on stock kernels
    barrier_share: float = 0.005  # of `read_seconds`, for each thread
    fixed_threads: bool = False
    battery_watt_hours: float | None = None

    def configs(self) -> list[ThreadConfig]:
        cpus = [frozenset({cpu}) for cpu in range(self.fast_cores + self.efficient_cores)]
        cores = Cores(cpus[: self.fast_cores], cpus[self.fast_cores :], self.efficient_strength)
        return cores.configs(len(cpus))[: 1 if self.fixed_threads else None]

    def cost(self, config: ThreadConfig, width: int, *, drafter: bool = False) -> tuple[float, float]:
        """The seconds of a pass, and its joules above idle."""
        size, strength = self.drafter_size if drafter else 1.0, config.strength
        rows = width // self.tile * self.tile + width % self.tile * max(1, self.tile / 2)
        reading = size * self.read_seconds * math.hypot(1, self.cores_to_fill_memory / strength)
        computing = size * rows * self.row_seconds / strength
        # Memory and arithmetic mostly overlap. Threads meet at barriers, which cost more among more of them.
        seconds = math.pow(reading**3 + computing**3, 1 / 3) + self.barrier_share * self.read_seconds * config.threads
        cores = config.threads * (1 - config.efficient_share * (1 - self.efficient_watts_share))
        joules = cores * (self.core_watts * seconds + self.arithmetic_watts * computing)
        return seconds, joules + self.memory_watts * size * self.read_seconds


_FAN = Cooling(case_c_per_watt=0.5, die_c_per_watt=0.4, trip_c=95)
LAPTOP = Device("laptop", 8, 0.018, 2.5, 0.016, 0.14, 4.0, 2.0, 2.0, 3.0, _FAN, "rapl package", battery_watt_hours=50)
BOARD = Device("board", 4, 0.085, 1.2, 0.075, 0.12, 2.7, 0.6, 0.8, 1.2, Cooling(case_c_per_watt=2.5))
FANLESS = Device("fanless", 4, 0.085, 1.2, 0.075, 0.12, 2.7, 0.6, 0.8, 1.2, Cooling(case_c_per_watt=8.5), meter=None)
PHONE = Device(
    "phone", 4, 0.035, 1.5, 0.04, 0.13, 0.6, 0.8, 0.7, 0.9, Cooling(case_c_per_watt=4), "battery",
    efficient_cores=4, efficient_strength=0.35, efficient_watts_share=0.15, battery_watt_hours=15,
)  # fmt: skip
STOCK = Device("stock-kernels", 4, 0.05, 1.5, 0.06, 0.1, 2.0, 0.9, 0.6, 1.0, _FAN, tile=4)
# Rows are nearly free in time and dear in energy. Its threads are fixed, so only K can save anything.
WIDE = Device("wide-simd", 4, 0.05, 0.8, 0.012, 0.06, 1.0, 0.2, 7.0, 1.0, _FAN, "ina3221 input", fixed_threads=True)
