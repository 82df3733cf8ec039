"""Holding each node that our kernels compute in llama.cpp's graph to ggml's dequantization and numpy's arithmetic.

Both sides start from the node's own inputs, so no difference grows from layer to layer, whatever the model.
"""

import ctypes
from collections.abc import Callable, Generator
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import EdgespecError
from edgespec.kernels.hook import GraphHook
from edgespec.kernels.library import KernelsUnavailable
from edgespec.kernels.operators import MAX_PANEL_ROWS

Floats = NDArray[np.floating[Any]]

# 64 roundings of a float, as a share of the size of a sum's terms.
_TOLERANCE = 2.0**-18
_INPUT_GROUP = 32


class _Tensor(ctypes.Structure):
    """As in src/ggml/abi.h."""


_Tensor._fields_ = (
    ("type", c_int32),
    ("buffer", c_void_p),
    ("shape", c_int64 * 4),
    ("strides", c_size_t * 4),
    ("op", c_int32),
    ("op_params", ctypes.c_float * 16),
    ("flags", c_int32),
    ("sources", POINTER(_Tensor) * 10),
    ("view", c_void_p * 2),
    ("data", c_size_t),
    ("name", c_char * 64),
)


class _TypeTraits(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("block_sizes", c_int64 * 2),
        ("block_bytes", c_size_t),
        ("is_quantized", c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)),
    )


def check_nodes(hook: GraphHook, run_pass: Callable[[], object]) -> None:
    """Raise if a node is wrong. The pass must start a text, and be of another width than the last."""
    oracle = _Oracle(hook.ggml)
    observer = oracle.observe()
    next(observer)
    with hook.observed_by(observer.send):
        run_pass()
    if oracle.error:
        raise oracle.error


