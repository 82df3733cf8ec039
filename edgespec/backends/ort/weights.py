"""A product's weights, from an ONNX graph's formats to the nearest of those that our kernels read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from edgespec.backends.ort.graph import Graph, attributes
from edgespec.kernels.library import KernelSet
from edgespec.kernels.operators import MAX_PANEL_ROWS, pack, panel_bytes

# GGUF's numbers for them.
F32, Q4_0, Q4_1, Q8_0 = 0, 2, 3, 8
_GROUP, _FLOAT_GROUP = 32, 8
_SLAB_VALUES = 2**19  # few enough to stay in the CPU's cache from step to step
_LOW_NIBBLES = np.uint64(0x0F0F_0F0F_0F0F_0F0F)

Rows = Callable[[slice], NDArray[Any]]


@dataclass(frozen=True)
class Matrix:
    type: int
    rows: int
    columns: int
    open: Callable[[], Rows]  # maps the weights, and gives any rows of them in `type`

    def size(self, kernels: KernelSet) -> int:
        return panel_bytes(kernels, self.type, self.rows, self.columns)

    def panels(self, kernels: KernelSet) -> Iterator[NDArray[np.uint8]]:
        read, step = self.open(), MAX_PANEL_ROWS * max(1, _SLAB_VALUES // (MAX_PANEL_ROWS * self.columns))
        for first in range(0, self.rows, step):
            yield pack(kernels, self.type, read(slice(first, first + step)), self.columns)


def matrix_of(graph: Graph, node: NodeProto) -> Matrix | None:
    """None unless the node is a product by constant weights that our kernels cover."""
    if node.op_type == "MatMulNBits":
        return _quantized(graph, node)
    return _floats(graph, node.input[1]) if node.op_type == "MatMul" else None


def _floats(graph: Graph, name: str) -> Matrix | None:
    source = graph.producers.get(name)
    by_rows = False
    if source and source.op_type == "Transpose" and attributes(source).get("perm", [1, 0]) == [1, 0]:
        name, by_rows = source.input[0], True  # a head that is tied to the embedding
    tensor = graph.constants.get(name)
    if tensor is None or tensor.data_type != TensorProto.FLOAT or len(tensor.dims) != 2:
        return None
    rows, columns = tensor.dims if by_rows else reversed(tensor.dims)
    if not rows or not columns or columns % _FLOAT_GROUP:
        return None
    return Matrix(F32, rows, columns, lambda: (graph.array(name) if by_rows else graph.array(name).T).__getitem__)


def _quantized(graph: Graph, node: NodeProto) -> Matrix | None:
    settings = attributes(node)
    rows, columns, block, bits = settings["N"], settings["K"], settings["block_size"], settings.get("bits", 4)
    names = [*node.input[1:], "", ""]
    wanted = dict(zip(names[:3], (TensorProto.UINT8, TensorProto.FLOAT, TensorProto.UINT8), strict=True))
    if (
        any(name not in graph.constants or graph.constants[name].data_type != wanted[name] for name in wanted if name)
        or names[3]  # columns in another order
        or settings.get("weight_prepacked")
        or bits not in (2, 4, 8)
        or min(rows, columns, block) <= 0
        or columns % _FLOAT_GROUP
    ):
        return None
    kind = {(4, False): Q4_0, (4, True): Q4_1, (8, False): Q8_0}.get((bits, bool(names[2])), F32)
    if block % _GROUP or columns % _GROUP:
        kind = F32
    blocks = -(-columns // block)

    def opened() -> Rows:
        numbers = graph.array(names[0]).reshape(rows, blocks * block * bits // 8)
        scales = graph.array(names[1]).reshape(rows, blocks)
        centres = graph.array(names[2]).reshape(rows, -1) if names[2] else None

        def read(which: slice) -> NDArray[Any]:
            centre = 2 ** (bits - 1) if centres is None else _unpack(centres[which], bits)[:, :blocks]
            factors = [scales[which], -scales[which] * centre]
            if kind == F32:
                scale, shift = (factor.repeat(block, axis=1)[:, :columns] for factor in factors)
                return np.asarray(scale * _unpack(numbers[which], bits)[:, :columns] + shift, np.float32)
            halves = np.stack(factors[: 1 + (kind == Q4_1)], axis=2).astype("<f2").view(np.uint8)
            groups = numbers[which, : columns * bits // 8].reshape(len(halves), columns // _GROUP, -1)
            body = groups ^ 0x80 if kind == Q8_0 else _halves_side_by_side(groups)
            return np.concatenate([halves.repeat(block // _GROUP, axis=1)[:, : columns // _GROUP], body], axis=2)

        return read

    return Matrix(kind, rows, columns, opened)


def _unpack(packed: NDArray[np.uint8], bits: int) -> NDArray[np.float32]:
    numbers = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return np.asarray(numbers.reshape(len(packed), -1), np.float32)


def _halves_side_by_side(groups: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """ONNX puts neighbouring weights in a byte; GGUF puts weight i with weight i + 16."""
    words = np.ascontiguousarray(groups).view("<u8")
    first, second = words[..., 0], words[..., 1]
    even = (first & _LOW_NIBBLES | second << 4 & ~_LOW_NIBBLES).view(np.uint8)
    odd = (first >> 4 & _LOW_NIBBLES | second & ~_LOW_NIBBLES).view(np.uint8)
    return np.asarray(odd.astype("<u2") << 8 | even).view(np.uint8).reshape(groups.shape)
