"""Reading the verifier's probabilities for texts that we supply, instead of letting it write."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from edgespec.backends.base import Backend, Logits, Vocabulary, catch_up, encode_within_text
from edgespec.cancellation import Cancelled
from edgespec.errors import EdgespecError, InputError
from edgespec.reply import Reply
from edgespec.text.prompt import Message, PromptEncoder

Path = tuple[int, ...]

# An option this many nats below the best is not scored to its end.
REACH = 7.0
# Wider than this, a pass is no longer nearly free, and it is better to see its result before going on.
_CHOICE_WIDTH = 10


def log_softmax(logits: Logits) -> Logits:
    shifted: Logits = logits - logits.max()
    if not math.isfinite(total := float(np.exp(shifted).sum())):
        raise EdgespecError("the model gave logits that aren't numbers; its file may be damaged")
    shifted -= math.log(total)
    return shifted


@dataclass
class Reader:
    """One job's use of an engine's verifier. No drafter takes part, so results can't depend on one."""

    backend: Backend
    vocabulary: Vocabulary  # like the back end, only for use in a turn: another thread may free them
    encoder: PromptEncoder
    turn: Callable[[], AbstractContextManager[object]]  # held around each use of the back end
    cancellation: threading.Event
    restore_prefix: Callable[[list[int], int], object]  # (tokens that may be kept on disk, room to make)
    write: Callable[[list[int], list[int], int, Sequence[str]], Reply]  # (context, prefix, max_tokens, stops)

    def begin(self, messages: Sequence[Message], room: int) -> tuple[list[int], list[int]]:
        """The tokens up to the assistant's turn, and the start of them that doesn't depend on the last message.

        That start may be kept on disk, so only the last message may hold a user's text. `room` more tokens must fit.
        """
        with self._turn():
            tokens = self.encoder.chat(messages)
            self._check_fits(len(tokens) + room)
            prefix = self.encoder.shared_prefix(messages[:-1], tokens)
            self.restore_prefix(prefix, len(tokens) + room)
        return tokens, prefix

    def encode(self, text: str) -> list[int]:
        with self._turn():
            return encode_within_text(self.vocabulary, text)

    def pieces(self, tokens: Sequence[int]) -> list[bytes]:
        with self._turn():
            return [self.vocabulary.piece(token) for token in tokens]

    def choose(self, context: list[int], options: Sequence[Sequence[int]]) -> list[float]:
        """Each option's log-probability after `context`; minus infinity if that is over REACH below the best's."""
        paths = [tuple(option) for option in options]
        following: dict[Path, set[int]] = {}
        for path in paths:
            for depth, token in enumerate(path):
                following.setdefault(path[:depth], set()).add(token)
        scores: dict[Path, float] = {(): 0.0}

        def score_after(path: Path, logits: Logits) -> None:
            chances = log_softmax(logits)
            scores.update({(*path, token): scores[path] + float(chances[token]) for token in following[path]})

        def bound(path: Path) -> float:
            return next(scores[path[:depth]] for depth in range(len(path), -1, -1) if path[:depth] in scores)

        with self._turn():
            self._check_fits(len(context) + max(map(len, paths)))
            score_after((), self._catch_up(context))
            while True:
                floor = max((scores[path] for path in paths if path in scores), default=-math.inf) - REACH
                waiting = [path for path in paths if path not in scores and bound(path) >= floor]
                if not waiting:
                    return [scores[path] if scores.get(path, -math.inf) >= floor else -math.inf for path in paths]
                waiting.sort(key=bound, reverse=True)
                likely = [path for path in waiting if bound(path) >= bound(waiting[0]) - REACH]
                for path, logits in self._logits_along(context, likely):
                    score_after(path, logits)

    def _logits_along(self, context: list[int], paths: list[Path]) -> Iterator[tuple[Path, Logits]]:
        """One pass over the first path, and over as many more as fit beside it."""
        backend = self.backend
        if len(paths[0]) > _CHOICE_WIDTH or len(context) + _CHOICE_WIDTH > backend.context_limit:
            for depth in range(1, len(paths[0])):
                yield paths[0][:depth], self._catch_up([*context, *paths[0][:depth]])
            return
        rows: dict[Path, int] = {(): 0}
        for path in paths:
            added = [path[:depth] for depth in range(1, len(path)) if path[:depth] not in rows]
            straight = not added or rows[added[0][:-1]] == len(rows) - 1
            if len(rows) + len(added) <= _CHOICE_WIDTH and (straight or backend.can_branch):
                rows.update({step: row for row, step in enumerate(added, len(rows))})
        self._hold(context[:-1])
        tokens = [path[-1] if path else context[-1] for path in rows]
        logits = backend.verify(tokens, [rows[path[:-1]] if path else -1 for path in rows])
        yield from ((path, logits[row]) for path, row in rows.items() if path)

    def check(self, context: list[int], draft: Sequence[int]) -> Logits:
        """One pass: the logits before each token of `draft` and after the last, [len(draft) + 1, vocabulary]."""
        with self._turn():
            self._check_fits(len(context) + len(draft))
            self._hold(context[:-1])
            logits = self.backend.verify([context[-1], *draft], range(-1, len(draft))).copy()
            self.backend.keep(range(len(draft) + 1))
        return logits

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self.turn():
            self.raise_if_cancelled()
            yield

    def raise_if_cancelled(self) -> None:
        if self.cancellation.is_set():
            self._stop()

    def _hold(self, tokens: list[int]) -> None:
        backend = self.backend
        if backend.can_rewind and backend.tokens[: len(tokens)] == tokens:
            backend.rewind(len(tokens))
        elif backend.tokens != tokens:
            self._catch_up(tokens)

    def _catch_up(self, context: list[int]) -> Logits:
        logits = catch_up(self.backend, context, self.cancellation.is_set)
        return self._stop() if logits is None else logits

    def _stop(self) -> NoReturn:
        raise Cancelled("the work was cancelled")

    def _check_fits(self, length: int) -> None:
        if length > self.backend.context_limit:
            raise InputError(f"this needs a context of {length} tokens, and the model has {self.backend.context_limit}")