class _Oracle:
    """Its methods are named after ggml's operations, and take a node and its sources."""

    def __init__(self, ggml: ctypes.CDLL) -> None:
        self._ggml, self._traits = ggml, ggml.ggml_get_type_traits
        self._traits.restype, self._traits.argtypes = POINTER(_TypeTraits), [c_int]
        self._caches: dict[int, Floats] = {}  # by address
        self.error: BaseException | None = None

    def observe(self) -> Generator[None, int, None]:
        """A generator, as ctypes drops whatever a callback raises, and Ctrl-C can land before a function's `try`."""
        try:
            while True:
                node = _Tensor.from_address((yield))
                operation = getattr(self, self._ggml.ggml_op_name(node.op).decode().lower())
                with np.errstate(all="ignore"):
                    if all(node.shape):
                        operation(node, *(source.contents if source else None for source in node.sources))
        except GeneratorExit:
            raise
        except BaseException as error:
            self.error = error
        while True:
            yield

    def _dequantize(self, weights: _Tensor, first: int, count: int) -> Floats:
        rows, source = np.empty((count, weights.shape[0]), np.float32), weights.data + first * weights.strides[1]
        if to_float := self._traits(weights.type).contents.to_float:
            to_float(source, rows.ctypes.data, rows.size)
        else:
            ctypes.memmove(rows.ctypes.data, source, rows.nbytes)
        if not np.isfinite(rows).all():
            name = weights.name.decode(errors="replace")
            raise EdgespecError(f"the model has weights that aren't numbers, in {name}; its file may be damaged")
        return rows

    def _named(self, kernel: str, weights: _Tensor) -> str:
        return f"{self._traits(weights.type).contents.name.decode()} {kernel} ({weights.name.decode(errors='replace')})"

    def _product(self, what: str, weights: _Tensor, expert: int, inputs: Floats, results: Floats) -> None:
        """The first rows and the last, which between them use every lane of a panel, and the first and last thread."""
        if self._traits(weights.type).contents.is_quantized:
            inputs = _rounded_to_int8(inputs)
        count = min(MAX_PANEL_ROWS, height := weights.shape[1])
        for first in (0, height - count):
            rows = self._dequantize(weights, expert * height + first, count)
            sizes = np.abs(inputs).sum(axis=-1, keepdims=True) * np.abs(rows).max(axis=-1)
            _require_close(what, results[..., first : first + count], np.vecdot(inputs[..., None, :], rows), sizes)

    def mul_mat(self, node: _Tensor, weights: _Tensor, inputs: _Tensor, *_: object) -> None:
        self._product(self._named("product", weights), weights, 0, _array(inputs), _array(node))

    def mul_mat_id(self, node: _Tensor, weights: _Tensor, inputs: _Tensor, choices: _Tensor, *_: object) -> None:
        experts, what = _array(choices, np.int32)[0], self._named("experts", weights)
        by_pick = np.broadcast_to(_array(inputs), (*experts.shape, inputs.shape[0]))
        for expert in set(experts.ravel().tolist()).intersection(range(weights.shape[2])):
            self._product(what, weights, expert, by_pick[experts == expert], _array(node)[experts == expert])

    def get_rows(self, node: _Tensor, table: _Tensor, indexes: _Tensor, *_: object) -> None:
        rows = np.concatenate([self._dequantize(table, row, 1) for row in _array(indexes, np.int32).ravel().tolist()])
        _require_close(self._named("look-up", table), _array(node)[0], rows, np.abs(rows).max())

    def set_rows(self, node: _Tensor, rows: _Tensor, *_: object) -> None:
        """The cache's layout is our own affair, so a write is judged by the attention that reads it."""
        self._caches[node.data] = _array(rows)[0].astype(np.float16).astype(np.float64)

    def flash_attn_ext(self, node: _Tensor, *sources: Any) -> None:
        queries, mask, sinks = _array(sources[0]), _array(sources[3], np.float16), sources[4]
        (heads, tokens, _), (scale, _, softcap) = queries.shape, node.op_params[:3]
        keys, values = (
            self._caches[cache.data].reshape(tokens, cache.shape[2], -1).repeat(heads // cache.shape[2], axis=1)
            for cache in sources[1:3]
        )
        scores = np.einsum("hqd,khd->qhk", queries, keys) * scale
        scores = (softcap * np.tanh(scores / softcap) if softcap else scores) + mask[0, :tokens, None, :tokens]
        sink = _array(sinks).reshape(heads, 1) if sinks else -np.inf
        weights = np.exp(scores - np.logaddexp(np.logaddexp.reduce(scores, axis=-1, keepdims=True), sink))
        # A score's rounding becomes the same share of its weight.
        score_sizes = np.einsum("hqd,khd->qhk", np.abs(queries), np.abs(keys)).max(axis=-1, keepdims=True) * scale
        sizes = (1 + score_sizes) * np.abs(values).max(axis=(0, 2))[:, None]
        _require_close("attention or its cache", _array(node), np.einsum("qhk,khd->qhd", weights, values), sizes)


def _array(tensor: _Tensor, dtype: type = np.float32) -> NDArray[Any]:
    """A view of its three fastest dimensions. Our nodes have no fourth."""
    shape, strides = tensor.shape[2::-1], tensor.strides[2::-1]
    size = int(np.dot(np.subtract(shape, 1), strides)) + np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, memoryview((c_char * size).from_address(tensor.data)), strides=strides)


def _rounded_to_int8(inputs: Floats) -> Floats:
    groups = inputs.reshape(-1, _INPUT_GROUP)
    largest = np.abs(groups).max(axis=1, keepdims=True)
    return np.where(largest > 1e-30, np.rint(groups * (127 / largest)) * (largest / 127), 0).reshape(inputs.shape)


def _require_close(what: str, results: Floats, wanted: Floats, sizes: Any) -> None:
    if not (np.isfinite(results) & (np.abs(results - wanted) <= _TOLERANCE * sizes)).all():
        raise KernelsUnavailable(f"they failed their check on {what}")
