"""Scoring texts that we supply with the verifier, instead of letting it write."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NoReturn

import numpy as np

from edgespec.backends.base import Logits, hold, prefill
from edgespec.backends.tokenizer import encode_within_text
from edgespec.engine import sequence
from edgespec.engine.core import EngineCore
from edgespec.engine.reply import Reply
from edgespec.engine.request import Prompt, RequestOptions
from edgespec.errors import Cancelled, EdgespecError, InputError
from edgespec.system.cancellation import Cancellation
from edgespec.text.messages import Message
from edgespec.text.reply_parser import ReplyLayout

Path = tuple[int, ...]

# An option this many nats below the best is not scored to its end.
REACH = 7.0
# Wider than this, a pass is no longer nearly free, and it is better to see its result before going on.
_CHOICE_WIDTH = 10
# Most quotes end within a few tokens.
_COPY_WIDTH = 4


def log_softmax(logits: Logits) -> Logits:
    shifted: Logits = logits - logits.max()
    if not math.isfinite(total := float(np.exp(shifted).sum())):
        raise EdgespecError("the model gave logits that aren't numbers; its file may be damaged")
    shifted -= math.log(total)
    return shifted


class Scorer:
    """One job's use of an engine's verifier. No result depends on a drafter."""

    def __init__(self, core: EngineCore, cancel: threading.Event | None) -> None:
        self._core, self.cancellation = core, Cancellation(core.unloading, cancel)
        # Only for use in a turn: another thread may free them.
        self.backend, self.tokenizer, self.encoder = core.verifier, core.tokenizer, core.encoder.on_a_fixed_day
        self.on_reply: Callable[[Reply], object] = bool

    def begin(self, messages: Sequence[Message], room: int) -> tuple[list[int], list[int]]:
        """The tokens up to the assistant's turn, and the start of them that doesn't depend on the last message.

        That start may be kept on disk, so only the last message may hold a user's text. `room` more tokens must fit.
        """
        with self.turn():
            tokens = self.encoder.chat(messages)
            self._check_fits(len(tokens) + room)
            prefix = self.encoder.shared_prefix(messages[:-1], tokens)
            if self._core.conversations:
                self._core.conversations.switch_to(tokens)
            self.backend.reserve(len(tokens) + room)
            self._core.restore_prefix(self.backend, prefix, self.cancellation.is_set)
        return tokens, prefix

    def write(self, context: list[int], prefix: list[int], options: RequestOptions) -> Reply:
        """A reply, with drafts, to tokens that start with what `begin` gave."""
        prompt = Prompt(context, prefix, ReplyLayout(is_held=options.holds_answer))
        with self._core.turn():
            reply = Reply(sequence.Sequence(self._core, prompt, options, self.cancellation))
        self.on_reply(reply)
        return reply

    @property
    def takes_predictions(self) -> bool:
        return self._core.scheduler is not None

    def encode(self, text: str) -> list[int]:
        with self.turn():
            return encode_within_text(self.tokenizer, text)

    def pieces(self, tokens: Sequence[int]) -> list[bytes]:
        with self.turn():
            return [self.tokenizer.piece(token) for token in tokens]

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

        with self.turn():
            self._check_fits(len(context) + max(map(len, paths)))
            score_after((), self._prefill(context))
            while True:
                floor = max((scores[path] for path in paths if path in scores), default=-math.inf) - REACH
                waiting = [path for path in paths if path not in scores and bound(path) >= floor]
                if not waiting:
                    return [scores[path] if scores.get(path, -math.inf) >= floor else -math.inf for path in paths]
                waiting.sort(key=bound, reverse=True)
                likely = [path for path in waiting if bound(path) >= bound(waiting[0]) - REACH]
                for path, logits in self._logits_along(context, likely):
                    score_after(path, logits)

    def pick(
        self, context: list[int], options: Sequence[Sequence[int]], guess: Sequence[int], bias: Mapping[int, float]
    ) -> tuple[int, list[float]]:
        """Decode greedily, held to the options, none of which may start another. It costs far less than `choose`.

        Return the option's index, and the log-probability of each of its tokens up to the one that settled it.
        The drafts are `guess`, and once the verifier leaves that, whatever the remaining options go on with.
        """
        left, path, scores = list(range(len(options))), list[int](), list[float]()
        while len(left) > 1 or not scores:
            following = guess if list(guess[: len(path)]) == path else max((options[at] for at in left), key=len)
            width = _CHOICE_WIDTH if following is guess else _COPY_WIDTH
            draft = list(following[len(path) : -1][: width - 1])
            if draft:
                rows = self.check([*context, *path], draft)
            else:
                with self.turn():
                    self._check_fits(len(context) + len(path))
                    rows = self._prefill([*context, *path])[np.newaxis].copy()
            for logits, drafted in zip(rows, [*draft, None], strict=True):
                chances = log_softmax(logits)
                allowed = sorted({options[at][len(path)] for at in left})
                token = max(allowed, key=lambda one: chances[one] + bias.get(one, 0.0))
                left = [at for at in left if options[at][len(path)] == token]
                path.append(token)
                scores.append(float(chances[token]))
                if token != drafted or len(left) == 1:
                    break
        return left[0], scores

    def _logits_along(self, context: list[int], paths: list[Path]) -> Iterator[tuple[Path, Logits]]:
        """One pass over the first path, and over as many more as fit beside it."""
        backend = self.backend
        if len(paths[0]) > _CHOICE_WIDTH or len(context) + _CHOICE_WIDTH > backend.context_limit:
            for depth in range(1, len(paths[0])):
                yield paths[0][:depth], self._prefill([*context, *paths[0][:depth]])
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
        with self.turn():
            self._check_fits(len(context) + len(draft))
            self._hold(context[:-1])
            logits = self.backend.verify([context[-1], *draft], range(-1, len(draft))).copy()
            self.backend.keep(range(len(draft) + 1))
        return logits

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Held around each use of the verifier."""
        lock, cancelled = self._core.lock, self.cancellation.is_set
        with lock.condition:
            rested = lock.rest(cancelled)
            with self._core.turn(), lock.work("scoring", rested):
                self.raise_if_cancelled()
                yield

    def raise_if_cancelled(self) -> None:
        if self.cancellation.is_set():
            self._stop()

    def _hold(self, tokens: list[int]) -> None:
        if not hold(self.backend, tokens, self.cancellation.is_set):
            self._stop()

    def _prefill(self, context: list[int]) -> Logits:
        logits = prefill(self.backend, context, self.cancellation.is_set)
        return self._stop() if logits is None else logits

    def _stop(self) -> NoReturn:
        raise Cancelled("the work was cancelled")

    def _check_fits(self, length: int) -> None:
        if length > self.backend.context_limit:
            raise InputError(f"this needs a context of {length} tokens, and the model has {self.backend.context_limit}")
