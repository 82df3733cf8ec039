"""Measuring what a model's pass costs at each width on this device."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from edgespec.backends.base import Checkpointed, LoadedBackend

# Every narrow width, as the curve can be a sawtooth there; the rest is interpolated. The most telling come first.
WIDTHS = (1, 4, 8, 2, 3, 6, 5, 16, 12)
_REPEATS = 3
# Together, the longest that a load may spend on this.
VERIFIER_SECONDS, DRAFTER_SECONDS = 1.4, 0.4
# From about this width, passes are bound by arithmetic, and cost the same for each token.
_FREE_WIDTH = 4


def time_widths(run: Callable[[int], object], widths: Sequence[int], max_width: int, patience: float) -> list[float]:
    """The seconds of each width from 1 to `max_width`. Later passes correct them, so rough ones will do."""
    best: dict[int, float] = {}

    def curve() -> list[float]:
        known = sorted(best)
        beyond = np.maximum(1, np.arange(1, max_width + 1) / max(known[-1], _FREE_WIDTH))
        return list((np.interp(range(1, max_width + 1), known, [best[width] for width in known]) * beyond).tolist())

    deadline = time.perf_counter() + patience
    for width in [widths[0], *list(widths) * _REPEATS]:  # the very first pays for page faults
        began = time.perf_counter()
        if best and began + curve()[width - 1] > deadline:
            continue
        run(width)
        best[width] = min(best.get(width, math.inf), time.perf_counter() - began)
    return curve()


def pass_seconds(backend: LoadedBackend, patience: float = VERIFIER_SECONDS) -> list[float]:
    """By width, from 1. They are measured if the profile lacks them, which empties the cache."""
    known = backend.profile.pass_seconds
    if str(backend.threads) not in known:
        known[str(backend.threads)] = _measure(backend, patience)
    return known[str(backend.threads)]


def _measure(backend: LoadedBackend, patience: float) -> list[float]:
    backend.rewind(0)
    widest = min(backend.max_width, backend.context_limit)
    widths = sorted({min(step, widest) for step in backend.widths}) or [width for width in WIDTHS if width <= widest]
    seconds = time_widths(
        lambda width: backend.verify([0] * width, range(-1, width - 1)), widths, backend.max_width, patience
    )
    # Timing a pass rejects no draft. A wide round mostly does, and may then compute what it accepted again.
    free = backend.free_width if isinstance(backend, Checkpointed) else len(seconds)
    return [cost + (seconds[width // 2 - 1] if width > free else 0) for width, cost in enumerate(seconds, 1)]
