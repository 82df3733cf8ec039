"""Swapping a graph's products and attention for our operators. Only the copy in memory changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from onnx import NodeProto, helper

from edgespec.backends.ort.attention import Attention
from edgespec.backends.ort.graph import Graph, needed_nodes, with_inner_nodes
from edgespec.backends.ort.signature import Signature
from edgespec.backends.ort.weights import Matrix, matrix_of
from edgespec.kernels.library import KernelsUnavailable
from edgespec.kernels.operators import DOMAIN

# ONNX Runtime computes these one token at a time, with the same arithmetic whatever the width or thread count.
_ROW_WISE_NAMES = """
    Add Sub Mul Div Neg Pow Sqrt Reciprocal Sigmoid Tanh Erf Gelu FastGelu QuickGelu Relu Sin Cos ReduceMean
    LayerNormalization SkipLayerNormalization RMSNormalization SimplifiedLayerNormalization
    SkipSimplifiedLayerNormalization RotaryEmbedding Gather GatherBlockQuantized DequantizeLinear
    Cast Concat Constant ConstantOfShape Equal Expand Identity Reshape Shape Slice Split Squeeze Transpose
    Unsqueeze Where
"""
_ROW_WISE = frozenset(_ROW_WISE_NAMES.split())


class Product(NamedTuple):
    matrix: Matrix
    first_reader: int  # the first product that has the same input
    is_head: bool


@dataclass(frozen=True)
class SwappedGraph:
    model: bytes
    weights_folder: Path
    inputs: set[str]  # those that it still reads
    products: list[Product]
    attentions: Sequence[Attention]  # if there are any, the cache is ours
    uncovered: str  # why its logits may depend on the width; empty if they don't
    replacements: dict[str, list[NodeProto]]  # by the value that they compute


def rewrite_graph(graph: Graph, signature: Signature, attentions: Sequence[Attention]) -> SwappedGraph:
    if any(node.domain == DOMAIN for node in with_inner_nodes(graph.nodes)):
        raise KernelsUnavailable(f"the graph has operators of its own in the domain {DOMAIN}")
    replacements = {attention.replaced: attention.nodes for attention in attentions}
    products: list[Product] = []
    first_readers: dict[str, int] = {}
    for node in graph.nodes:
        if matrix := matrix_of(graph, node):
            job, is_head = len(products), node.output[0] == "logits"
            products.append(Product(matrix, job if is_head else first_readers.setdefault(node.input[0], job), is_head))
            replacements[node.output[0]] = _product_nodes(node, job)
    if not replacements:
        raise KernelsUnavailable("the graph has no product or attention that they cover")

    wanted = ["logits", *(tensor.present for tensor in signature.cache if not attentions)]
    nodes = needed_nodes([new for node in graph.nodes for new in replacements.get(node.output[0], [node])], wanted)
    inputs = {name for node in with_inner_nodes(nodes) for name in node.input}
    if attentions and any(tensor.past in inputs for tensor in signature.cache):
        return rewrite_graph(graph, signature, ())
    types = {value.name: value.type.tensor_type.elem_type for value in graph.model.graph.output}
    model, folder = graph.detached(nodes, (helper.make_tensor_value_info(name, types[name], None) for name in wanted))
    uncovered = _uncovered(nodes) if attentions else "attention that our kernels don't cover"
    return SwappedGraph(model, folder, inputs & signature.inputs.keys(), products, attentions, uncovered, replacements)


def _product_nodes(node: NodeProto, job: int) -> list[NodeProto]:
    bias = node.input[5] if len(node.input) > 5 else ""
    output = f"{DOMAIN}/product/{job}" if bias else node.output[0]
    product = helper.make_node("Product", node.input[:1], [output], domain=DOMAIN, job=job)
    return [product, helper.make_node("Add", [output, bias], node.output[:1])] if bias else [product]


def _uncovered(nodes: list[NodeProto]) -> str:
    from_tokens = {"input_ids"}
    for node in nodes:
        reads_tokens = node.op_type != "Shape" and not from_tokens.isdisjoint(node.input)
        if reads_tokens:
            from_tokens.update(node.output)
        # A product of positions and frequencies alone has no sum in it.
        harmless = node.op_type in _ROW_WISE or (node.op_type == "MatMul" and not reads_tokens)
        if node.domain != DOMAIN and not harmless:
            return f"an operation that the kernels don't cover ({node.op_type})"
    return ""
