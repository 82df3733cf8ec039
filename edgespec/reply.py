"""A reply, produced as it is read."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from edgespec.backends.base import Vocabulary
from edgespec.decoding.logprobs import Logprob, Scores
from edgespec.decoding.loop import Origin, Round
from edgespec.power.trace import TracedRound
from edgespec.power.turns import Bill, Turns
from edgespec.text.stream import TextStream

FinishReason = Literal["stop", "length", "cancelled"]

# Energy is called measured if a meter covered at least this much of the reply's time.
_MEASURED_SHARE = 0.9


@dataclass
class Stats:
    prompt_tokens: int = 0
    cached_tokens: int = 0  # of the prompt, not computed again
    completion_tokens: int = 0
    rounds: int = 0  # verifying passes, after the prompt's
    drafted: int = 0
    accepted: int = 0
    prediction_accepted: int = 0  # of the prediction's tokens, those that the reply bore out
    prediction_rejected: int = 0  # and the rest
    prompt_seconds: float = 0.0
    decode_seconds: float = 0.0  # from the first token to the last, less any wait for the reader
    cpu_seconds: float = 0.0
    exact: bool = False
    kernels: str = "stock"
    seed: int | None = None  # None when greedy
    k_counts: dict[int, int] = field(default_factory=dict)  # rounds, by the number of tokens drafted
    acceptance: float | None = None  # of a guess whose forerunners were accepted
    break_even: float | None = None  # the acceptance below which drafting costs more than it saves, on this device
    drafter_parked: bool = False
    joules: float = 0.0  # like cpu_seconds, the prompt's included
    joules_per_token: float | None = None
    energy: Literal["measured", "estimated"] = "estimated"
    power_mode: str | None = None  # at the end
    power_reason: str | None = None
    mode_counts: dict[str, int] = field(default_factory=dict)  # rounds, by mode
    thread_counts: dict[str, int] = field(default_factory=dict)  # rounds, by crew: "4", "2 fast", "4 efficient"
    rested_seconds: float = 0.0  # of prompt_seconds and decode_seconds, to stay under a temperature or a wattage


class Piece(str):
    """Streamed text. `origin` is "drafted", "corrected" or "verifier", after the token that completed it."""

    origin: Origin = "verifier"
    logprobs: Sequence[Logprob] = ()  # if asked for, of the tokens since the last piece


class Reply:
    """Iterate to stream it, or read `text`, `tokens`, `finish_reason` or `stats` to wait for all of it."""

    def __init__(
        self,
        rounds: Iterator[Round],
        *,
        vocabulary: Vocabulary,
        stops: Sequence[str],
        stats: Stats,
        cancellation: threading.Event,
        turns: Turns,
        interrupted: Callable[[], bool],
        on_ending: Callable[[], None],
        on_finish: Callable[["Reply"], None],
    ) -> None:
        """`interrupted` says whether a rest should end early. `on_ending` may add to the stats."""
        self._rounds, self._vocabulary, self._stream = rounds, vocabulary, TextStream(stops)
        self._stats, self._cancellation, self._turns = stats, cancellation, turns
        self._interrupted, self._on_ending, self._on_finish = interrupted, on_ending, on_finish
        self._trace: list[TracedRound] = []
        self._measured_seconds = 0.0
        self._pieces: list[Piece] = []
        self._tokens: list[int] = []
        self._logprobs: list[Logprob] = []
        self._logprobs_streamed = 0
        self._finish_reason: FinishReason | None = None

    def cancel(self) -> None:
        """Stop after the pass in hand, keeping the text so far. Safe from any thread."""
        self._cancellation.set()

    def __iter__(self) -> Iterator[Piece]:
        index = 0
        # In this order, or another reader could add the last pieces between the two tests.
        while self._finish_reason is None or index < len(self._pieces):
            if index == len(self._pieces):
                self._advance()
                continue
            yield self._pieces[index]
            index += 1

    @property
    def text(self) -> str:
        return "".join(self)

    @property
    def tokens(self) -> list[int]:
        """Without the end-of-text token, but with those that spelled a stop string."""
        self._wait()
        return list(self._tokens)

    @property
    def logprobs(self) -> list[Logprob]:
        """One for each of `tokens`, if they were asked for."""
        self._wait()
        return list(self._logprobs)

    @property
    def finish_reason(self) -> FinishReason:
        return self._wait()

    @property
    def stats(self) -> Stats:
        self._wait()
        return self._stats

    @property
    def trace(self) -> list[TracedRound]:
        """Each round after the prompt's, so far. It doesn't wait."""
        return list(self._trace)

    def _wait(self) -> FinishReason:
        while self._finish_reason is None:
            self._advance()
        return self._finish_reason

    def _advance(self) -> None:
        turns = self._turns
        with turns.lock:
            rested = turns.rest(self._interrupted)
            if self._finish_reason is not None:
                return
            try:
                reason = self._take_turn(rested)
            except BaseException:
                self._finish_reason = "cancelled"  # what was streamed so far stays readable
                raise
            if reason:
                self._finish(reason)

    def _take_turn(self, rested: float) -> FinishReason | None:
        first, accepted = not self._tokens, self._stats.accepted
        if self._cancellation.is_set():  # the engine may be closed, so its models are left alone
            self._charge(Bill("round", bool, rested=rested), first)
            return "cancelled"
        with self._turns.work("prompt" if first else "round", self._interrupted, rested) as bill:
            latest = next(self._rounds, None)
            reason = self._take(latest) if latest else "cancelled" if self._cancellation.is_set() else "length"
            bill.round = None if first else latest
        self._charge(bill, first)
        if bill.round:
            self._record(bill, bill.round, self._stats.accepted - accepted)
        return reason

    def _charge(self, bill: Bill, first: bool) -> None:
        stats = self._stats
        if first:
            stats.prompt_seconds += bill.seconds + bill.rested
        else:
            stats.decode_seconds += bill.seconds + bill.rested
        stats.cpu_seconds += bill.cpu_seconds
        stats.rested_seconds += bill.rested
        stats.joules += bill.joules
        self._measured_seconds += bill.measured_seconds

    def _record(self, bill: Bill, latest: Round, accepted: int) -> None:
        stats, mode, crew = self._stats, self._turns.governor.mode, bill.crew
        stats.rounds += 1
        stats.drafted += latest.drafted
        stats.k_counts[latest.drafted] = stats.k_counts.get(latest.drafted, 0) + 1
        stats.mode_counts[mode] = stats.mode_counts.get(mode, 0) + 1
        stats.thread_counts[crew.name] = stats.thread_counts.get(crew.name, 0) + 1
        self._trace.append(bill.traced(latest, accepted, mode))

    def _finish(self, reason: FinishReason) -> None:
        stats, governor = self._stats, self._turns.governor
        if self._measured_seconds > _MEASURED_SHARE * (stats.prompt_seconds + stats.decode_seconds):
            stats.energy = "measured"
        stats.joules_per_token = stats.joules / stats.completion_tokens if stats.completion_tokens else None
        if governor.mode:
            stats.power_mode, stats.power_reason = governor.mode, governor.reason
        self._add_piece(self._stream.finish(), "verifier")
        self._on_ending()
        self._finish_reason = reason
        self._on_finish(self)

    def _take(self, latest: Round) -> FinishReason | None:
        stats = self._stats
        for index, token in enumerate(latest.tokens):
            if self._vocabulary.ends_reply(token):
                return "stop"
            self._tokens.append(token)
            if latest.scores:
                self._logprobs.append(self._spelled(latest.scores[index]))
            stats.completion_tokens += 1
            stats.accepted += latest.origin(index) == "drafted"
            self._add_piece(self._stream.push(self._vocabulary.piece(token)), latest.origin(index))
            if self._stream.stopped:
                return "stop"
        return None

    def _spelled(self, scores: Scores) -> Logprob:
        picked, *top = (Logprob(token, self._vocabulary.piece(token), value) for token, value in scores)
        return picked._replace(top=tuple(top))

    def _add_piece(self, text: str, origin: Origin) -> None:
        if text:
            piece = Piece(text)
            piece.origin, piece.logprobs = origin, tuple(self._logprobs[self._logprobs_streamed :])
            self._logprobs_streamed = len(self._logprobs)
            self._pieces.append(piece)
