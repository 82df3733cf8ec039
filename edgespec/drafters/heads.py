"""Multi-token prediction: layers that draft from the verifier's hidden state.

A step takes a token and the hidden state before it, and gives logits and a guess at the next hidden state. The
verifier has the true states of the tokens that it holds; past those, a draft goes on from the guessed ones.
"""

import abc
import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edgespec.backends.base import MAX_WIDTH, Logits, grown_capacity, shared_length
from edgespec.backends.calibration import DRAFTER_SECONDS, WIDTHS, time_widths
from edgespec.backends.llama.backend import LlamaBackend, identity_of
from edgespec.backends.llama.context import Hidden, LlamaContext
from edgespec.backends.llama.library import llama
from edgespec.backends.llama.model import LlamaModel
from edgespec.backends.profile import DeviceProfile
from edgespec.drafters.base import Context, DraftModel, DraftRequest, DraftSource
from edgespec.errors import EdgespecError, InputError

# An assistant's attention reads the verifier's cache, so its heads have to be of the same size.
_SHARED_SIZES = ("attention.key_length", "attention.key_length_swa")


class Heads(DraftModel):
    """They draft only for contexts that start with the tokens that the verifier holds."""

    kind = "heads"
    serial_share = 1.0
    native_seconds: float = 0.0
    threads: int = 1

    def __init__(self, verifier: LlamaBackend, home: Path, source: DraftSource = "mtp") -> None:
        path, identity = (source, identity_of(source, None)) if isinstance(source, Path) else (verifier.path, "heads")
        self._verifier, self.source, self._path, self.threads = verifier, source, path, verifier.threads
        self.profile = DeviceProfile.read(home, f"{identity} beside {verifier.identity}")
        self._tokens: list[int] = []
        self._known = 0  # how many tokens the verifier held when last looked at
        self._passes = -1
        self._guessed: list[Hidden] = []  # the states from position `_known` on
        self._context: LlamaContext | None = None
        with contextlib.ExitStack() as closer:
            hook = verifier.plan.hook and verifier.plan.hook.borrower()
            if hook:
                closer.callback(hook.close)
            self._plan = verifier.plan._replace(model=self._load(closer), hook=hook, snapshots=0, drafts=True)
            closer.callback(self._close_context)
            try:
                self._dry_run(1)  # packs the weights
            except EdgespecError as error:
                raise InputError(f"{path.name} can't draft for {verifier.path.name}: {error}") from error
            self._closer = closer.pop_all()
        verifier.closer.callback(self.close)

    @abc.abstractmethod
    def _load(self, closer: contextlib.ExitStack) -> int:
        """The model that holds the layers."""

    @abc.abstractmethod
    def _reserve(self, length: int) -> None:
        """Have a context open that is large enough."""

    @abc.abstractmethod
    def _still_valid(self) -> list[int]:
        """The tokens that need no step, now that the verifier has moved on."""

    @abc.abstractmethod
    def _run(self, tokens: Sequence[int], start: int, hidden: Hidden) -> tuple[Logits, Hidden]:
        """Given the state before each token, the logits and the guessed state after the last."""

    def _timed_pass(self, tokens: Sequence[int], hidden: Hidden) -> None:
        """The work of feeding this many tokens."""
        self._run(tokens, len(self._held()), hidden)

    def _held(self) -> list[int]:
        verifier = self._verifier
        if (self._passes, self._known) != (verifier.passes, len(verifier.tokens)):
            self._tokens, self._guessed = self._still_valid(), []
            self._passes, self._known = verifier.passes, len(verifier.tokens)
        return self._tokens

    def begin(self, request: DraftRequest) -> None:
        self._reserve(min(request.length, self._verifier.context_limit))

    def lag(self, context: Context) -> int | None:
        fits = len(context) <= self._verifier.context_limit
        return max(1, len(context) - shared_length(self._held(), context)) if fits else None

    def logits_after(self, context: Context, cancelled: Callable[[], bool] = bool) -> Logits | None:
        kept, logits = min(shared_length(self._held(), context), len(context) - 1), None
        del self._tokens[kept:], self._guessed[max(0, kept - self._known) :]
        for start in range(kept, len(context), self._verifier.batch_size):
            if cancelled():
                return None
            logits = self._feed(context[start : start + self._verifier.batch_size])
        return logits

    def _feed(self, tokens: Sequence[int]) -> Logits:
        self._reserve(len(self._held()) + len(tokens))
        began = time.perf_counter()
        while tokens:
            start = len(self._held())
            count = max(1, min(len(tokens), self._known + 1 - start))  # those whose states the verifier has
            logits, guessed = self._run(tokens[:count], start, self._states_before(start, count))
            if start + count > self._known:
                self._guessed.append(guessed.copy())
            self._tokens.extend(tokens[:count])
            tokens = tokens[count:]
        self.native_seconds += time.perf_counter() - began
        return logits

    def _states_before(self, start: int, count: int) -> Hidden:
        if start > self._known:
            return self._guessed[start - 1 - self._known]
        hidden = self._verifier.hidden
        assert hidden is not None
        if start:
            return hidden[start - 1 : start - 1 + count]
        return np.concatenate([np.zeros_like(hidden[:1]), hidden[: count - 1]])

    def reset(self) -> None:
        self._tokens, self._guessed, self._passes = [], [], -1

    def step_seconds(self) -> list[float]:
        known, widest = self.profile.pass_seconds, min(MAX_WIDTH, self._verifier.context_limit - len(self._held()))
        if str(self.threads) not in known:
            widths = [width for width in WIDTHS if width <= widest]
            known[str(self.threads)] = time_widths(self._dry_run, widths, MAX_WIDTH, DRAFTER_SECONDS)
        return known[str(self.threads)]

    def _dry_run(self, width: int) -> None:
        self._reserve(len(self._held()) + width)
        self._timed_pass([0] * width, np.ones((width, self._verifier.context.hidden_size), np.float32))

    def _open_context(self, capacity: int, lender: LlamaContext | None = None) -> None:
        context = LlamaContext(self._plan, capacity, self.threads, lender)
        self._close_context()
        context.give_hidden(every_token=True)  # of a wide pass, an inner head would give the first row, not the last
        if hook := self._plan.hook:
            hook.begin_context(owns_cache=not self._verifier.stock_attention_reason)
        self._context = context

    def _close_context(self) -> None:
        if self._context:
            self._context.close()

    def set_threads(self, count: int) -> None:
        if count != self.threads:
            self.threads = count
            if self._context and self._context.handle:
                self._context.set_threads(count)

    def close(self) -> None:
        self._closer.close()


