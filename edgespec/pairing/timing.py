"""The costs of a verifier's passes and a drafter's steps, on real text and in turns, as decoding meets them."""

import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from edgespec.backends.base import MAX_WIDTH, LoadedBackend, catch_up
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.drafter import ModelDrafter
from edgespec.decoding.measuring import cost_curve
from edgespec.decoding.sampler import Sampler, Sampling
from edgespec.model import with_rewinds

_PASS_WIDTHS = (1, 2, 3, 4, 5, 6, 8, 12, 16)
# The tokens that a drafter is fed at each step of a sweep. Most steps take one, and catching up takes many.
_STEP_WIDTHS = (2, 1, 1, 1, 4, 8, MAX_WIDTH)
_MOST_SWEEPS = 9
_USUAL_WIDTH = 4


def _sweeps(seconds: float) -> Iterator[int]:
    deadline = time.monotonic() + seconds
    return itertools.takewhile(lambda sweep: not sweep or time.monotonic() < deadline, range(_MOST_SWEEPS))


def _time_pass(verifier: LoadedBackend, text: Sequence[int], width: int) -> float:
    """After whatever the cache holds."""
    if len(verifier.tokens) + width > verifier.context_limit:
        verifier.rewind(0)
    tokens = list(itertools.islice(itertools.cycle(text), width))
    began = time.perf_counter()
    verifier.verify(tokens, range(-1, width - 1))
    return time.perf_counter() - began


def time_passes(verifier: LoadedBackend, text: Sequence[int], seconds: float) -> CostCurve:
    widest = min(verifier.max_width, verifier.context_limit)
    widths = sorted({min(width, widest) for width in verifier.widths or _PASS_WIDTHS})
    sweeps = [[_time_pass(verifier, text, width) for width in widths] for _ in _sweeps(seconds)]
    # Load moves a whole sweep together, so the shape is taken within sweeps.
    shape = [statistics.median(sweep[index] / sum(sweep) for sweep in sweeps) for index in range(len(widths))]
    level = statistics.median(map(sum, sweeps))
    measured = {1: shape[0] * level} | {width: share * level for width, share in zip(widths, shape, strict=True)}
    measured.setdefault(verifier.max_width, measured[widths[-1]] * verifier.max_width / widths[-1])
    return with_rewinds(verifier, cost_curve(verifier, CostCurve.through(measured).seconds()))


def time_steps(
    drafter: LoadedBackend, verifier: LoadedBackend, passes: CostCurve, text: Sequence[int], seconds: float
) -> CostCurve:
    """On the scale of `passes`, however the device's speed has drifted since those were timed."""
    readings: dict[int, list[float]] = defaultdict(list)
    usual = min(_USUAL_WIDTH, verifier.max_width)

    def record(scale: float) -> Callable[[int, float], None]:
        return lambda width, taken: readings[width].append(taken * scale)

    room = max(1, drafter.context_limit - sum(_STEP_WIDTHS))
    start = list(text[: min(room, len(text) // 2 + 1)])
    following = itertools.cycle(text[len(start) - 1 :])
    for _ in _sweeps(seconds):
        catch_up(drafter, context := list(start))
        scale = passes(usual) / _time_pass(verifier, text, usual)
        stepper = ModelDrafter(drafter, record(scale), Sampler(Sampling(), 0))
        for width in _STEP_WIDTHS:
            context += itertools.islice(following, width)
            if stepper.fits(context):
                stepper.guess(context)
    measured = {width: statistics.median(taken) for width, taken in readings.items()}
    return cost_curve(drafter, CostCurve.through({1: min(measured.values())} | measured).seconds())
