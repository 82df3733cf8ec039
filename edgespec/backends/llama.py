"""The llama.cpp back end, with our kernels inside it or with its own."""

import ctypes
import functools
import os
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgespec.backends.base import (
    DEFAULT_CONTEXT,
    FIRST_CAPACITY,
    MAX_WIDTH,
    Logits,
    PassSize,
    State,
    branches,
    grown_capacity,
)
from edgespec.backends.llama_devices import Offload
from edgespec.backends.llama_library import (
    BUILD,
    dismiss_workers,
    ggml,
    has_accelerator,
    last_error,
    llama,
    loading,
    logits_address,
)
from edgespec.backends.llama_vocabulary import LlamaVocabulary
from edgespec.errors import EdgespecError, InputError
from edgespec.kernels.hook import GraphHook
from edgespec.kernels.library import KernelSet, build_id

# Our kernels are at full speed by this width, and a short batch makes cancelling quick.
_OUR_BATCH = 128
_STOCK_BATCH = 512  # llama.cpp's default
# A BLAS back end claims products from 32 tokens up, and can't run the operations that replace them.
_BATCH_BESIDE_ACCELERATOR = 31
_ALL_LAYERS = -1


class PackedCopy(NamedTuple):
    """A model file in which the named matrices are already in our kernels' layout."""

    path: Path
    names: Sequence[str]


def identity_of(path: Path, kernels: KernelSet | None) -> str:
    """Changes when the file, llama.cpp or the kernels do, so it can key whatever depends on their bits."""
    status = path.stat()
    ours = f"{kernels.name} {build_id()}" if kernels else "stock"
    return f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {BUILD} {ours}"


