"""The llama.cpp back end, with our kernels inside it or with its own."""

import contextlib
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgespec.backends.base import (
    DEFAULT_CONTEXT,
    FIRST_CAPACITY,
    MAX_WIDTH,
    Checkpointed,
    Interruptible,
    Logits,
    State,
    branches,
    grown_capacity,
)
from edgespec.backends.llama.context import EVERYTHING, VISIBLE, ContextPlan, Hidden, LlamaContext
from edgespec.backends.llama.devices import Offload
from edgespec.backends.llama.library import BUILD, dismiss_workers, ggml, has_accelerator, llama
from edgespec.backends.llama.model import LlamaModel
from edgespec.backends.llama.recurrent import SNAPSHOTS, Recurrence
from edgespec.backends.llama.tokenizer import LlamaTokenizer
from edgespec.backends.profile import DeviceProfile
from edgespec.errors import EdgespecError, InputError
from edgespec.kernels.hook import GraphHook
from edgespec.kernels.library import KernelSet, build_id
from edgespec.kernels.pass_size import PassSize
from edgespec.kernels.pool import ThreadPool

_OUR_BATCH = 128  # our kernels are at full speed by this width
_STOCK_BATCH = 512  # llama.cpp's default
# A BLAS back end claims products from 32 tokens up, and can't run the operations that replace them.
_BATCH_BESIDE_ACCELERATOR = 31


class PackedCopy(NamedTuple):
    """A model file in which the named matrices are already in our kernels' layout."""

    path: Path
    names: Sequence[str]


class Tap(NamedTuple):
    """What a draft head makes of some layers' inputs, to be kept for each token in the cache."""

    identity: str
    layers: Sequence[int]
    width: int
    project: Callable[[Hidden, Hidden], None]  # from [token, layer, the model's width] into [token, width]


def identity_of_file(path: Path) -> str:
    status = path.stat()
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def identity_of(path: Path, kernels: KernelSet | None) -> str:
    """Changes when the file, llama.cpp or the kernels do, so it can key whatever depends on their bits."""
    ours = f"{kernels.name} {build_id()}" if kernels else "stock"
    return f"{identity_of_file(path)} {BUILD} {ours}"


