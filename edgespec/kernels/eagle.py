"""An EAGLE-3 head's layer and cache. The work is done in src/eagle/."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_bool, c_float, c_int, c_int32, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import EdgespecError, InputError
from edgespec.formats.eagle import MATRICES, EagleWeights, Matrix
from edgespec.kernels.library import KernelSet, library
from edgespec.kernels.operators import BLOCK_CELLS, CHUNK, fresh_pages, panel_bytes
from edgespec.kernels.pool import ThreadPool

Floats = NDArray[np.float32]

# The most cells past the text, and the most of them that one run scores.
TREE_CELLS, MAX_OUTPUTS = 128, 8
_GAINS = ("feature_gain", "token_gain", "state_gain", "ffn_gain", "output_gain")


class _Matrix(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("stored", "panels", "name")),
        *((name, c_int) for name in ("type", "rows", "columns")),
        ("packed", c_bool),
    )


class _Weights(ctypes.Structure):
    _fields_ = (
        *((name, _Matrix) for name in MATRICES),
        *((name, c_void_p) for name in (*_GAINS, "frequencies", "embeddings", "vocabulary")),
        *((name, c_int32) for name in ("embedding_type", "tokens", "heads", "kv_heads", "rotated", "norm_first")),
        ("epsilon", c_float),
    )


class _Cache(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("keys", "values", "text_states", "tree_states", "parents", "logits")),
        ("root", c_int32),
    )


class EagleLayer:
    def __init__(self, weights: EagleWeights, kernels: KernelSet, pool: ThreadPool, threads: int) -> None:
        self._library, self._kernels, self._pool = library(), kernels, pool
        matrices, embeddings = weights.matrices, weights.embeddings
        for matrix in (*matrices.values(), embeddings):
            if not self._library.es_covers(matrix.type, matrix.columns):
                raise InputError(f"our kernels don't cover the weight type or the shape of {matrix.name}")
        if weights.head_size % CHUNK:
            raise InputError(f"our kernels don't cover heads of size {weights.head_size}")
        self.width, self._cell_length = len(matrices["fc"].rows), len(matrices["key"].rows)
        self.logits = np.full((MAX_OUTPUTS, len(embeddings.rows)), -np.inf, np.float32)
        self.parents = (c_int32 * TREE_CELLS)()  # of each cell from the root on
        self._halves = np.zeros((2, 0), np.uint16)
        self._kept: list[NDArray[Any]] = []  # whatever C points into
        self._cache = _Cache(parents=ctypes.addressof(self.parents), logits=self.logits.ctypes.data)
        self._cache.tree_states = self._keep(np.zeros((TREE_CELLS, self.width), np.float32))
        described = _Weights(
            *map(self._packed, matrices.values()),
            *(self._keep(weights.gains[name]) if name in weights.gains else None for name in _GAINS),
            self._keep(weights.frequencies),
            self._keep(embeddings.rows),
            self._keep(weights.vocabulary),
            *(embeddings.type, len(embeddings.rows), weights.heads, weights.kv_heads, 2 * len(weights.frequencies)),
            *(weights.norm_before_residual, weights.epsilon),
        )
        self._address = self._library.es_eagle_new(kernels.address, pool.address, threads, byref(described))
        _require(self._address)

    def _keep(self, array: NDArray[Any]) -> int:
        self._kept.append(array)
        return int(array.ctypes.data)

    def _packed(self, matrix: Matrix) -> _Matrix:
        shape = len(matrix.rows), matrix.columns
        panels = self._keep(fresh_pages(panel_bytes(self._kernels, matrix.type, *shape)))
        self._library.es_pack(self._kernels.address, matrix.type, matrix.rows.ctypes.data, *shape, panels)
        return _Matrix(panels, panels, None, matrix.type, *shape, True)

    def set_threads(self, count: int) -> None:
        self._library.es_eagle_threads(self._address, count)

    def project(self, features: Floats, states: Floats) -> None:
        """Both are contiguous, with a row for each token. The features are overwritten."""
        _require(self._library.es_eagle_project(self._address, features.ctypes.data, len(states), states.ctypes.data))

    def place_root(self, root: int, text_states: Floats) -> None:
        """The text's cells end with `root`. Its states, [cell, width], have to stay until the next call."""
        if (root + TREE_CELLS) * self._cell_length > self._halves.shape[1]:
            cells = (2 * root + TREE_CELLS) // BLOCK_CELLS * BLOCK_CELLS + BLOCK_CELLS
            self._halves = np.pad(self._halves, ((0, 0), (0, cells * self._cell_length - self._halves.shape[1])))
            self._cache.keys, self._cache.values = (half.ctypes.data for half in self._halves)
        self._text_states = text_states
        self._cache.root, self._cache.text_states = root, text_states.ctypes.data

    def run(self, tokens: Sequence[int], start: int, outputs: int, scored: bool) -> None:
        """Fill a cell for each token. The last `outputs` leave a state for their children, and perhaps `logits`."""
        array = (c_int32 * len(tokens))(*tokens)
        run = self._library.es_eagle_run
        _require(run(self._address, byref(self._cache), array, start, len(tokens), outputs, scored))

    def close(self) -> None:
        if self._address:
            self._library.es_eagle_free(self._address)
        self._address, self._kept = None, []


def _require(succeeded: object) -> None:
    if not succeeded:
        raise EdgespecError("there is no memory for the draft head")
