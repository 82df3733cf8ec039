"""Builds an ONNX graph node by node, streaming its weights to a file beside it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

WEIGHTS_FILE = "model.onnx.data"
CONTRIB = "com.microsoft"
_OPSET, _IR_VERSION = 21, 10  # the first with 4-bit tensors and blocked scales
_ALIGNMENT = 4096  # so that a runtime can map each tensor


class GraphWriter:
    def __init__(self, weights: BinaryIO, on_write: Callable[[int], None]) -> None:
        """`on_write` is told how large the file has become."""
        self._weights, self._on_write = weights, on_write
        self._graph = helper.make_graph([], "llama", [], [])
        self._places: dict[str, tuple[int, int]] = {}

    def input(self, name: str, kind: int, shape: Sequence[int | str]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, shape: Sequence[int | str]) -> str:
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def nodes(self, operator: str, inputs: Sequence[str], outputs: Sequence[str | None], **settings: Any) -> list[str]:
        """One node with several outputs. Each is named, or None to be given a name, or empty to be left out."""
        stem = f"{operator}_{len(self._graph.node)}"
        names = [f"{stem}.{index}" if name is None else name for index, name in enumerate(outputs)]
        self._graph.node.append(helper.make_node(operator, inputs, names, stem, **settings))
        return names

    def node(self, operator: str, *inputs: str, name: str | None = None, **settings: Any) -> str:
        return self.nodes(operator, inputs, [name], **settings)[0]

    def constant(self, value: object, dtype: type = np.int64) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def floats(self, name: str, values: NDArray[Any]) -> str:
        return self.weights(name, TensorProto.FLOAT, values.shape, [values.astype("<f4", copy=False)])

    def weights(self, name: str, kind: int, shape: Sequence[int], pieces: Iterable[NDArray[Any]]) -> str:
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
        start = self._weights.tell()
        for piece in pieces:
            self._weights.write(np.ascontiguousarray(piece).data)
            self._on_write(self._weights.tell())
        self._places[name] = start, self._weights.tell() - start
        return self.alias(name, name, kind, shape)

    def has(self, name: str) -> bool:
        return name in self._places

    def alias(self, name: str, written: str, kind: int, shape: Sequence[int]) -> str:
        """Weights that have been written, under another name and shape."""
        tensor = self._graph.initializer.add(name=name, data_type=kind, dims=shape, data_location=TensorProto.EXTERNAL)
        for key, value in zip(("location", "offset", "length"), (WEIGHTS_FILE, *self._places[written]), strict=True):
            tensor.external_data.add(key=key, value=str(value))
        return name

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", _OPSET)]
        if any(node.domain == CONTRIB for node in self._graph.node):
            opsets.append(helper.make_opsetid(CONTRIB, 1))
        return helper.make_model(self._graph, producer_name="edgespec", opset_imports=opsets, ir_version=_IR_VERSION)