class LlamaBackend:
    """Implements `LoadedBackend`. With `context` None, the cache grows as far as the model was trained."""

    name = "llama"
    widths: Sequence[int] = ()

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
    ) -> None:
        """`offload` is for stock kernels only."""
        self.path, self.threads, self._offload = path, threads, offload
        self.identity = identity_of(path, kernels) + (f" {offload.name} {offload.layers}" if offload else "")
        self.tokens: list[int] = []
        self.native_seconds = 0.0
        self.first_logits_digest = 0  # on our kernels, the same at every load
        self._verified: Sequence[int] = ()
        self._branched = self._shares_cores = False
        self._stock_attention_reason = ""
        self._model = self._context = None
        self._hook = GraphHook(ggml(), kernels, threads, packed.names if packed else ()) if kernels else None
        self.kernels = kernels.name if kernels else "stock"
        self.batch_size = (_BATCH_BESIDE_ACCELERATOR if has_accelerator() else _OUR_BATCH) if kernels else _STOCK_BATCH
        self.max_width = min(MAX_WIDTH, self.batch_size)
        try:
            self._load_model(packed.path if packed else path, repack and not kernels)
            trained = llama.llama_model_n_ctx_train(self._model) or DEFAULT_CONTEXT
            self.trained_context: int = trained
            self.context_limit: int = min(context or trained, trained)
            self._open_context(min(FIRST_CAPACITY, self.context_limit))
        except BaseException:
            self.close()
            raise

    def _load_model(self, file: Path, repack: bool) -> None:
        params = llama.llama_model_default_params()
        params.n_gpu_layers, params.use_extra_bufts = 0, repack
        if offload := self._offload:
            self._devices = (ctypes.c_void_p * (len(offload.devices) + 1))(*(one.address for one in offload.devices))
            params.devices, params.n_gpu_layers = ctypes.addressof(self._devices), offload.layers or _ALL_LAYERS
        if self._hook:
            # The hook drops each matrix's pages once it has packed them, which is safe only in a file mapping.
            params.load_mode = llama.LLAMA_LOAD_MODE_MMAP
        with loading(self.path):
            self._model = llama.llama_model_load_from_file(os.fsencode(file), params)
        if not self._model:
            raise InputError(f"{self.path} can't be loaded: {last_error()}")
        if llama.llama_model_has_encoder(self._model) or self.metadata("attention.causal") == "false":
            raise InputError(f"{self.path} is an encoder model, which can't continue a text")
        self.placement = offload.placement() if offload else None
        self.vocabulary = LlamaVocabulary(self._model)
        self.can_rewind = not (llama.llama_model_is_recurrent(self._model) or llama.llama_model_is_hybrid(self._model))
        self.can_branch = False  # until a check has shown that branches give plain decoding's bits
        self.window: int = llama.llama_model_n_swa(self._model)

    def metadata(self, key: str) -> str | None:
        """A GGUF value, by its key with or without the architecture's prefix."""
        buffer = ctypes.create_string_buffer(256)
        if llama.llama_model_meta_val_str(self._model, b"general.architecture", buffer, len(buffer)) < 0:
            return None
        for full_key in (key.encode(), buffer.value + b"." + key.encode()):
            if llama.llama_model_meta_val_str(self._model, full_key, buffer, len(buffer)) >= 0:
                return buffer.value.decode(errors="replace")
        return None

    def _open_context(self, capacity: int) -> None:
        params = llama.llama_context_default_params()
        params.n_ctx, params.n_outputs_max = capacity, MAX_WIDTH
        params.n_batch = params.n_ubatch = self.batch_size
        params.n_threads = params.n_threads_batch = self.threads
        params.swa_full = True  # a window that wraps can't be rewound, and puts cells out of order
        params.op_offload, params.no_perf = False, True
        # llama.cpp's own flash attention decodes a fifth slower on a CPU. Ours needs it as the node to replace.
        params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        if self._offload:
            params.flash_attn_type, params.offload_kqv = llama.LLAMA_FLASH_ATTN_TYPE_AUTO, True
        if self._hook:
            params.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
            params.cb_eval = ctypes.cast(self._hook.callback, type(params.cb_eval))
            params.cb_eval_user_data = self._hook.address
        context = llama.llama_init_from_model(self._model, params)
        if not context:
            raise EdgespecError(f"no room for a context of {capacity} tokens: {last_error()}")
        if self._context:
            llama.llama_free(self._context)
        self._context, self._capacity, self.tokens = context, capacity, []
        self._memory = llama.llama_get_memory(context)
        self._batch = _Batch(self.batch_size)
        self.batch_size = min(self.batch_size, llama.llama_n_ubatch(context))
        if self._hook:
            self._try_hook(self._hook)

    def _try_hook(self, hook: GraphHook) -> None:
        """A first pass packs the weights, and shows what the kernels cover."""
        hook.begin_context(owns_cache=not self._stock_attention_reason)
        try:
            self.first_logits_digest = zlib.crc32(self.feed([0]).data)
        except EdgespecError:
            if not hook.fault():
                raise
            self._stock_attention_reason = hook.fault()
            self._open_context(self._capacity)
        self.rewind(0)

    @property
    def inexact_reason(self) -> str:
        return (self._stock_attention_reason or self._hook.uncovered()) if self._hook else "llama.cpp's own kernels"

    @property
    def plain_reason(self) -> str:
        return "" if self.can_rewind else "has recurrent state, which can't be rewound"

    def pass_size(self) -> PassSize | None:
        return self._hook.pass_size() if self._hook else None

    def packed_matrices(self) -> dict[str, memoryview]:
        """By name. Valid until the back end is closed."""
        return dict(self._hook.packed_matrices()) if self._hook else {}

    def set_threads(self, count: int) -> None:
        if count != self.threads:
            self.threads = count
            llama.llama_set_n_threads(self._context, count, count)

    def share_cores(self) -> None:
        self._shares_cores = True

    def reserve(self, length: int) -> None:
        if length <= self._capacity:
            return
        capacity = grown_capacity(self._capacity, length, self.context_limit)
        tokens, state = self.tokens, self.save() if self.can_save(len(self.tokens)) else None
        self._open_context(capacity)
        if state is not None:
            self.restore(state, tokens)
        for start in range(len(self.tokens), len(tokens), self.batch_size):
            self.feed(tokens[start : start + self.batch_size])

    def feed(self, tokens: Sequence[int]) -> Logits:
        logits: Logits = self._decode(tokens, (), outputs=1)[0]
        self._settle(tokens)
        return logits

    def verify(self, tokens: Sequence[int], parents: Sequence[int]) -> Logits:
        self._branched = branches(parents, self.can_branch)
        self._verified = tokens
        return self._decode(tokens, parents if self._branched else (), outputs=len(tokens))

    def keep(self, rows: Sequence[int]) -> None:
        if self._branched and self._hook:
            began = time.perf_counter()
            self._hook.keep_path(rows)
            self.native_seconds += time.perf_counter() - began
        self._settle([self._verified[row] for row in rows])

    def _settle(self, tokens: Sequence[int]) -> None:
        self.tokens = self._before_pass
        self.tokens.extend(tokens)

    def rewind(self, length: int) -> None:
        if not llama.llama_memory_seq_rm(self._memory, 0, length, -1):
            raise EdgespecError(f"this model's state can't be rewound to token {length}")
        del self.tokens[length:]

    def _decode(self, tokens: Sequence[int], parents: Sequence[int], outputs: int) -> Logits:
        start = len(self.tokens)
        self.reserve(start + len(tokens))
        self.rewind(start)  # drops rejected drafts, and whatever an interrupted pass left
        # Recurrent state has moved on for good after a pass. If that pass is never kept, none of it can be used.
        self._before_pass, self.tokens = self.tokens, self.tokens if self.can_rewind else []
        if self._hook:
            self._hook.begin_pass(start, parents)
        # As a drafter, it may be shown a padding token that only the verifier's vocabulary has.
        tokens = [token if token < self.vocabulary.size else 0 for token in tokens]
        batch, began = self._batch.fill(tokens, start, outputs), time.perf_counter()
        status = llama.llama_decode(self._context, batch)
        if self._shares_cores:
            dismiss_workers()
        self.native_seconds += time.perf_counter() - began
        if status:
            raise EdgespecError(f"llama.cpp failed to decode (status {status}): {last_error()}")
        if self._hook and (fault := self._hook.fault()):
            raise EdgespecError(f"our kernels met {fault}; use --kernels stock for this model")
        return _view(logits_address(self._context), outputs, self.vocabulary.size)

    def can_save(self, length: int) -> bool:
        """llama.cpp saves only what a sliding window still sees, which is too little to rewind into."""
        return length > 0 and (not self.window or length < self.window)

    def save(self) -> State:
        self.rewind(len(self.tokens))
        size = llama.llama_state_seq_get_size(self._context, 0)
        state = np.empty(size + self._tail_bytes(len(self.tokens)), np.uint8)
        if self._hook:
            self._hook.save_cache_tail(len(self.tokens), state.ctypes.data + size)
        if not llama.llama_state_seq_get_data(self._context, _pointer(state), size, 0):
            raise EdgespecError(f"llama.cpp failed to save its cache: {last_error()}")
        return state

    def restore(self, state: State, tokens: Sequence[int]) -> None:
        self.rewind(0)
        self.reserve(len(tokens))
        size = max(0, state.size - self._tail_bytes(len(tokens)))
        if not llama.llama_state_seq_set_data(self._context, _pointer(state), size, 0):
            raise EdgespecError(f"llama.cpp failed to restore its cache: {last_error()}")
        if self._hook:
            self._hook.restore_cache_tail(len(tokens), state.ctypes.data + size)
        self.tokens = list(tokens)

    def _tail_bytes(self, length: int) -> int:
        return self._hook.cache_tail_bytes(length) if self._hook else 0

    def close(self) -> None:
        if self._context:
            llama.llama_free(self._context)
        if self._model:
            llama.llama_model_free(self._model)
        if self._hook:
            self._hook.close()
        self._context = self._model = self._hook = None


@functools.lru_cache(maxsize=4 * MAX_WIDTH)
def _view(address: int, rows: int, columns: int) -> Logits:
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

    def fill(self, tokens: Sequence[int], start: int, outputs: int) -> object:
        count = self._batch.n_tokens = len(tokens)
        self._tokens[:count] = [*tokens]
        self._positions[:count] = [*range(start, start + count)]
        self._wanted[:count] = [index >= count - outputs for index in range(count)]
        return self._batch
