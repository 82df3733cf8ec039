"""The tensors of a Llama-family checkpoint, checked against its config. Both converters start here."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError
from edgespec.formats.checkpoint import StoredTensor
from edgespec.store.llama_config import LlamaConfig

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


@contextmanager
def converting(name: str) -> Iterator[None]:
    """Name the model in whatever is wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"can't convert {name}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"can't convert {name}: its config or tokenizer files are malformed ({error!r})") from error


def weight_shapes(config: LlamaConfig) -> dict[str, tuple[int, ...]]:
    """By name, in the order of the arithmetic. The biases are optional."""
    width, feed_forward = config.width, config.feed_forward
    query_rows, key_rows = config.heads * config.head_size, config.kv_heads * config.head_size
    matrices = {
        "self_attn.q_proj": (query_rows, width),
        "self_attn.k_proj": (key_rows, width),
        "self_attn.v_proj": (key_rows, width),
        "self_attn.o_proj": (width, query_rows),
        "mlp.gate_proj": (feed_forward, width),
        "mlp.up_proj": (feed_forward, width),
        "mlp.down_proj": (width, feed_forward),
    }
    shapes: dict[str, tuple[int, ...]] = {EMBEDDING: (config.vocabulary_size, width)}
    for layer in (f"model.layers.{index}" for index in range(config.layers)):
        shapes |= {f"{layer}.{norm}_layernorm.weight": (width,) for norm in ("input", "post_attention")}
        for name, shape in matrices.items():
            shapes |= {f"{layer}.{name}.weight": shape, f"{layer}.{name}.bias": shape[:1]}
    shapes["model.norm.weight"] = (width,)
    return shapes if config.tied_head else shapes | {HEAD: shapes[EMBEDDING]}


def checked_weights(config: LlamaConfig, stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
    """The tensors to convert. One left over would be arithmetic that the result silently lacks."""
    shapes = {name: shape for name, shape in weight_shapes(config).items() if name in stored or ".bias" not in name}
    for name, shape in shapes.items():
        if name not in stored:
            raise InputError(f"its weights lack {name}")
        if stored[name].shape != shape:
            raise InputError(f"{name} is {stored[name].shape}, but config.json implies {shape}")
    for name in stored:
        # A tied head may be saved as a copy, and old checkpoints saved rope's table.
        if name not in shapes and name != HEAD and not name.endswith("rotary_emb.inv_freq"):
            raise InputError(f"its weights include {name!r}, which a Llama model has no place for")
    return {name: stored[name] for name in shapes}


def finite_rows(tensor: StoredTensor, first_row: int = 0, last_row: int | None = None) -> NDArray[np.float32]:
    values = tensor.read(first_row, last_row)
    if not np.isfinite(values).all():
        raise InputError(f"{tensor.name} holds values that are not finite")
    return values
