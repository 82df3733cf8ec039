"""ggml's own quantizers, called on arrays, so that a conversion needs no full-precision file in between."""

import ctypes

import gguf
import numpy as np
from numpy.typing import NDArray

from edgespec.backends.llama.library import llama

_quantize_chunk = llama.load_shared_library("ggml-base", llama._base_path).ggml_quantize_chunk
_quantize_chunk.restype = ctypes.c_size_t
_quantize_chunk.argtypes = [
    ctypes.c_int,  # type
    ctypes.c_void_p,  # source
    ctypes.c_void_p,  # destination
    ctypes.c_int64,  # first value
    ctypes.c_int64,  # rows
    ctypes.c_int64,  # values in a row
    ctypes.c_void_p,  # importance matrix
]


def quantize(values: NDArray[np.float32], ggml_type: gguf.GGMLQuantizationType) -> NDArray[np.uint8]:
    """The bytes of `values` in a ggml type, row by row. Releases the GIL."""
    source = np.ascontiguousarray(values, dtype=np.float32)
    # This also raises for rows that aren't whole blocks, on which ggml would abort.
    packed = np.empty(gguf.quant_shape_to_byte_shape(source.shape, ggml_type), np.uint8)
    row_length = source.shape[-1]
    rows = source.size // row_length
    _quantize_chunk(ggml_type, source.ctypes.data, packed.ctypes.data, 0, rows, row_length, None)
    return packed
