"""A reply, produced as it is read."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

from edgespec.backends.base import Vocabulary
from edgespec.decoding.loop import Origin, Round
from edgespec.text.stream import TextStream

FinishReason = Literal["stop", "length", "cancelled"]


@dataclass
class Stats:
    prompt_tokens: int = 0
    cached_tokens: int = 0  # of the prompt, not computed again
    completion_tokens: int = 0
    rounds: int = 0  # verifying passes, after the prompt's
    drafted: int = 0
    accepted: int = 0
    prompt_seconds: float = 0.0
    decode_seconds: float = 0.0  # from the first token to the last, less any wait for the reader
    cpu_seconds: float = 0.0
    exact: bool = False
    kernels: str = "stock"
    seed: int | None = None  # None when greedy
    k_counts: dict[int, int] = field(default_factory=dict)  # rounds, by the number of tokens drafted


class Piece(str):
    """Streamed text. `origin` is "drafted", "corrected" or "verifier", after the token that completed it."""

    origin: Origin = "verifier"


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
        engine_lock: AbstractContextManager[object],
        on_finish: Callable[["Reply"], None],
    ) -> None:
        self._rounds, self._vocabulary, self._stream = rounds, vocabulary, TextStream(stops)
        self._stats, self._cancellation, self._engine_lock = stats, cancellation, engine_lock
        self._on_finish = on_finish
        self._pieces: list[Piece] = []
        self._tokens: list[int] = []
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
    def finish_reason(self) -> FinishReason:
        return self._wait()

    @property
    def stats(self) -> Stats:
        self._wait()
        return self._stats

    def _wait(self) -> FinishReason:
        while self._finish_reason is None:
            self._advance()
        return self._finish_reason

    def _advance(self) -> None:
        with self._engine_lock:
            if self._finish_reason is not None:
                return
            stats, first = self._stats, not self._tokens
            began, cpu_began = time.perf_counter(), time.process_time()
            try:
                latest = None if self._cancellation.is_set() else next(self._rounds, None)
                reason = self._take(latest) if latest else "cancelled" if self._cancellation.is_set() else "length"
            except BaseException:
                self._finish_reason = "cancelled"  # what was streamed so far stays readable
                raise
            stats.cpu_seconds += time.process_time() - cpu_began
            if first:
                stats.prompt_seconds += time.perf_counter() - began
            else:
                stats.decode_seconds += time.perf_counter() - began
            if reason:
                self._add_piece(self._stream.finish(), "verifier")
                self._finish_reason = reason
                self._on_finish(self)

    def _take(self, latest: Round) -> FinishReason | None:
        stats = self._stats
        if self._tokens:
            stats.rounds += 1
            stats.drafted += latest.drafted
            stats.k_counts[latest.drafted] = stats.k_counts.get(latest.drafted, 0) + 1
        for index, token in enumerate(latest.tokens):
            if self._vocabulary.ends_reply(token):
                return "stop"
            self._tokens.append(token)
            stats.completion_tokens += 1
            stats.accepted += latest.origin(index) == "drafted"
            self._add_piece(self._stream.push(self._vocabulary.piece(token)), latest.origin(index))
            if self._stream.stopped:
                return "stop"
        return None

    def _add_piece(self, text: str, origin: Origin) -> None:
        if text:
            piece = Piece(text)
            piece.origin = origin
            self._pieces.append(piece)
