"""What this machine's memory and arithmetic can do, measured with the kernels' own instructions."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edgespec.kernels.library import KernelSet, library

# Well past any last-level cache that an edge device has.
_BUFFER_BYTES = 512 << 20
_MULTIPLY_ADDS = 5_000_000_000


class Limits:
    def __init__(self, kernels: KernelSet, threads: int) -> None:
        self._kernels, self._threads = kernels.address, threads
        # Varied, so that no layer below can merge the pages.
        self._buffer = np.arange(_BUFFER_BYTES // 8, dtype=np.uint64)

    def bytes_per_second(self) -> float:
        share = _BUFFER_BYTES // self._threads
        start = self._buffer.ctypes.data
        return share * self._rate(lambda thread: library().es_read_memory(self._kernels, start + thread * share, share))

    def multiply_adds_per_second(self) -> float:
        """Of 4-bit weights by 8-bit inputs."""
        return _MULTIPLY_ADDS * self._rate(lambda _: library().es_multiply_add(self._kernels, _MULTIPLY_ADDS))

    def _rate(self, work: Callable[[int], object]) -> float:
        """Runs of `work` a second, over all threads. Each runs it twice, so that starting them counts for less."""

        def timed(thread: int) -> tuple[float, float]:
            began = time.perf_counter()
            work(thread), work(thread)
            return began, time.perf_counter()

        with ThreadPoolExecutor(self._threads) as pool:
            starts, ends = zip(*pool.map(timed, range(self._threads)), strict=True)
        return float(2 * self._threads / (max(ends) - min(starts)))
