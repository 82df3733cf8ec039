"""Finding a graph's attention, fused or spelled out, and the nodes that do it on our kernels instead."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edgespec.backends.ort.graph import Graph, attributes
from edgespec.backends.ort.signature import FUSED_ATTENTION, CacheTensor, Signature
from edgespec.kernels.operators import CHUNK, DOMAIN, AttentionShape

_FUSED_SETTINGS = {"num_heads", "kv_num_heads", "scale", "softcap", "local_window_size", "rotary_interleaved"}
_FUSED_INPUTS = 9  # those after the rotary tables are biases, sinks and the like
# A spelled-out mask is too tangled to read, so only models whose mask is known to be plainly causal are taken.
_CAUSAL_MODELS = ("llama", "mistral", "qwen2", "qwen3")
_REARRANGING = ("Transpose", "Reshape", "Expand", "Unsqueeze", "Cast", "Identity")


@dataclass
class Attention:
    replaced: str  # the value that `nodes` now compute
    nodes: list[NodeProto]
    shape: AttentionShape
    tables: list[NDArray[np.float32]] = field(default_factory=list)  # what `shape` points to


class _NotCovered(Exception):
    """Our attention wouldn't compute the same thing."""


def find_attention(graph: Graph, signature: Signature, config: dict[str, Any]) -> list[Attention]:
    """Every layer's, or none: the cache is in one layout or the other."""
    cache = {tensor.present: tensor for tensor in signature.cache}
    if any(tensor.dtype != np.float32 or tensor.head_size % CHUNK for tensor in signature.cache):
        return []
    try:
        found = list(_fused(graph, cache)) or list(_spelled_out(graph, cache, config))
    except (_NotCovered, LookupError):
        return []
    shapes = [one.shape for one in found]
    even = all(shape.heads > 0 and shape.heads % shape.kv_heads == 0 for shape in shapes)
    return found if even and 2 * len(found) == len(cache) else []


def _require(condition: object) -> None:
    if not condition:
        raise _NotCovered


def _our_node(job: int, inputs: list[str], output: str) -> NodeProto:
    return helper.make_node("Attention", inputs, [output], domain=DOMAIN, job=job)


def _fused(graph: Graph, cache: dict[str, CacheTensor]) -> Iterator[Attention]:
    tables: dict[str, NDArray[np.float32]] = {}
    for job, node in enumerate(node for node in graph.nodes if node.op_type == FUSED_ATTENTION):
        settings, keys, values = attributes(node), cache[node.output[1]], cache[node.output[2]]
        rotates = settings.pop("do_rotary", 0)
        _require(not any(node.input[_FUSED_INPUTS:]) and not any(node.output[3:]) and keys[2:] == values[2:])
        _require(all(name in _FUSED_SETTINGS or value in (0, b"NONE") for name, value in settings.items()))
        shape = AttentionShape(
            heads=settings["num_heads"],
            kv_heads=keys.heads,
            head_size=keys.head_size,
            interleaved=settings.get("rotary_interleaved", 0),
            window=max(0, settings.get("local_window_size", 0)),
            packed=not node.input[1],
            scale=settings.get("scale") or keys.head_size**-0.5,
            softcap=settings.get("softcap", 0.0),
        )
        names = [node.input[7], node.input[8]] if rotates else []
        for name in set(names) - tables.keys():
            _require(graph.constants[name].data_type == TensorProto.FLOAT and len(graph.constants[name].dims) == 2)
            tables[name] = np.require(graph.array(name), requirements=["C", "A"])
        if rotates:
            cosines, sines = (tables[name] for name in names)
            _require(cosines.shape == sines.shape and cosines.size and 2 * cosines.shape[1] <= keys.head_size)
            shape.cosines, shape.sines, shape.rotated = cosines.ctypes.data, sines.ctypes.data, 2 * cosines.shape[1]
        ours = _our_node(job, [name or node.input[0] for name in node.input[:3]], node.output[0])
        yield Attention(node.output[0], [ours], shape, [tables[name] for name in names])