class LlamaBackend(Checkpointed, Interruptible):
    """Implements `LoadedBackend`. With `context` None, the cache grows as far as the model was trained."""

    name = "llama"
    widths: Sequence[int] = ()
    context: LlamaContext

    def __init__(
        self,
        path: Path,
        *,
        kernels: KernelSet | None,
        threads: int,
        context: int | None,
        repack: bool = True,
        packed: PackedCopy | None = None,
        offload: Offload | None = None,
        pool: ThreadPool | None = None,
    ) -> None:
        """`offload` is for stock kernels only."""
        self.path, self.threads, self.offload = path, threads, offload
        self.identity = identity_of(path, kernels) + (f" {offload.name} {offload.layers}" if offload else "")
        self.profile = DeviceProfile(self.identity)
        self.kernels = kernels.name if kernels else "stock"
        self.tokens: list[int] = []
        self.native_seconds = 0.0
        self.first_logits_digest = 0  # on our kernels, the same at every load
        self.can_branch = False  # until a check has shown that branches give plain decoding's bits
        self.stock_attention_reason = ""
        self.passes = 0  # so that heads can tell when their guesses are out of date
        self.hidden: Hidden | None = None  # at each position, the tap's state or the last layer's, if heads want it
        self.tap: Tap | None = None
        self._features: Hidden = np.empty(0, np.float32)  # what the last pass tapped
        self._verified: Sequence[int] = ()
        self._branched = False
        self._recurrence: Recurrence | None = None
        self._watcher: Callable[[], bool] | None = None
        with contextlib.ExitStack() as closer:
            names = packed.names if packed else ()
            self._hook = GraphHook(ggml(), kernels, pool or ThreadPool(), threads, names) if kernels else None
            if self._hook:
                closer.callback(self._hook.close)
            copy = packed.path if packed else None
            self.model = LlamaModel(path, hooked=bool(kernels), repack=repack, offload=offload, copy=copy)
            closer.callback(self.model.close)
            closer.callback(self._close_context)
            self._start(context)
            self.closer = closer.pop_all()

    def _start(self, context_limit: int | None) -> None:
        model, handle = self.model, self.model.handle
        model.check_continues_text()
        self.placement = self.offload.placement() if self.offload else None
        self.tokenizer, self.has_heads = LlamaTokenizer(handle), model.has_heads()
        self.window: int = llama.llama_model_n_swa(handle)
        self.trained_context: int = llama.llama_model_n_ctx_train(handle) or DEFAULT_CONTEXT
        self.context_limit = min(context_limit or self.trained_context, self.trained_context)
        self.recurrent = bool(llama.llama_model_is_recurrent(handle) or llama.llama_model_is_hybrid(handle))
        batch = (_BATCH_BESIDE_ACCELERATOR if has_accelerator() else _OUR_BATCH) if self._hook else _STOCK_BATCH
        self.plan = ContextPlan(
            handle, self._hook, batch, bool(self.offload), not self._hook, SNAPSHOTS * self.recurrent
        )
        self._open_context(min(FIRST_CAPACITY, self.context_limit))
        # Beside a window, a checkpoint would hold the window's cells too, and put them back out of order.
        self.can_rewind = not (self.recurrent and self.window)
        self.max_width = min(MAX_WIDTH, batch) if self.can_rewind or self.plain_reason else self.free_width

    def _open_context(self, capacity: int) -> None:
        context = LlamaContext(self.plan, capacity, self.threads)
        self._close_context(keep_hidden=True)
        self.context, self.batch_size, self.tokens = context, context.batch_size, []
        if self.recurrent:
            self._recurrence = Recurrence(context, checkpoints=not self.window)
        if self.has_heads or self.tap or self.hidden is not None:
            self.keep_hidden_states()
        if self._hook:
            self._try_hook(self._hook)

    def _close_context(self, *, keep_hidden: bool = False) -> None:
        if hasattr(self, "context"):
            self.context.close()
        self._recurrence, self.hidden = None, self.hidden if keep_hidden else None

    def _try_hook(self, hook: GraphHook) -> None:
        """A first pass packs the weights, and shows what the kernels cover."""
        hook.begin_context(owns_cache=not self.stock_attention_reason)
        try:
            self.first_logits_digest = zlib.crc32(self.context.decode([0], 0, 1).data)
        except EdgespecError:
            if not hook.fault():
                raise
            self.stock_attention_reason = hook.fault()
            self._open_context(self.context.capacity)
        self.context.drop_from(0)
        # ggml needs no threads of its own unless large nodes are left to it.
        self.plan = self.plan._replace(ggml_threads=self.recurrent or bool(self.inexact_reason))
        self.context.ggml_threads = self.plan.ggml_threads
        self.context.set_threads(self.threads)

    def keep_hidden_states(self) -> None:
        """Heads inside the model read every position's. An assistant reads only the last one's."""
        if not self.tap:
            self.context.give_hidden(every_token=self.has_heads)
        width = self.tap.width if self.tap else self.context.hidden_size
        earlier, self.hidden = self.hidden, np.zeros((self.context.capacity, width), np.float32)
        if earlier is not None:
            self.hidden[: len(earlier)] = earlier

    def set_tap(self, tap: Tap | None) -> None:
        """This empties the cache. Saved states hold the tap's too, so its identity joins this one's."""
        if not self._hook:  # it has been closed
            return
        self.rewind(0)
        self.identity = self.identity.removesuffix(self.tap.identity if self.tap else "") + (
            tap.identity if tap else ""
        )
        self.tap, self.hidden, layers = tap, None, tap.layers if tap else ()
        width = llama.llama_model_n_embd(self.model.handle)
        self._features = np.empty((self.plan.batch_size, len(layers), width), np.float32)
        self._hook.set_taps(layers, width, self._features.ctypes.data if tap else None)
        if tap or self.has_heads:
            self.keep_hidden_states()
        if tap and not self.profile.has_layer_outputs:
            self._features[0] = np.nan
            self.verify([0], [-1])
            if np.isnan(self._features[0]).any():
                self.set_tap(None)
                raise InputError(f"llama.cpp doesn't show the layers of a {self.model.architecture} model")
            self.profile.has_layer_outputs = True

    def _project(self, features: Hidden) -> None:
        """For tokens that are about to join the cache."""
        if self.tap and self.hidden is not None:
            began = time.perf_counter()
            self.tap.project(features, self.hidden[len(self.tokens) :][: len(features)])
            self.native_seconds += time.perf_counter() - began

    @property
    def inexact_reason(self) -> str:
        return (self.stock_attention_reason or self._hook.uncovered()) if self._hook else "llama.cpp's own kernels"

    @property
    def plain_reason(self) -> str:
        rewinds = self.can_rewind or self.free_width > 1
        return "" if rewinds else "has recurrent state beside a sliding window, which can't be rewound"

    @property
    def free_width(self) -> int:
        return self._recurrence.free_width if self._recurrence else MAX_WIDTH

    def nearest_kept(self, length: int) -> int:
        return self._recurrence.nearest(length) if self._recurrence else length

    def pass_size(self) -> PassSize | None:
        return self._hook.pass_size() if self._hook else None

    def packed_matrices(self) -> dict[str, memoryview]:
        """By name. Valid until the back end is closed."""
        return dict(self._hook.packed_matrices()) if self._hook else {}

    def set_threads(self, count: int) -> None:
        if count != self.threads:
            self.threads = count
            self.context.set_threads(count)

    def free_workers(self) -> None:
        if self._hook:
            self._hook.pool.stop()
        if self.plan.ggml_threads:
            dismiss_workers()

    def reserve(self, length: int) -> None:
        if length <= self.context.capacity:
            return
        capacity = grown_capacity(self.context.capacity, length, self.context_limit)
        tokens, state = self.tokens, self.save() if self.can_save(len(self.tokens)) else None
        self._open_context(capacity)
        if state is not None:
            self.restore(state, tokens)
        self.tokens = tokens  # if they weren't saved, the next rewind finds no state for them, and computes it

    def feed_unless(self, tokens: Sequence[int], cancelled: Callable[[], bool]) -> Logits:
        self._watcher = cancelled
        try:
            return self.feed(tokens)
        finally:
            self._watcher = None

    def feed(self, tokens: Sequence[int]) -> Logits:
        logits: Logits = self._decode(tokens, (), outputs=1, checkpoint=True)[0]
        self._project(self._features[: len(tokens)])
        self.tokens.extend(tokens)
        return logits

    def verify(self, tokens: Sequence[int], parents: Sequence[int]) -> Logits:
        self._branched, self._verified = branches(parents, self.can_branch), tokens
        wide = len(tokens) > self.free_width
        return self._decode(tokens, parents if self._branched else (), outputs=len(tokens), checkpoint=wide)

    def keep(self, rows: Sequence[int]) -> None:
        start = len(self.tokens)
        if self._branched and self._hook:
            began = time.perf_counter()
            self._hook.keep_path(rows)
            self.native_seconds += time.perf_counter() - began
            if self.hidden is not None and not self.tap:
                self.hidden[start : start + len(rows)] = self.hidden[start:][list(rows)]
        if self.tap:
            self._project(self._features[list(rows)])
        self.tokens.extend(self._verified[row] for row in rows)
        if self._recurrence:
            self.rewind(len(self.tokens))  # now, so that its cost falls to the round that rejected a draft

    def rewind(self, length: int) -> None:
        recurrence, kept = self._recurrence, self.nearest_kept(length)
        if not (recurrence.go_back(kept) if recurrence else self.context.drop_from(length)):
            raise EdgespecError(f"this model's state can't be rewound to token {length}")
        lost = self.tokens[kept:length]
        del self.tokens[kept:]
        if recurrence and lost:
            for start in range(0, len(lost), self.batch_size):
                self.feed(lost[start : start + self.batch_size])
            recurrence.checkpoint()

    def _decode(self, tokens: Sequence[int], parents: Sequence[int], outputs: int, checkpoint: bool) -> Logits:
        start, end = len(self.tokens), len(self.tokens) + len(tokens)
        self.reserve(end)
        self.rewind(start)  # drops rejected drafts, and whatever an interrupted pass left
        context, recurrence, began = self.context, self._recurrence, time.perf_counter()
        if recurrence:
            if checkpoint:
                recurrence.checkpoint()
            recurrence.begin_pass()
        self.passes += 1
        with context.watching(self._watcher) if self._watcher else contextlib.nullcontext():
            logits = context.decode(tokens, start, outputs, parents)
        if recurrence:
            recurrence.end_pass(start, end)
        if self.hidden is not None and not self.tap:
            rows = len(tokens) if self.has_heads else outputs
            self.hidden[end - rows : end] = context.last_hidden(rows)
        self.native_seconds += time.perf_counter() - began
        return logits

    def can_save(self, length: int) -> bool:
        return length > 0 and (self.can_rewind or length < self.window)

    def save(self) -> State:
        """llama.cpp's part, the rest of our last block of cells, and the hidden states that heads will read."""
        length = len(self.tokens)
        self.rewind(length)
        # What a window still sees is too little to rewind into.
        part = EVERYTHING if self.window and self.can_rewind else VISIBLE
        size, tail, hidden = self.context.state_bytes(part), self._tail_bytes(length), self._hidden_bytes(length)
        state = np.empty(size + tail + hidden.size, np.uint8)
        if self._hook:
            self._hook.save_cache_tail(length, state.ctypes.data + size)
        self.context.save(state[:size], part)
        state[size + tail :] = hidden
        return state

    def restore(self, state: State, tokens: Sequence[int]) -> None:
        self.rewind(0)
        self.reserve(length := len(tokens))
        tail, hidden = self._tail_bytes(length), self._hidden_bytes(length)
        size = max(0, state.size - tail - hidden.size)
        self.passes += 1
        if self._recurrence:
            self._recurrence.begin_pass()
        self.context.restore(state[:size], VISIBLE)
        if self._hook:
            self._hook.restore_cache_tail(length, state.ctypes.data + size)
        hidden[:] = state[size + tail :]
        if self._recurrence:
            self._recurrence.end_pass(length, length)
        self.tokens = list(tokens)

    def _tail_bytes(self, length: int) -> int:
        return self._hook.cache_tail_bytes(length) if self._hook else 0

    def _hidden_bytes(self, length: int) -> State:
        if not (self.has_heads or self.tap) or self.hidden is None:
            return np.empty(0, np.uint8)
        return self.hidden[:length].reshape(-1).view(np.uint8)

    def close(self) -> None:
        self.closer.close()
        self._hook = None
