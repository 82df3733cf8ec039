"""Recognising an export from its graph: what it has to be fed, and how it keeps its cache."""

import enum
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from onnx import ValueInfoProto, helper

from edgespec.backends.base import DEFAULT_CONTEXT
from edgespec.backends.ort.graph import Graph, attributes, with_inner_nodes
from edgespec.errors import InputError
from edgespec.formats.onnx_folder import FIXED_MASK, FIXED_PAST_MASK

_CACHE_INPUT = re.compile(r"past_key_values\.\d+\.(key|value)|past_(key|value)_\d+")
_RECURRENT_INPUT = re.compile(r"conv|recurrent|ssm|state")
_PASS_INPUTS = ("input_ids", "attention_mask", "position_ids", "use_cache_branch", FIXED_MASK, FIXED_PAST_MASK)
KEPT_LOGITS = ("num_logits_to_keep", "logits_to_keep")
FUSED_ATTENTION = "GroupQueryAttention"


class Layout(enum.Enum):
    SHARED = "one buffer is both past and present"
    GROWING = "each pass returns a longer copy of the cache"
    FIXED = "passes are padded, and return only their own cells"


class CacheTensor(NamedTuple):
    past: str
    present: str
    heads: int
    head_size: int
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Signature:
    layout: Layout
    inputs: dict[str, np.dtype[Any]]  # all but the cache
    cache: list[CacheTensor]
    trained_context: int
    # Of a fixed-shape graph: each a number, or the name of a size that is fixed at load.
    width: int | str
    cells: int | str


def _sizes(value: ValueInfoProto) -> list[int | str]:
    return [size.dim_value or size.dim_param for size in value.type.tensor_type.shape.dim]


def _dtype(value: ValueInfoProto) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def recognise(graph: Graph, config: dict[str, Any]) -> Signature:
    """`config` gives the sizes that a graph leaves open. Raises InputError, with the reason, if it can't be run."""
    inputs = {value.name: value for value in graph.model.graph.input if value.name not in graph.constants}
    outputs = {value.name for value in graph.model.graph.output}
    past = [name for name in inputs if _CACHE_INPUT.fullmatch(name)]
    others = [name for name in inputs if name not in past]
    _refuse_other_graphs(graph, others, outputs)
    if not past:
        raise InputError("it takes no key-value cache, so each token would cost the whole text; export it with one")
    cache = [_cache_tensor(inputs[name], outputs, config) for name in past]

    nodes = list(with_inner_nodes(graph.nodes))
    readers = {node.op_type for node in nodes if not set(past).isdisjoint(node.input)}
    layout = Layout.FIXED if FIXED_MASK in inputs else Layout.SHARED if readers == {FUSED_ATTENTION} else Layout.GROWING
    width, cells = _sizes(inputs["input_ids"])[-1], _sizes(inputs[past[0]])[2]
    if layout != Layout.FIXED and isinstance(cells, int):
        raise InputError("its cache has a fixed size, in a layout other than that of int4_fixed")

    tables = [
        graph.constants.get(name) for node in nodes if node.op_type == FUSED_ATTENTION for name in node.input[7:9]
    ]
    limits = [table.dims[0] for table in tables if table is not None]
    limits += [config[key] for key in ("context_length", "max_position_embeddings", "n_positions") if key in config][:1]
    context = min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=DEFAULT_CONTEXT)
    return Signature(layout, {name: _dtype(inputs[name]) for name in others}, cache, context, width, cells)


def _refuse_other_graphs(graph: Graph, inputs: list[str], outputs: set[str]) -> None:
    if "input_ids" not in inputs or "logits" not in outputs:
        raise InputError("it doesn't take input_ids and give logits, so it is not a whole language model")
    for name in inputs:
        if name in (*_PASS_INPUTS, *KEPT_LOGITS):
            continue
        if _RECURRENT_INPUT.search(name) and not name.startswith("encoder"):
            raise InputError(f"it has recurrent state ({name}), which can't be rewound")
        raise InputError(f"it needs an input that a text-only decoder doesn't have ({name})")
    for node in with_inner_nodes(graph.nodes):
        if node.op_type == FUSED_ATTENTION and attributes(node).get("sliding_window_cache"):
            raise InputError("its cache evicts old tokens, so it can't be rewound; export with windowed_kv_cache=false")


def _cache_tensor(value: ValueInfoProto, outputs: set[str], config: dict[str, Any]) -> CacheTensor:
    present, sizes = re.sub("^past(_key_values)?", "present", value.name), _sizes(value)
    if present not in outputs or len(sizes) != 4:
        raise InputError(f"its {value.name} is not [batch, heads, tokens, size], with an output named {present}")
    heads, head_size = sizes[1], sizes[3]
    if not isinstance(heads, int):
        heads = config.get("num_key_value_heads") or config.get("num_attention_heads", "")
    if not isinstance(head_size, int):
        head_size = config.get("head_size") or config.get("head_dim", "")
    if not isinstance(head_size, int) and {"hidden_size", "num_attention_heads"} <= config.keys():
        head_size = config["hidden_size"] // config["num_attention_heads"]
    if not (isinstance(heads, int) and isinstance(head_size, int) and heads > 0 and head_size > 0):
        raise InputError("neither its graph nor a genai_config.json or config.json gives the size of its heads")
    return CacheTensor(value.name, present, heads, head_size, _dtype(value))