def _spelled_out(graph: Graph, cache: dict[str, CacheTensor], config: dict[str, Any]) -> Iterator[Attention]:
    """softmax(queries · keys + mask) · values, where the keys and values are the cache with this pass's appended."""
    windowed = config.get("sliding_window") and config.get("use_sliding_window", True)
    _require(config.get("model_type") in _CAUSAL_MODELS and not windowed)
    weighings = [
        (node, source)
        for node in graph.nodes
        if node.op_type == "MatMul" and (source := _trace(graph, node.input[1], cache))[0] in cache
        if "value" in source[0].removeprefix("present")
    ]
    for job, (node, (values, value_factor)) in enumerate(weighings):
        softmax = graph.producers[node.input[0]]
        while softmax.op_type in ("Cast", "Where"):  # Where zeroes the rows that see nothing, and ours all see a token
            softmax = graph.producers[softmax.input[-1]]
        masked = graph.producers[softmax.input[0]]
        scores, score_factor = _trace(graph, masked.input[0], cache)
        scoring = graph.producers[scores]
        _require((softmax.op_type, masked.op_type, scoring.op_type, value_factor) == ("Softmax", "Add", "MatMul", 1))
        keys, key_factor = _trace(graph, scoring.input[1], cache)
        inputs = [scoring.input[0], *(_appended(graph, cache[name]) for name in (keys, values))]
        heads, size = config["num_attention_heads"], cache[keys].head_size
        _require(isinstance(heads, int) and cache[keys][2:] == cache[values][2:])
        shape = AttentionShape(heads=heads, kv_heads=cache[keys].heads, head_size=size, scale=score_factor * key_factor)
        yield Attention(node.output[0], list(_by_heads(job, inputs, node.output[0], size)), shape)


def _trace(graph: Graph, name: str, cache: dict[str, CacheTensor]) -> tuple[str, float]:
    """The value that `name` is a rearranged multiple of, and the multiple."""
    factor = 1.0
    while name not in cache and (node := graph.producers.get(name)):
        if node.op_type in ("Mul", "Div") and node.input[1] in graph.constants:
            number = graph.array(node.input[1])
            if number.size != 1 or not number.item():
                break
            factor *= number.item() if node.op_type == "Mul" else 1 / number.item()
        elif node.op_type not in _REARRANGING:
            break
        name = node.input[0]
    return name, factor


def _appended(graph: Graph, tensor: CacheTensor) -> str:
    node = graph.producers[tensor.present]
    _require(node.op_type == "Concat" and len(node.input) == 2 and node.input[0] == tensor.past)
    return str(node.input[1])


def _by_heads(job: int, inputs: list[str], output: str, head_size: int) -> Iterator[NodeProto]:
    """Our node, between tensors of [batch, head, token, size]. It works on [batch, token, head * size]."""
    stem, swap = f"{DOMAIN}/{job}", [0, 2, 1, 3]
    for name, sizes in (("joined", [0, 0, -1]), ("split", [0, 0, -1, head_size])):
        yield helper.make_node("Constant", [], [f"{stem}/{name}"], value=numpy_helper.from_array(np.array(sizes, "i8")))
    for index, name in enumerate(inputs):
        yield helper.make_node("Transpose", [name], [f"{stem}/{index}/tokens"], perm=swap)
        yield helper.make_node("Reshape", [f"{stem}/{index}/tokens", f"{stem}/joined"], [f"{stem}/{index}"])
    yield _our_node(job, [f"{stem}/{index}" for index in range(len(inputs))], f"{stem}/out")
    yield helper.make_node("Reshape", [f"{stem}/out", f"{stem}/split"], [f"{stem}/heads"])
    yield helper.make_node("Transpose", [f"{stem}/heads"], [output], perm=swap)
