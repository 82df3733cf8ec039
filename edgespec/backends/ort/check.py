"""Holding each kind of our operators to the node that it replaces, side by side in one graph.

Both read the same noise in place of the model's values, so the model's outliers can't widen the difference.
"""

import copy
from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from edgespec.backends.ort.custom_operators import CustomOperatorRunner
from edgespec.backends.ort.graph import Graph, needed_nodes
from edgespec.backends.ort.graph_rewrite import SwappedGraph
from edgespec.kernels.library import KernelsUnavailable

# Rounding normal noise to int8 moves a product by 0.5 to 0.7%, and each side may do that in its own way.
_QUANTIZED_TOLERANCE = 0.02
# Elsewhere the largest rounding is that of the cache, to halves.
_TOLERANCE = 0.005


def check_operators(graph: Graph, swapped: SwappedGraph, runner: CustomOperatorRunner, tokens: Sequence[int]) -> None:
    by_kind = {_kind(graph, name): name for name in reversed(swapped.replacements)}
    nodes = [new for node in graph.nodes for new in swapped.replacements.get(node.output[0], [node])]
    nodes, read = copy.deepcopy(nodes), set[str]()
    for name in by_kind.values():
        ours, stock = swapped.replacements[name], copy.deepcopy(graph.producers[name])
        read |= {value for node in ours for value in node.input} - {node.output[0] for node in ours}
        stock.output[0] = f"{name}/stock"
        nodes.append(stock)
    read -= graph.constants.keys()
    for node in nodes:
        node.input[:] = [f"{value}/noise" if value in read else value for value in node.input]
    for seed, value in enumerate(sorted(read)):
        nodes.append(helper.make_node("RandomNormalLike", [value], [f"{value}/noise"], seed=float(seed + 1)))

    names = [output for name in by_kind.values() for output in (name, f"{name}/stock")]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    results = runner.run_other_graph(*graph.detached(needed_nodes(nodes, names), outputs), tokens)
    for name, result, wanted in zip(by_kind.values(), results[::2], results[1::2], strict=True):
        operator = graph.producers[name].op_type
        tolerance = _QUANTIZED_TOLERANCE if operator == "MatMulNBits" else _TOLERANCE
        if not np.linalg.norm(result - wanted) <= tolerance * np.linalg.norm(wanted) < np.inf:
            raise KernelsUnavailable(f"they failed their check on {operator} ({name})")


def _kind(graph: Graph, name: str) -> str:
    """The same for a node and its counterparts in other layers."""
    node = graph.producers[name]
    shapes = [graph.constants[value].dims if value in graph.constants else bool(value) for value in node.input]
    return f"{node.op_type} {node.attribute} {shapes} {name == 'logits'}"
