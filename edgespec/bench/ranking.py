"""Measuring a verifier's candidate drafters on the same requests, with the benchmark's own runner."""

import contextlib
import dataclasses
import functools
import logging
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from edgespec.backends.base import LoadedBackend, hold
from edgespec.backends.tokenizer import token_overlap
from edgespec.bench.requests import EngineRunner, Sample, speed
from edgespec.bench.suites import Case
from edgespec.decoding.sampler import Sampler, Sampling
from edgespec.drafters.base import DraftModel, DraftRequest, DraftSource
from edgespec.drafters.memory.drafter import MemoryDrafter, PastTexts
from edgespec.drafters.model import ModelDrafter
from edgespec.errors import EdgespecError, InputError
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models, files_in_ram, load_drafter
from edgespec.models.ram import fits

log = logging.getLogger("edgespec")

# However slow the device, a suite's first reply gets this far.
_LEAST_TOKENS = 24
_GOLDEN_RATIO = 0.618
# At the end of each reply: the plain passes that it is compared with, and the places where first guesses are checked.
_PLAIN_PASSES, _CHECKED_PLACES = 5, 32


@dataclass(frozen=True)
class Measurement:
    """Its fields are a candidate's keys in the result of `edgespec pair`."""

    kind: str  # memory, model, bridged, heads or eagle
    speedup: float  # the geometric mean of `speedups`
    speedups: dict[str, float]  # over plain decoding, by suite: the median of its replies, as in a benchmark
    acceptance: float | None  # of the tokens drafted, by memory too
    agreement: float  # how often its first guess is the verifier's token
    step_seconds: float | None
    shared_tokens: float | None  # the share of the verifier's tokens that it has


class Trial:
    """Drafters are loaded one at a time, so each reply is compared with plain passes timed straight after it."""

    def __init__(self, config: LoadConfig, verifier: LoadedBackend, report: Callable[[str], None]) -> None:
        self._config = dataclasses.replace(config, power="performance")
        self._verifier, self._report = verifier, report
        self.cases: dict[str, list[Case]] = {}  # those that there was time for, cut to the length that they reached
        self.pass_seconds: list[float] = []

    def memory_alone(self, suites: Mapping[str, Sequence[Case]], seconds: float) -> Measurement:
        """This comes first. It writes for about `seconds`, and so settles the requests that the others are given."""
        results: dict[str, list[_Result]] = {}
        refusal, end = "no reply was longer than a token", time.perf_counter() + seconds
        for index, (suite, cases) in enumerate(suites.items()):
            deadline = time.perf_counter() + (end - time.perf_counter()) / (len(suites) - index)
            with EngineRunner(self._config, Models(self._verifier)) as runner:
                for case in _spread(cases):
                    if suite in results and time.perf_counter() > deadline:
                        break
                    self._report(f"Replying to {case.id}")
                    try:
                        sample = runner(case, functools.partial(_is_late, deadline))
                    except InputError as error:
                        log.warning("%s is left out: %s", case.id, refusal := str(error))
                        continue
                    if len(sample.output) > 1:
                        results.setdefault(suite, []).append(self._judge(sample, None))
                        self.cases.setdefault(suite, []).append(
                            dataclasses.replace(case, max_tokens=len(sample.output))
                        )
        if not results:
            raise InputError(f"there is nothing to measure: {refusal}")
        return _summary("memory", results, None, None)

    def with_drafter(self, source: DraftSource) -> Measurement:
        verifier, results = self._verifier, {}
        if not fits(files_in_ram(self._config, verifier.path, source)):
            raise EdgespecError("it doesn't fit in memory beside the verifier")
        with contextlib.ExitStack() as closer:
            drafter = load_drafter(closer, self._config, source, verifier)
            assert drafter
            for suite, cases in self.cases.items():
                with EngineRunner(self._config, Models(verifier, drafter)) as runner:
                    results[suite] = [self._judge(runner(case), drafter) for case in cases]
            own = drafter.backend.tokenizer if isinstance(drafter, ModelDrafter) else verifier.tokenizer
            shared = token_overlap(own, verifier.tokenizer)
            return _summary(drafter.kind, results, drafter.step_seconds()[0], shared)

    def _judge(self, sample: Sample, drafter: DraftModel | None) -> "_Result":
        """The verifier's cache still holds the reply."""
        verifier, text = self._verifier, list(self._verifier.tokens)
        passes = []
        for _ in range(_PLAIN_PASSES):
            began = time.perf_counter()
            verifier.verify(text[-1:], [-1])
            passes.append(time.perf_counter() - began)
        self.pass_seconds.append(statistics.median(passes))

        request, agreed = DraftRequest(Sampler(Sampling(), 0).rank), []
        for place in range(len(text) - 1, len(text) - min(len(sample.output), _CHECKED_PLACES + 1), -1):
            if drafter and drafter.serial_share:  # heads draft from where the verifier stands
                hold(verifier, text[: place - 1])
            guesser = drafter or MemoryDrafter(text[:place], PastTexts())
            guesses = guesser.expand([text[:place]], request)[0] if guesser.lag(text[:place]) is not None else []
            agreed.append(bool(guesses) and guesses[0][0] == text[place])
        return _Result(sample, speed([sample]) * self.pass_seconds[-1], agreed)


@dataclass(frozen=True)
class _Result:
    sample: Sample
    speedup: float
    agreed: list[bool]


def _summary(
    kind: str, results: Mapping[str, Sequence[_Result]], step: float | None, shared: float | None
) -> Measurement:
    speedups = {suite: statistics.median(one.speedup for one in found) for suite, found in results.items()}
    every = [one for found in results.values() for one in found]
    drafted = sum(one.sample.drafted for one in every)
    acceptance = sum(one.sample.accepted for one in every) / drafted if drafted else None
    agreement = statistics.fmean(right for one in every for right in one.agreed)
    return Measurement(
        kind, statistics.geometric_mean(speedups.values()), speedups, acceptance, agreement, step, shared
    )


def _is_late(deadline: float, tokens: int) -> bool:
    return tokens >= _LEAST_TOKENS and time.perf_counter() > deadline


def _spread(cases: Sequence[Case]) -> list[Case]:
    """In an order whose every beginning samples the whole suite, which may be sorted by kind."""
    return [cases[index] for index in sorted(range(len(cases)), key=lambda index: index * _GOLDEN_RATIO % 1)]
