"""The ONNX Runtime back end: the tokens that the cache holds, over a runner that suits the graph."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edgespec.backends.base import FIRST_CAPACITY, MAX_WIDTH, Logits, State, branches, grown_capacity
from edgespec.backends.ort.library import failing_as
from edgespec.backends.ort.runners import Runner
from edgespec.backends.profile import DeviceProfile
from edgespec.backends.tokenizer import Tokenizer
from edgespec.errors import EdgespecError, InputError
from edgespec.kernels.pass_size import PassSize


class OnnxBackend:
    """Implements `LoadedBackend`, and closes the runner. With `context` None, the cache grows as far as it can."""

    name = "onnx"
    has_heads = False
    can_rewind = True  # a graph that can't is refused

    def __init__(
        self,
        path: Path,
        runner: Runner,
        tokenizer: Callable[[int], Tokenizer],
        *,
        profile: DeviceProfile,
        threads: int,
        trained_context: int,
        context: int | None,
    ) -> None:
        """`tokenizer` is given the number of logits."""
        self.path, self.threads, self._runner = path, threads, runner
        self.profile, self.identity = profile, profile.identity
        self.kernels, self.inexact_reason = runner.kernels, runner.inexact_reason
        self.widths, self.placement, self.batch_size = runner.widths, runner.placement, runner.batch_size
        self.trained_context = trained_context
        self.context_limit = min(filter(None, (context, trained_context, runner.most_cells)))
        self.tokens: list[int] = []
        self.native_seconds = 0.0
        self.can_branch = False  # until a check has shown that branches give plain decoding's logits
        self._verified: Sequence[int] = ()
        self._capacity = min(FIRST_CAPACITY, self.context_limit)
        try:
            with failing_as(InputError, f"{path} can't be run"):
                runner.grow(self._capacity, 0)
                self._size = runner.run([0], 0, (), 1).shape[-1]
            self.tokenizer = tokenizer(self._size)
            self.plain_reason = self._try_two_tokens()
        except BaseException:
            self.close()
            raise
        self.max_width = MAX_WIDTH if self.plain_reason else min(MAX_WIDTH, self.batch_size)

    def _try_two_tokens(self) -> str:
        """Why drafts can't be checked in one pass. A graph's declared shapes are often too loose to tell."""
        try:
            with failing_as(EdgespecError, ""):
                rows = len(self._runner.run([0, 0], 1, (), 2)) if self.batch_size > 1 else 0
        except EdgespecError:
            rows, self.batch_size = 0, 1
        return ("takes only one token at a time", "gives only the last token's logits", "")[min(rows, 2)]

    def pass_size(self) -> PassSize | None:
        return self._runner.pass_size()

    def set_threads(self, count: int) -> None:
        if self._runner.set_threads(count):
            self.threads = count

    def free_workers(self) -> None:
        self._runner.free_workers()

    def reserve(self, length: int) -> None:
        if length > self._capacity:
            capacity = grown_capacity(self._capacity, length, self.context_limit)
            self._runner.grow(capacity, len(self.tokens))
            self._capacity = capacity

    def feed(self, tokens: Sequence[int]) -> Logits:
        self.reserve(len(self.tokens) + len(tokens))
        for offset in range(0, len(tokens), self.batch_size):
            self._verified = tokens[offset : offset + self.batch_size]
            logits: Logits = self._run(self._verified, len(self.tokens), (), outputs=1)[0]
            self.keep(range(len(self._verified)))
        return logits

    def verify(self, tokens: Sequence[int], parents: Sequence[int]) -> Logits:
        branched = branches(parents, self.can_branch)
        self.reserve(len(self.tokens) + len(tokens))
        if len(tokens) > (1 if self.plain_reason else self.batch_size):
            return self._verify_one_by_one(tokens)
        self._verified = tokens
        return self._run(tokens, len(self.tokens), parents if branched else (), outputs=len(tokens))

    def _verify_one_by_one(self, tokens: Sequence[int]) -> Logits:
        """No use for drafting, but those who only read probabilities still get them."""
        start = len(self.tokens)
        try:
            return np.stack([self.feed([token]).copy() for token in tokens])
        finally:
            self.rewind(start)
            self._verified, self._in_cache = tokens, True

    def keep(self, rows: Sequence[int]) -> None:
        if not self._in_cache:
            began = time.perf_counter()
            self._runner.keep(len(self.tokens), rows)
            self.native_seconds += time.perf_counter() - began
        self.tokens.extend([self._verified[row] for row in rows])

    def rewind(self, length: int) -> None:
        del self.tokens[length:]

    def _run(self, tokens: Sequence[int], start: int, parents: Sequence[int], outputs: int) -> Logits:
        # As a drafter, it may be shown a padding token that only the verifier's vocabulary has.
        tokens, self._in_cache = [token if token < self._size else 0 for token in tokens], False
        began = time.perf_counter()
        with failing_as(EdgespecError, "ONNX Runtime failed in a pass"):
            logits = self._runner.run(tokens, start, parents, outputs)
        self.native_seconds += time.perf_counter() - began
        return logits[-outputs:]

    def can_save(self, length: int) -> bool:
        return length > 0

    def save(self) -> State:
        return self._runner.save(len(self.tokens))

    def restore(self, state: State, tokens: Sequence[int]) -> None:
        self.rewind(0)
        self.reserve(len(tokens))
        if not self._runner.restore(state, len(tokens)):
            raise EdgespecError(f"can't restore the cache: {state.size} bytes are not {len(tokens)} tokens' state")
        self.tokens = list(tokens)

    def close(self) -> None:
        self._runner.close()
