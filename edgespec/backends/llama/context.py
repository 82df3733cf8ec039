"""One of llama.cpp's contexts: a cache, and the passes that fill it."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import MAX_WIDTH, Logits, PassAborted, State
from edgespec.backends.llama.library import last_error, llama, logits_address
from edgespec.errors import EdgespecError
from edgespec.kernels.hook import GraphHook

Hidden = NDArray[np.float32]

_ABORTED = 2


class Part(NamedTuple):
    """Which of a context's state to save, in llama.cpp's terms."""

    sequence: int
    flags: int


VISIBLE = Part(0, 0)  # without the cells that have left a sliding window
EVERYTHING = Part(-1, 0)  # to be restored as VISIBLE, or the next pass would overwrite those cells
RECURRENT = Part(0, 1)


class ContextPlan(NamedTuple):
    """What stays the same when a model's context is opened again, larger."""

    model: int
    hook: GraphHook | None
    batch_size: int
    offloaded: bool
    ggml_threads: bool  # whether ggml runs its graph on all the threads, and not just on the caller's
    snapshots: int = 0  # of recurrent state, for the architectures that llama.cpp can roll back
    drafts: bool = False  # with the model's multi-token-prediction layers, in place of its own


class LlamaContext:
    def __init__(self, plan: ContextPlan, capacity: int, threads: int, lender: "LlamaContext | None" = None) -> None:
        """With a `lender`, it reads that context's cache, and is closed when that one is."""
        params = llama.llama_context_default_params()
        params.n_ctx, params.n_outputs_max, params.n_rs_seq = capacity, MAX_WIDTH, plan.snapshots
        params.n_batch = params.n_ubatch = plan.batch_size
        params.swa_full = True  # a window that wraps can't be rewound, and puts cells out of order
        params.op_offload, params.no_perf = False, True
        # llama.cpp's own flash attention decodes a fifth slower on a CPU. Ours needs it as the node to replace.
        params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        if plan.offloaded:
            params.flash_attn_type, params.offload_kqv = llama.LLAMA_FLASH_ATTN_TYPE_AUTO, True
        if plan.hook:
            params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
            params.cb_eval = ctypes.cast(plan.hook.callback, type(params.cb_eval))
            params.cb_eval_user_data = plan.hook.address
        if plan.drafts:
            params.ctx_type, params.ctx_other = llama.LLAMA_CONTEXT_TYPE_MTP, lender.handle if lender else None
        self.handle: int | None = llama.llama_init_from_model(plan.model, params)
        if not self.handle:
            raise EdgespecError(f"no room for a context of {capacity} tokens: {last_error()}")
        self.capacity, self._hook, self.ggml_threads = capacity, plan.hook, plan.ggml_threads
        self.set_threads(threads)
        self.batch_size: int = min(plan.batch_size, llama.llama_n_ubatch(self.handle))
        self.snapshots: int = llama.llama_n_rs_seq(self.handle)
        self._memory, self._batch = llama.llama_get_memory(self.handle), _Batch(plan.batch_size)
        self._vocabulary_size: int = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(plan.model))
        self.hidden_size: int = llama.llama_model_n_embd_out(plan.model)
        self._borrowers: list[LlamaContext] = []
        if lender:
            lender._borrowers.append(self)

    def set_threads(self, count: int) -> None:
        if self._hook:
            self._hook.set_threads(count)
        own = count if self.ggml_threads else 1
        llama.llama_set_n_threads(self.handle, own, own)

    def drop_from(self, position: int) -> bool:
        return bool(llama.llama_memory_seq_rm(self._memory, 0, position, -1))

    def decode(
        self, tokens: Sequence[int], start: int, outputs: int, parents: Sequence[int] = (), hidden: Hidden | None = None
    ) -> Logits:
        """The logits after the last `outputs` tokens. Heads take a `hidden` state with each token."""
        if self._hook:
            self._hook.begin_pass(start, parents)
        # As a drafter, it may be shown a padding token that only the verifier's vocabulary has.
        tokens = [token if token < self._vocabulary_size else 0 for token in tokens]
        status = llama.llama_decode(self.handle, self._batch.fill(tokens, start, outputs, hidden))
        if status == _ABORTED:
            raise PassAborted
        if status:
            raise EdgespecError(f"llama.cpp failed to decode (status {status}): {last_error()}")
        if self._hook and (fault := self._hook.fault()):
            raise EdgespecError(f"our kernels met {fault}; use --kernels stock for this model")
        return _view(logits_address(self.handle), outputs, self._vocabulary_size)

    def give_hidden(self, *, every_token: bool) -> None:
        """From now on, passes give the last layer's state: of every token, or of those that get logits."""
        llama.llama_set_embeddings_nextn(self.handle, True, not every_token)

    def last_hidden(self, rows: int) -> Hidden:
        """[rows, hidden_size], valid until the next pass."""
        address = ctypes.cast(llama.llama_get_embeddings_nextn(self.handle), ctypes.c_void_p).value
        return _view(address, rows, self.hidden_size)

    @contextlib.contextmanager
    def watching(self, cancelled: Callable[[], bool]) -> Iterator[None]:
        """Within this, a pass ends between two operations on Ctrl-C, or with PassAborted once `cancelled`."""
        raised: list[BaseException] = []
        watcher = _watch(cancelled, raised)
        next(watcher)
        callback, data = llama.ggml_abort_callback(watcher.send), None
        if self._hook:
            callback, data = ctypes.cast(self._hook.now_and_then(callback), type(callback)), self._hook.address
        try:
            llama.llama_set_abort_callback(self.handle, callback, data)
            yield
        except PassAborted:
            if not raised:
                raise
        finally:
            if self.handle:
                llama.llama_set_abort_callback(self.handle, llama.ggml_abort_callback(), None)
        if raised:
            raise raised[0]

    def state_bytes(self, part: Part) -> int:
        return int(llama.llama_state_seq_get_size_ext(self.handle, *part))

    def save(self, state: State, part: Part) -> None:
        if not llama.llama_state_seq_get_data_ext(self.handle, _pointer(state), state.size, *part):
            raise EdgespecError(f"llama.cpp failed to save its cache: {last_error()}")

    def restore(self, state: State, part: Part) -> None:
        if not llama.llama_state_seq_set_data_ext(self.handle, _pointer(state), state.size, *part):
            raise EdgespecError(f"llama.cpp failed to restore its cache: {last_error()}")

    def close(self) -> None:
        while self._borrowers:
            self._borrowers.pop().close()
        if self.handle:
            llama.llama_free(self.handle)
        self.handle = None


