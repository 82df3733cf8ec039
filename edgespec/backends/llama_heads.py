"""Multi-token prediction: layers that draft from the verifier's hidden state, offered as a drafter's back end.

A step takes a token and the hidden state before it, and gives logits and a guess at the next hidden state. The
verifier has the true states of the tokens that it holds; past those, a draft goes on from the guessed ones.
"""

import abc
import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

from edgespec.backends.base import MAX_WIDTH, Logits, Placement, State, grown_capacity
from edgespec.backends.llama import LlamaBackend, identity_of
from edgespec.backends.llama_context import Hidden, LlamaContext
from edgespec.backends.llama_library import BUILD, llama
from edgespec.backends.llama_model import LlamaModel, binds_heads
from edgespec.errors import EdgespecError, InputError

# An assistant's attention reads the verifier's cache, so its heads have to be of the same size.
_SHARED_SIZES = ("attention.key_length", "attention.key_length_swa")


class Heads(abc.ABC):
    """Implements `LoadedBackend`, for contexts that start with the verifier's."""

    name = "llama"
    widths: Sequence[int] = ()
    can_rewind, can_branch = True, False
    inexact_reason = plain_reason = ""
    placement: Placement | None = None
    max_width = MAX_WIDTH

    def __init__(self, verifier: LlamaBackend, path: Path, identity: str) -> None:
        self._verifier, self.path, self.identity = verifier, path, f"{identity} beside {verifier.identity}"
        self.vocabulary, self.kernels, self.threads = verifier.vocabulary, verifier.kernels, verifier.threads
        self.context_limit, self.trained_context = verifier.context_limit, verifier.trained_context
        self.batch_size, self.native_seconds = verifier.batch_size, 0.0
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
                self.verify([0], [-1])  # packs the weights
            except EdgespecError as error:
                raise InputError(f"{path.name} can't draft for {verifier.path.name}: {error}") from error
            self._closer = closer.pop_all()
        verifier.closer.callback(self.close)

    @abc.abstractmethod
    def _load(self, closer: contextlib.ExitStack) -> int:
        """The model that holds the layers."""

    @abc.abstractmethod
    def reserve(self, length: int) -> None:
        """Have a context open that is large enough."""

    @abc.abstractmethod
    def _still_valid(self) -> list[int]:
        """The tokens that need no step, now that the verifier has moved on."""

    @abc.abstractmethod
    def _run(self, tokens: Sequence[int], start: int, hidden: Hidden) -> tuple[Logits, Hidden]:
        """Given the state before each token, the logits and the guessed state after the last."""

    @abc.abstractmethod
    def _timed_pass(self, tokens: Sequence[int], hidden: Hidden) -> Logits:
        """The work of catching up by this many tokens."""

    @property
    def tokens(self) -> list[int]:
        verifier = self._verifier
        if (self._passes, self._known) != (verifier.passes, len(verifier.tokens)):
            self._tokens, self._guessed = self._still_valid(), []
            self._passes, self._known = verifier.passes, len(verifier.tokens)
        return self._tokens

    @tokens.setter
    def tokens(self, tokens: list[int]) -> None:
        self._tokens = tokens

    def feed(self, tokens: Sequence[int]) -> Logits:
        self.reserve(len(self.tokens) + len(tokens))
        began = time.perf_counter()
        while tokens:
            start = len(self.tokens)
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

    def rewind(self, length: int) -> None:
        del self.tokens[length:]
        del self._guessed[max(0, length - self._known) :]

    def verify(self, tokens: Sequence[int], parents: Sequence[int]) -> Logits:
        """Only for timing a width, as heads check no drafts: every row is the last token's."""
        self.reserve(len(self.tokens) + len(tokens))
        logits = self._timed_pass(tokens, np.ones((len(tokens), self._verifier.context.hidden_size), np.float32))
        return np.broadcast_to(logits, (len(tokens), logits.size))

    def keep(self, rows: Sequence[int]) -> NoReturn:
        raise EdgespecError("heads can only draft")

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

    def share_cores(self) -> None:  # noqa: B027 (its threads are the verifier's)
        pass

    def pass_size(self) -> None:
        return None

    def can_save(self, length: int) -> bool:
        return False

    def save(self) -> NoReturn:
        raise EdgespecError("heads have no state to save")

    def restore(self, state: State, tokens: Sequence[int]) -> NoReturn:
        raise EdgespecError("heads have no state to restore")

    def close(self) -> None:
        self._closer.close()


