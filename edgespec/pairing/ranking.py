"""Measuring a verifier's candidate drafters on the same replies, and ranking them."""

import contextlib
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from edgespec.backends.bridge import BridgedBackend
from edgespec.backends.vocabulary_match import token_overlap
from edgespec.decoding.costs import CostCurve
from edgespec.errors import EdgespecError
from edgespec.memory_need import fits
from edgespec.model import Model
from edgespec.opening import DraftSource, Opener, are_heads
from edgespec.pairing.records import Ranked
from edgespec.pairing.replay import Outcome, Replay, read_reply
from edgespec.pairing.replies import Writer
from edgespec.pairing.timing import time_passes, time_steps
from edgespec.suites import Case

# The time for timing the verifier's passes, and each drafter's steps, beside that for writing replies.
_PASSES_SHARE, _STEPS_SHARE = 0.14, 0.06


@dataclass(frozen=True)
class Prediction:
    source: DraftSource
    kind: str  # memory, model, bridged or heads
    speedups: dict[str, float]  # over plain decoding, by suite: the median of its replies, as in a benchmark
    acceptance: float | None  # of the tokens drafted, by memory too
    agreement: float | None  # how often its first guess is the verifier's token
    step_seconds: float | None = None
    shared_tokens: float | None = None  # the share of the verifier's tokens that it has

    @property
    def speedup(self) -> float:
        return statistics.geometric_mean(self.speedups.values())


@dataclass
class Ranking:
    replies: int
    tokens: int
    pass_seconds: float  # of plain decoding
    predictions: list[Prediction]  # best first
    skipped: dict[DraftSource, str] = field(default_factory=dict)  # with the reasons

    @property
    def ranked(self) -> list[Ranked]:
        return [Ranked(one.source, one.speedup) for one in self.predictions]


class Trial:
    """The verifier writes once, in about `seconds`. Drafters are then opened one at a time."""

    def __init__(
        self,
        opener: Opener,
        verifier: Model,
        suites: Mapping[str, Sequence[Case]],
        seconds: float,
        report: Callable[[str], None],
    ) -> None:
        self._opener, self._verifier, self._seconds, self._report = opener, verifier, seconds, report
        self._written = Writer(verifier, None, opener.home, report).write_suites(suites, seconds)
        self._text = self._written[-1].prompt + self._written[-1].tokens
        self._overhead = statistics.median(one.draft_seconds for reply in self._written for one in reply.rounds)
        report("Timing the verifier")
        self._passes = time_passes(verifier.backend, self._text, seconds * _PASSES_SHARE)

    def rank(self, candidates: Mapping[DraftSource, str], deadline: float = float("inf")) -> Ranking:
        """The candidates come with their names. After the first, none is begun past the deadline."""
        tokens = sum(len(reply.tokens) for reply in self._written)
        ranking = Ranking(len(self._written), tokens, self._passes(1), [self._memory_alone()])
        if self._verifier.has_heads:
            candidates = {"mtp": "mtp", **candidates}
        for index, (source, name) in enumerate(candidates.items()):
            if index and time.monotonic() > deadline:
                break
            self._report(f"Trying {name}")
            try:
                ranking.predictions.append(self._try(source))
            except EdgespecError as error:
                ranking.skipped[source] = str(error)
        ranking.predictions.sort(key=lambda one: -one.speedup)
        self._verifier.backend.rewind(0)
        return ranking

    def _memory_alone(self) -> Prediction:
        return self._predict("memory", "memory", self._replay(None, None))

    def _try(self, source: DraftSource) -> Prediction:
        verifier = self._verifier.backend
        if not fits(self._opener.on_cpu(verifier.path, source)):
            raise EdgespecError("it doesn't fit in memory beside the verifier")
        with contextlib.ExitStack() as closer:
            drafter = self._opener.open_drafter(closer, source, self._verifier)
            if drafter is None:
                return self._memory_alone()
            if are_heads(drafter):
                return self._predict(source, "heads", self._run(drafter), drafter.cost()(1), 1.0)
            backend = drafter.backend
            steps = time_steps(backend, verifier, self._passes, self._text, self._seconds * _STEPS_SHARE)
            outcomes = self._replay(drafter, steps)
            if isinstance(backend, BridgedBackend):
                shared = token_overlap(backend.drafter.vocabulary, verifier.vocabulary)
                return self._predict(source, "bridged", outcomes, steps(1), shared)
            same = drafter.vocabulary_id == self._verifier.vocabulary_id
            shared = 1.0 if same else token_overlap(backend.vocabulary, verifier.vocabulary)
            return self._predict(source, "model", outcomes, steps(1), shared)

    def _replay(self, drafter: Model | None, steps: CostCurve | None) -> list[Outcome]:
        replays: dict[str, Replay] = {}
        outcomes = []
        for reply in self._written:
            if reply.suite not in replays:
                replays[reply.suite] = Replay(self._verifier.backend, self._passes, steps, self._overhead)
            guesses = read_reply(drafter.backend, reply) if drafter else []
            restored = reply.stored if drafter and drafter.backend.can_save(reply.stored) else 0
            outcomes.append(replays[reply.suite].play(reply, guesses, restored))
        return outcomes

    def _run(self, heads: Model) -> list[Outcome]:
        """Their guesses depend on how deep a draft is, so the replies are written again. Passes cost as measured."""
        writers: dict[str, Writer] = {}
        outcomes = []
        for reply in self._written:
            if reply.suite not in writers:
                writers[reply.suite] = Writer(self._verifier, heads, self._opener.home, self._report)
            rounds = writers[reply.suite].write(reply.suite, reply.case, len(reply.tokens)).rounds
            verifying = sum(self._passes(one.k + 1) for one in rounds)
            # In the same proportion as they ran, since the device's speed may have drifted.
            seconds = (
                verifying * sum(one.seconds for one in rounds) / sum(one.seconds - one.draft_seconds for one in rounds)
            )
            outcomes.append(Outcome(seconds, sum(one.k for one in rounds), sum(one.accepted for one in rounds)))
        return outcomes

    def _predict(
        self,
        source: DraftSource,
        kind: str,
        outcomes: Sequence[Outcome],
        step_seconds: float | None = None,
        shared_tokens: float | None = None,
    ) -> Prediction:
        by_suite: dict[str, list[float]] = {}
        for reply, outcome in zip(self._written, outcomes, strict=True):
            by_suite.setdefault(reply.suite, []).append((len(reply.tokens) - 1) * self._passes(1) / outcome.seconds)
        speedups = {suite: statistics.median(ratios) for suite, ratios in by_suite.items()}
        drafted, places = sum(one.drafted for one in outcomes), sum(one.places for one in outcomes)
        acceptance = sum(one.accepted for one in outcomes) / drafted if drafted else None
        agreement = sum(one.right for one in outcomes) / places if places else None
        return Prediction(source, kind, speedups, acceptance, agreement, step_seconds, shared_tokens)
