"""The cost of single passes by width, beside stock kernels and the machine's limits, measured in turns."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from edgespec.backends.base import LoadedBackend, prefill
from edgespec.kernels.library import REFERENCE, kernel_sets, library

# Longer than OpenMP's threads spin after a pass; they would take a core from the limits' measurement.
_SETTLE_SECONDS = 0.03
# Well past any last-level cache that an edge device has.
_BUFFER_BYTES = 512 << 20
_MULTIPLY_ADDS = 5_000_000_000


def _rate(threads: int, work: Callable[[int], object]) -> float:
    """Runs of `work` a second, over all threads. Each runs it twice, so that starting them counts for less."""

    def timed(thread: int) -> tuple[float, float]:
        began = time.perf_counter()
        work(thread), work(thread)
        return began, time.perf_counter()

    with ThreadPoolExecutor(threads) as pool:
        starts, ends = zip(*pool.map(timed, range(threads)), strict=True)
    return float(2 * threads / (max(ends) - min(starts)))


def _limits_meter(backend: LoadedBackend) -> Callable[[], tuple[float, float]]:
    """It measures bytes read and 4-by-8-bit multiply-adds a second, with the kernels' own instructions."""
    kernels = next(found.address for found in kernel_sets() if found.name == backend.kernels)
    buffer = np.arange(_BUFFER_BYTES // 8, dtype=np.uint64)  # varied, so that no layer below can merge the pages
    threads, share = backend.threads, _BUFFER_BYTES // backend.threads

    def measure() -> tuple[float, float]:
        time.sleep(_SETTLE_SECONDS)
        reads = _rate(threads, lambda at: library().es_read_memory(kernels, buffer.ctypes.data + at * share, share))
        sums = _rate(threads, lambda _: library().es_multiply_add(kernels, _MULTIPLY_ADDS))
        return reads * share, sums * _MULTIPLY_ADDS

    return measure


def measure_passes(
    backends: Mapping[str, LoadedBackend],
    *,
    context: int = 256,
    widths: Sequence[int] = (1, 2, 3, 4, 6, 8, 12, 16),
    sweeps: int = 9,
    prompt_sweeps: int = 3,
) -> dict[str, Any]:
    """Medians over the sweeps. The limits are those of the first back end."""
    first = next(iter(backends.values()))
    context = max(1, min(context, min(backend.context_limit for backend in backends.values()) - max(widths)))
    tokens = np.random.default_rng(0).integers(first.tokenizer.size, size=context + max(widths)).tolist()
    readings: dict[object, list[float]] = defaultdict(list)
    for _ in range(prompt_sweeps):
        for name, backend in backends.items():
            backend.rewind(0)
            backend.reserve(min(len(tokens), backend.context_limit))
            began = time.perf_counter()
            prefill(backend, tokens[:context])
            readings[name].append(context / (time.perf_counter() - began))

    limits = None if first.kernels in ("stock", REFERENCE) else _limits_meter(first)
    widest = min(first.context_limit - context, 1 if first.plain_reason else first.max_width)
    widths = [width for width in widths if width <= widest]
    for _ in range(sweeps if first.can_rewind else 1):
        if limits:
            bandwidth, arithmetic = limits()
            readings["bandwidth"].append(bandwidth)
            readings["arithmetic"].append(arithmetic)
        for name, backend in backends.items():
            for width in widths:
                began = time.perf_counter()
                backend.verify(tokens[context : context + width], range(-1, width - 1))
                readings[name, width].append(time.perf_counter() - began)
    for backend in backends.values():
        backend.rewind(0)

    median = {key: statistics.median(values) for key, values in readings.items()}
    result: dict[str, Any] = {
        "context": context,
        "widths": widths,
        "seconds": {name: [median[name, width] for width in widths] for name in backends},
        "prompt_tokens_per_second": {name: median[name] for name in backends},
        "limits": None,
    }
    if limits and (size := first.pass_size()):
        seconds = next(iter(result["seconds"].values()))
        reading = (size.weight_bytes + size.cache_bytes * context) / median["bandwidth"]
        computing = size.multiply_adds / median["arithmetic"]
        result["limits"] = {
            "bytes_per_second": median["bandwidth"],
            "multiply_adds_per_second": median["arithmetic"],
            "seconds": [max(reading, computing * width) for width in widths],
            "bandwidth_share": [reading / taken for taken in seconds],
            "arithmetic_share": [computing * width / taken for width, taken in zip(widths, seconds, strict=True)],
        }
    return result
