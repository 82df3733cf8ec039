"""Measuring what a model's pass costs at each width on this device."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from edgespec.backends.base import Checkpointed, LoadedBackend

# Every narrow width, as the curve can be a sawtooth there; the rest is interpolated.
WIDTHS = (1, 2, 3, 4, 5, 6, 8, 12, 16)
_REPEATS = 3
# On a slow device or a large model, one sweep has to do.
_PATIENCE_SECONDS = 1.0


def time_widths(run: Callable[[int], object], widths: Sequence[int], max_width: int) -> list[float]:
    """The seconds of each width from 1 to `max_width`. Later passes correct them, so rough ones will do."""
    best = dict.fromkeys(widths, float("inf"))
    run(1)  # the first pass pays for page faults
    deadline = time.perf_counter() + _PATIENCE_SECONDS
    for _ in range(_REPEATS):
        for width in widths:
            began = time.perf_counter()
            run(width)
            best[width] = min(best[width], time.perf_counter() - began)
        if time.perf_counter() > deadline:
            break
    # By the last width, passes are bound by arithmetic, and cost the same for each token.
    best[max_width] = best[widths[-1]] * max_width / widths[-1]
    return list(np.interp(range(1, max_width + 1), list(best), list(best.values())).tolist())


def pass_seconds(backend: LoadedBackend) -> list[float]:
    """By width, from 1. They are measured if the profile lacks them, which empties the cache."""
    known = backend.profile.pass_seconds
    if str(backend.threads) not in known:
        known[str(backend.threads)] = _measure(backend)
    return known[str(backend.threads)]


def _measure(backend: LoadedBackend) -> list[float]:
    backend.rewind(0)
    widest = min(backend.max_width, backend.context_limit)
    widths = sorted({min(step, widest) for step in backend.widths}) or [width for width in WIDTHS if width <= widest]
    seconds = time_widths(lambda width: backend.verify([0] * width, range(-1, width - 1)), widths, backend.max_width)
    # Timing a pass rejects no draft. A wide round mostly does, and may then compute what it accepted again.
    free = backend.free_width if isinstance(backend, Checkpointed) else len(seconds)
    return [cost + (seconds[width // 2 - 1] if width > free else 0) for width, cost in enumerate(seconds, 1)]
