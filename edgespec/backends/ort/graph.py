"""An ONNX file's nodes and constants. Weights in other files are mapped, and read only when used."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edgespec.backends.ort.library import failing_as
from edgespec.errors import InputError


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def with_inner_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """These nodes, and those in their branches."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from with_inner_nodes(attribute.g.node)


def needed_nodes(nodes: list[NodeProto], outputs: list[str]) -> list[NodeProto]:
    """Those that the outputs depend on, in their order."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needed: set[int] = set()
    waiting = list(outputs)
    while waiting:
        if (index := producers.get(waiting.pop())) is not None and index not in needed:
            needed.add(index)
            waiting += [name for node in with_inner_nodes([nodes[index]]) for name in node.input]
    return [nodes[index] for index in sorted(needed)]


def _external(tensor: TensorProto) -> dict[str, str]:
    stored_apart = tensor.data_location == TensorProto.EXTERNAL
    return {entry.key: entry.value for entry in tensor.external_data} if stored_apart else {}


class Graph:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._mappings: dict[str, NDArray[np.uint8]] = {}
        with failing_as(InputError, f"{file} is not a readable ONNX model"):
            self.model = onnx.load(file, format="protobuf", load_external_data=False)
            self.nodes = list(self.model.graph.node)
            self.producers = {name: node for node in self.nodes for name in node.output}
            self.constants = {tensor.name: tensor for tensor in self.model.graph.initializer}
            for node in self.nodes:
                if node.op_type == "Constant" and node.attribute[0].name == "value":
                    self.constants[node.output[0]] = node.attribute[0].t
            self.weight_files = self._find_weight_files()
        if not self.nodes:
            raise InputError(f"{file} is not a readable ONNX model: it has no nodes")

    def _find_weight_files(self) -> dict[str, Path]:
        """By the name that the graph uses. In the hub's cache, the graph and its weights are links into one folder."""
        ends: dict[str, int] = {}
        for place in filter(None, map(_external, self.constants.values())):
            end = int(place.get("offset", 0)) + int(place.get("length", 0))
            ends[place["location"]] = max(end, ends.get(place["location"], 0))
        files = {name: (self.file.parent / name).resolve() for name in ends}
        for name, path in files.items():
            if not any(map(path.is_relative_to, (self.file.parent.resolve(), self.file.resolve().parent))):
                raise InputError(f"{self.file} keeps weights in {name!r}, which is outside its folder")
            if not path.is_file():
                raise InputError(f"{self.file} keeps its weights in {name!r}, which is missing")
            if path.stat().st_size < ends[name]:
                raise InputError(f"{path} is truncated: it has {path.stat().st_size} of {ends[name]} bytes")
        return files

    def stamp(self) -> str:
        """Changes when the graph or its weights do."""
        files = {path: path.stat() for path in (self.file.resolve(), *self.weight_files.values())}
        return " ".join(f"{path} {one.st_size} {one.st_mtime_ns} {one.st_ctime_ns}" for path, one in files.items())

    def array(self, name: str) -> NDArray[Any]:
        tensor = self.constants[name]
        if not (place := _external(tensor)):
            return numpy_helper.to_array(tensor)
        if (location := place["location"]) not in self._mappings:
            self._mappings[location] = np.memmap(self.weight_files[location], np.uint8, "r")
        kind, count = helper.tensor_dtype_to_np_dtype(tensor.data_type), math.prod(tensor.dims)
        return np.frombuffer(self._mappings[location], kind, count, int(place.get("offset", 0))).reshape(tensor.dims)

    def drop_pages(self) -> None:
        """Unmap the weights that have been read, or they would count twice against the process."""
        self._mappings.clear()

    def detached(self, nodes: list[NodeProto], outputs: Iterable[onnx.ValueInfoProto]) -> tuple[bytes, Path]:
        """A model of these nodes and only what they read, and the folder in which it finds its weights."""
        read = {name for node in with_inner_nodes(nodes) for name in node.input}
        graph = helper.make_graph(
            nodes,
            self.model.graph.name or "model",
            [value for value in self.model.graph.input if value.name in read],
            list(outputs),
            [tensor for tensor in self.model.graph.initializer if tensor.name in read],
        )
        folder = Path(os.path.commonpath([path.parent for path in (self.file.resolve(), *self.weight_files.values())]))
        for tensor in filter(_external, graph.initializer):
            entry = next(entry for entry in tensor.external_data if entry.key == "location")
            entry.value = self.weight_files[entry.value].relative_to(folder).as_posix()
        versions = {node.domain: 1 for node in nodes if node.domain != "ai.onnx"}
        versions |= {one.domain: one.version for one in self.model.opset_import}
        model = helper.make_model(
            graph,
            ir_version=self.model.ir_version,
            opset_imports=[helper.make_opsetid(*pair) for pair in versions.items()],
            functions=self.model.functions,
        )
        return model.SerializeToString(), folder