class Assistant(Heads):
    """Gemma 4's, in a file of its own. It reads the verifier's cache, writes none, and stays at one position."""

    def __init__(self, verifier: LlamaBackend, path: Path) -> None:
        super().__init__(verifier, path, identity_of(path, None))

    def _load(self, closer: contextlib.ExitStack) -> int:
        verifier = self._verifier
        model = LlamaModel(self.path, hooked=bool(verifier.plan.hook), repack=True, offload=verifier.offload)
        closer.callback(model.close)
        if misfit := _misfit(model, verifier.model):
            raise InputError(f"{self.path.name} can't draft for {verifier.path.name}: {misfit}")
        verifier.keep_hidden_states()
        return model.handle

    def _still_valid(self) -> list[int]:
        return list(self._verifier.tokens)

    def _run(self, tokens: Sequence[int], start: int, hidden: Hidden) -> tuple[Logits, Hidden]:
        assert self._context
        self._verifier.rewind(self._known)  # or it would see the cells of rejected drafts
        return self._context.decode(tokens[-1:], self._known, 1, hidden=hidden[-1:])[0], self._context.last_hidden(1)

    def reserve(self, length: int) -> None:
        verifier = self._verifier
        # llama.cpp looks for a free cell, although the assistant writes none.
        verifier.reserve(min(len(verifier.tokens) + 1, self.context_limit))
        if self._context and self._context.handle:  # it is closed when the verifier's cache grows
            return
        # A context that shares a cache starts by emptying it.
        tokens, state = list(verifier.tokens), verifier.save() if verifier.tokens else None
        verifier.rewind(0)
        self._open_context(verifier.context.capacity, verifier.context)
        if state is not None:
            verifier.restore(state, tokens)

    def _timed_pass(self, tokens: Sequence[int], hidden: Hidden) -> Logits:
        return [self._run([token], len(self.tokens), hidden)[0] for token in tokens][-1]


class InnerHeads(Heads):
    """A layer in the verifier's own file, with a cache of its own that pairs each token with the state before it."""

    def __init__(self, verifier: LlamaBackend) -> None:
        super().__init__(verifier, verifier.path, "heads")

    def _load(self, closer: contextlib.ExitStack) -> int:
        if not self._verifier.has_heads:
            raise InputError(f"{self.path.name} has no multi-token-prediction heads that llama.cpp can run here")
        return self._verifier.model.handle

    def _still_valid(self) -> list[int]:
        """Cells made from guessed states are made again from true ones, even if their tokens were accepted."""
        return self._tokens[: min(self._known + 1, len(self._verifier.tokens))]

    def _run(self, tokens: Sequence[int], start: int, hidden: Hidden) -> tuple[Logits, Hidden]:
        assert self._context
        self._context.drop_from(start)
        return self._context.decode(tokens, start, 1, hidden=hidden)[0], self._context.last_hidden(len(tokens))[-1:]

    def reserve(self, length: int) -> None:
        capacity = self._context.capacity if self._context else 0
        if length <= capacity:
            return
        held, least = self.tokens, self._verifier.context.capacity
        self._open_context(least if length <= least else grown_capacity(capacity, length, self.context_limit))
        self._tokens, self._guessed = [], []
        for start in range(0, len(held), self.batch_size):
            self.feed(held[start : start + self.batch_size])

    def _timed_pass(self, tokens: Sequence[int], hidden: Hidden) -> Logits:
        return self._run(tokens, len(self.tokens), hidden)[0]


def open_heads(verifier: LlamaBackend, assistant: Path | None) -> Heads:
    if not binds_heads():
        raise InputError(f"multi-token prediction needs llama-cpp-python 0.3.38, and this is {BUILD.split()[0]}")
    return Assistant(verifier, assistant) if assistant else InnerHeads(verifier)


def _misfit(assistant: LlamaModel, verifier: LlamaModel) -> str:
    """llama.cpp would stop the process on any of these."""
    if (assistant.architecture, verifier.architecture) != ("gemma4-assistant", "gemma4"):
        return f"their architectures are {assistant.architecture} and {verifier.architecture}, not Gemma 4's"
    ours, theirs = _sizes(assistant), _sizes(verifier)
    differing = next((name for name in ours if ours[name] != theirs[name]), None)
    return (
        f"it was made for another size ({differing}: {ours[differing]}, not {theirs[differing]})" if differing else ""
    )


def _sizes(model: LlamaModel) -> dict[str, object]:
    return {
        "hidden state": llama.llama_model_n_embd_out(model.handle),
        "vocabulary": llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model.handle)),
        "key heads": llama.llama_model_n_head_kv(model.handle),
        **{key: model.metadata(key) for key in _SHARED_SIZES},
    }