class Assistant(Heads):
    """Gemma 4's, in a file of its own. It reads the verifier's cache, writes none, and stays at one position."""

    def _load(self, closer: contextlib.ExitStack) -> int:
        verifier = self._verifier
        model = LlamaModel(self._path, hooked=bool(verifier.plan.hook), repack=True, offload=verifier.offload)
        closer.callback(model.close)
        if misfit := _misfit(model, verifier.model):
            raise InputError(f"{self._path.name} can't draft for {verifier.path.name}: {misfit}")
        verifier.keep_hidden_states()
        return model.handle

    def _still_valid(self) -> list[int]:
        return list(self._verifier.tokens)

    def _run(self, tokens: Sequence[int], start: int, hidden: Hidden) -> tuple[Logits, Hidden]:
        assert self._context
        self._verifier.rewind(self._known)  # or it would see the cells of rejected drafts
        return self._context.decode(tokens[-1:], self._known, 1, hidden=hidden[-1:])[0], self._context.last_hidden(1)

    def _reserve(self, length: int) -> None:
        verifier = self._verifier
        # llama.cpp looks for a free cell, although the assistant writes none.
        verifier.reserve(min(len(verifier.tokens) + 1, self._verifier.context_limit))
        if self._context and self._context.handle:  # it is closed when the verifier's cache grows
            return
        # A context that shares a cache starts by emptying it.
        tokens, state = list(verifier.tokens), verifier.save() if verifier.tokens else None
        verifier.rewind(0)
        self._open_context(verifier.context.capacity, verifier.context)
        if state is not None:
            verifier.restore(state, tokens)

    def _timed_pass(self, tokens: Sequence[int], hidden: Hidden) -> None:
        for token in tokens:
            self._run([token], len(self._held()), hidden)


class InnerHeads(Heads):
    """A layer in the verifier's own file, with a cache of its own that pairs each token with the state before it."""

    def _load(self, closer: contextlib.ExitStack) -> int:
        if not self._verifier.has_heads:
            raise InputError(f"{self._path.name} has no multi-token-prediction heads that llama.cpp can run here")
        return self._verifier.model.handle

    def _still_valid(self) -> list[int]:
        """Cells made from guessed states are made again from true ones, even if their tokens were accepted."""
        return self._tokens[: min(self._known + 1, len(self._verifier.tokens))]

    def _run(self, tokens: Sequence[int], start: int, hidden: Hidden) -> tuple[Logits, Hidden]:
        assert self._context
        self._context.drop_from(start)
        return self._context.decode(tokens, start, 1, hidden=hidden)[0], self._context.last_hidden(len(tokens))[-1:]

    def _reserve(self, length: int) -> None:
        capacity = self._context.capacity if self._context else 0
        if length <= capacity:
            return
        held, least = self._held(), self._verifier.context.capacity
        self._open_context(least if length <= least else grown_capacity(capacity, length, self._verifier.context_limit))
        self._tokens, self._guessed = [], []
        for start in range(0, len(held), self._verifier.batch_size):
            self._feed(held[start : start + self._verifier.batch_size])


def _misfit(assistant: LlamaModel, verifier: LlamaModel) -> str:
    """llama.cpp would stop the process on any of these."""
    if (assistant.architecture, verifier.architecture) != ("gemma4-assistant", "gemma4"):
        return f"their architectures are {assistant.architecture} and {verifier.architecture}, not Gemma 4's"
    ours, theirs = _sizes(assistant), _sizes(verifier)
    for name in ours:
        if ours[name] != theirs[name]:
            return f"it was made for another size ({name}: {ours[name]}, not {theirs[name]})"
    return ""


def _sizes(model: LlamaModel) -> dict[str, object]:
    return {
        "hidden state": llama.llama_model_n_embd_out(model.handle),
        "vocabulary": llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model.handle)),
        "key heads": llama.llama_model_n_head_kv(model.handle),
        **{key: model.metadata(key) for key in _SHARED_SIZES},
    }
