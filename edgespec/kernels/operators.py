"""One model's custom operators in ONNX Runtime. The work is done in src/ort/."""

import contextlib
import ctypes
import mmap
from collections.abc import Iterator, Sequence
from ctypes import byref, c_float, c_int32, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.kernels.library import KernelSet, KernelsUnavailable, library
from edgespec.kernels.pool import ThreadPool

# As in the C sources.
DOMAIN = "edgespec"
BLOCK_CELLS = 64
CHUNK = 16
MAX_PANEL_ROWS = 32


class AttentionShape(ctypes.Structure):
    """src/ort/plan.h says what the fields mean."""

    _fields_ = (
        *((name, c_void_p) for name in ("cosines", "sines")),
        *((name, c_int32) for name in ("heads", "kv_heads", "head_size", "rotated", "interleaved", "window", "packed")),
        *((name, c_float) for name in ("scale", "softcap")),
    )


def fresh_pages(size: int) -> NDArray[np.uint8]:
    """Zeros that start on a page, and cost nothing until they are touched."""
    # numpy asks the system for huge pages, but aligns an array to less than a cache line.
    memory = np.zeros(size + mmap.PAGESIZE, np.uint8)
    return memory[-memory.ctypes.data % mmap.PAGESIZE :][:size]


def panel_bytes(kernels: KernelSet, weight_type: int, rows: int, columns: int) -> int:
    return int(library().es_panel_bytes(kernels.address, weight_type, rows, columns))


def pack(kernels: KernelSet, weight_type: int, stored: NDArray[Any], columns: int) -> NDArray[np.uint8]:
    """The panels of some rows in a GGUF weight type."""
    stored = np.ascontiguousarray(stored)
    panels = np.empty(panel_bytes(kernels, weight_type, len(stored), columns), np.uint8)
    library().es_pack(kernels.address, weight_type, stored.ctypes.data, len(stored), columns, panels.ctypes.data)
    return panels


class Plan:
    """The jobs of a graph's custom nodes. The caller keeps alive whatever memory it names."""

    def __init__(self, kernels: KernelSet, pool: ThreadPool, threads: int, products: int, attentions: int) -> None:
        self._library, self.pool = library(), pool
        self._address = self._library.es_plan_new(kernels.address, pool.address, threads, products, attentions)
        if not self._address:
            raise KernelsUnavailable("there is no memory for them")

    def set_threads(self, count: int) -> None:
        self._library.es_plan_threads(self._address, count)

    def set_product(
        self, job: int, weight_type: int, shape: tuple[int, int], panels: int, first_reader: int, is_head: bool
    ) -> None:
        self._library.es_plan_product(self._address, job, weight_type, *shape, panels, first_reader, is_head)

    def set_attention(self, job: int, shape: AttentionShape, keys: int, values: int) -> None:
        self._library.es_plan_attention(self._address, job, byref(shape), keys, values)

    @contextlib.contextmanager
    def running(self, start: int, tokens: int, outputs: int, parents: Sequence[int]) -> Iterator[None]:
        """Within this, the graph that this thread runs does these jobs. `parents` is empty for a plain run."""
        rows = (c_int32 * len(parents))(*parents) if parents else None
        try:
            self._library.es_plan_begin(self._address, start, tokens, outputs, rows)
            yield
        finally:
            self._library.es_plan_end()

    def keep_path(self, rows: Sequence[int]) -> None:
        self._library.es_plan_keep(self._address, (c_int32 * len(rows))(*rows), len(rows))

    def erase_cache_tail(self, length: int) -> None:
        self._library.es_plan_erase(self._address, length)

    def close(self) -> None:
        if self._address:
            self._library.es_plan_free(self._address)
        self._address = None
