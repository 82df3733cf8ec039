"""One model's hook into llama.cpp's graph. The work is done in src/ggml/."""

import contextlib
import ctypes
import enum
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

from edgespec.kernels.library import KernelSet, KernelsUnavailable, library
from edgespec.kernels.pass_size import PassSize
from edgespec.kernels.pool import ThreadPool

# As in the C headers.
_MAX_OPS = 256
_MAX_TREE = 64
_TYPE_I32 = 26
_ALL_THREADS = -1


class _Role(enum.IntEnum):
    UNKNOWN = 0
    ROW_WISE = 1
    LEAF = 2
    CUSTOM = 3
    MATMUL = 4
    ATTENTION = 5
    ROPE = 6
    CACHE_WRITE = 7
    VIEW = 8
    LOOKUP = 9
    EXPERTS = 10


# ggml computes these one token at a time, with the same arithmetic whatever the width or thread count.
_ROW_WISE = "DUP ADD SUB MUL DIV SCALE CPY CONT NORM RMS_NORM UNARY GLU CLAMP CONCAT REPEAT FILL ARANGE SQR L2_NORM"
_PADDING = "PAD"  # of each token's row, in multimodal models
_ROUTING = "SOFT_MAX ARGSORT SUM_ROWS ADD_ID"  # of tokens to experts
# These carry state along, but still a token at a time.
_RECURRENT = "SSM_CONV SSM_SCAN GATED_DELTA_NET"
_ROLES = dict.fromkeys(f"{_ROW_WISE} {_PADDING} {_ROUTING} {_RECURRENT}".split(), _Role.ROW_WISE) | {
    **dict.fromkeys(("RESHAPE", "VIEW", "PERMUTE", "TRANSPOSE"), _Role.VIEW),
    "NONE": _Role.LEAF,
    "CUSTOM": _Role.CUSTOM,
    "MUL_MAT": _Role.MATMUL,
    "MUL_MAT_ID": _Role.EXPERTS,
    "FLASH_ATTN_EXT": _Role.ATTENTION,
    "GET_ROWS": _Role.LOOKUP,
    "ROPE": _Role.ROPE,
    "SET_ROWS": _Role.CACHE_WRITE,
}
# The row-wise operations that take long enough to share out. None of them has a barrier inside.
_SHARED = ("ADD", "MUL", "RMS_NORM", "ROPE", "GLU", "UNARY")