def _watch(cancelled: Callable[[], bool], raised: list[BaseException]) -> Generator[bool, None, None]:
    """ctypes drops whatever a callback raises, and Ctrl-C can land before a function's `try`. This resumes in one."""
    try:
        yield False
        while True:
            yield cancelled()
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
    while True:
        yield True


@functools.lru_cache(maxsize=8 * MAX_WIDTH)
def _view(address: int, rows: int, columns: int) -> NDArray[np.float32]:
    memory = (ctypes.c_float * (rows * columns)).from_address(address)
    return np.frombuffer(memoryview(memory), np.float32).reshape(rows, columns)


def _pointer(state: State) -> object:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))


class _Batch:
    """A llama_batch of one sequence, over arrays that Python owns."""

    def __init__(self, size: int) -> None:
        self._tokens, self._positions = (ctypes.c_int32 * size)(), (ctypes.c_int32 * size)()
        self._wanted = (ctypes.c_int8 * size)()
        self._batch = llama.llama_batch(token=self._tokens, pos=self._positions, logits=self._wanted)

    def fill(self, tokens: Sequence[int], start: int, outputs: int, hidden: Hidden | None) -> Any:
        count = self._batch.n_tokens = len(tokens)
        self._tokens[:count] = [*tokens]
        self._positions[:count] = [*range(start, start + count)]
        self._wanted[:count] = [index >= count - outputs for index in range(count)]
        if hidden is not None:
            self._batch.embd = hidden.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
        return self._batch