class _InitParams(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


def _roles_by_number(ggml: ctypes.CDLL) -> bytes:
    ggml.ggml_op_name.restype, ggml.ggml_op_name.argtypes = c_char_p, [c_int]
    roles = bytearray(_MAX_OPS)
    missing = dict(_ROLES)
    # ggml doesn't export the length of its list, so stop at the last name that is needed.
    for number in range(_MAX_OPS):
        roles[number] = missing.pop((ggml.ggml_op_name(number) or b"").decode(), _Role.UNKNOWN)
        if not missing:
            return bytes(roles)
    raise KernelsUnavailable(f"this llama.cpp has no operation {next(iter(missing))}")


def _forward_functions(ggml: ctypes.CDLL, roles: bytes) -> "ctypes.Array[c_void_p]":
    """By operation number. Where ggml doesn't export one, as on Windows, that operation stays on one thread."""
    functions = (c_void_p * _MAX_OPS)()
    for number, role in enumerate(roles):
        if role != _Role.UNKNOWN and (name := ggml.ggml_op_name(number).decode()) in _SHARED:
            functions[number] = ctypes.cast(getattr(ggml, f"ggml_compute_forward_{name.lower()}", 0), c_void_p)
    return functions


def _check_layout(ggml: ctypes.CDLL, custom_op: int) -> None:
    ggml.ggml_init.restype, ggml.ggml_init.argtypes = c_void_p, [_InitParams]
    ggml.ggml_free.restype, ggml.ggml_free.argtypes = None, [c_void_p]
    ggml.ggml_set_name.restype, ggml.ggml_set_name.argtypes = c_void_p, [c_void_p, c_char_p]
    ggml.ggml_custom_4d.restype = c_void_p
    ggml.ggml_custom_4d.argtypes = [c_void_p, c_int, *[c_int64] * 4, c_void_p, c_int, c_void_p, c_int, c_void_p]
    arena = ggml.ggml_init(_InitParams(4096, None, True))
    sample = ggml.ggml_custom_4d(arena, _TYPE_I32, 3, 5, 1, 1, None, 0, None, _ALL_THREADS, arena)
    ggml.ggml_set_name(sample, b"sample")
    matches = library().es_layout_matches(sample, custom_op, arena)
    ggml.ggml_free(arena)
    if not matches:
        raise KernelsUnavailable("this llama.cpp lays its tensors out differently")


class GraphHook:
    """Holds the packed weights, so it lives as long as the model. The model has to be memory-mapped."""

    def __init__(
        self, ggml: ctypes.CDLL, kernels: KernelSet, pool: ThreadPool, threads: int, packed_names: Sequence[str] = ()
    ) -> None:
        """`packed_names` are the matrices that the file already holds in the kernels' layout."""
        roles = _roles_by_number(ggml)
        _check_layout(ggml, roles.index(_Role.CUSTOM))
        self.kernels, self.ggml, self.pool, self._threads = kernels, ggml, pool, threads
        self._library = library()
        self._packed_names = "\n".join(["", *packed_names, ""]).encode()
        self.callback = self._library.es_on_node
        self.address: int = self._library.es_hook_new(
            kernels.address, roles, _forward_functions(ggml, roles), pool.address, threads, self._packed_names
        )
        if not self.address:
            raise KernelsUnavailable("there is no memory for them")
        self._rows = (c_int32 * _MAX_TREE)()

    def borrower(self) -> "GraphHook":
        """A hook for heads, which read this one's packed weights and cache. Close it first."""
        hook = GraphHook(self.ggml, self.kernels, self.pool, self._threads)
        self._library.es_borrow(hook.address, self.address)
        return hook

    def set_threads(self, count: int) -> None:
        self._library.es_set_threads(self.address, count)

    def now_and_then(self, callback: Any) -> Any:
        """A C function of this hook's address that passes on only some calls, as each has to wait for the GIL."""
        self._watcher = callback
        self._library.es_set_watcher(self.address, callback)
        return self._library.es_should_abort

    @contextlib.contextmanager
    def observed_by(self, observer: Callable[[int], None]) -> Iterator[None]:
        """`observer` gets the address of each node that we have just computed, unless llama.cpp reuses its graph."""
        callback = ctypes.CFUNCTYPE(None, c_void_p)(observer)
        try:
            self._library.es_set_observer(self.address, callback)
            yield
        finally:
            self._library.es_set_observer(self.address, None)

    def set_taps(self, layers: Sequence[int], width: int, address: int | None) -> None:
        """From now on, passes copy the inputs of these layers to `address`, as floats: [token, layer, width]."""
        self._library.es_set_taps(self.address, (c_int32 * len(layers))(*layers), width, address)

    def begin_context(self, *, owns_cache: bool) -> None:
        """With `owns_cache`, attention is ours, and the cache is in our layout."""
        self._library.es_begin_context(self.address, owns_cache)

    def begin_pass(self, start: int, parents: Sequence[int] = ()) -> None:
        """`parents` gives each row's parent row, -1 for the first, when the tokens are not a plain run."""
        self._rows[: len(parents)] = [*parents]
        self._library.es_begin_pass(self.address, start, self._rows, len(parents))

    def keep_path(self, rows: Sequence[int]) -> None:
        self._rows[: len(rows)] = [*rows]
        self._library.es_keep_path(self.address, self._rows, len(rows))

    def cache_tail_bytes(self, length: int) -> int:
        """What a saved state of `length` tokens needs beyond what llama.cpp saves."""
        return int(self._library.es_copy_cache_tail(self.address, length, None, True))

    def save_cache_tail(self, length: int, address: int) -> None:
        """Call before llama.cpp saves the rest: this also erases stale cells from the last block."""
        self._library.es_erase_cache_tail(self.address, length)
        self._library.es_copy_cache_tail(self.address, length, address, True)

    def restore_cache_tail(self, length: int, address: int) -> None:
        self._library.es_copy_cache_tail(self.address, length, address, False)

    def packed_matrices(self) -> Iterator[tuple[str, memoryview]]:
        """Those packed so far that are exactly as large as in the file. Valid until the hook is closed."""
        slot, panels, size = c_int(0), c_void_p(), c_size_t()
        while name := self._library.es_next_packed(self.address, byref(slot), byref(panels), byref(size)):
            memory = (ctypes.c_char * size.value).from_address(panels.value or 0)
            yield name.decode(errors="replace"), memoryview(memory)

    def pass_size(self) -> PassSize:
        sizes = (c_int64 * 3)()
        self._library.es_pass_size(self.address, sizes)
        return PassSize(*sizes)

    def uncovered(self) -> str:
        """Why some pass so far may have depended on its width; empty if none has."""
        return str(self._library.es_uncovered(self.address).decode(errors="replace"))

    def fault(self) -> str:
        """Why this context's results are wrong while we own its cache; empty if they aren't."""
        return str(self._library.es_fault(self.address).decode(errors="replace"))

    def close(self) -> None:
        self._library.es_hook_free(self.address)
