"""A Llama-family config.json, checked and reduced to what decides the model's arithmetic."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError

_MODEL_TYPES = ("llama", "mistral")
_MOST_LAYERS = 512  # llama.cpp aborts above this.


@dataclass(frozen=True)
class LlamaConfig:
    vocabulary_size: int
    width: int
    feed_forward: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    context: int
    norm_epsilon: float
    tied_head: bool
    rope_base: float
    rope_linear_factor: float | None
    # Llama 3's scaling: what each of a head's rotation frequencies is divided by.
    rope_divisors: NDArray[np.float32] | None


def parse_llama_config(config: dict[str, Any]) -> LlamaConfig:
    """Raises InputError for any setting under which llama.cpp's Llama would compute something else."""
    _refuse_other_models(config)
    width = _count(config, "hidden_size")
    heads = _count(config, "num_attention_heads")
    kv_heads = _count(config, "num_key_value_heads", heads)
    head_size = _count(config, "head_dim", width // heads)
    layers = _count(config, "num_hidden_layers")
    if heads % kv_heads or head_size % 2 or layers > _MOST_LAYERS:
        raise InputError(
            f"llama.cpp can't run {layers} layers with {heads} heads of size {head_size} "
            f"over {kv_heads} key-value heads"
        )

    context = _count(config, "max_position_embeddings", 2048)
    if config["model_type"] == "mistral":
        # llama.cpp's Llama has no sliding window, which makes no difference until the window is full.
        context = min(context, _count(config, "sliding_window", context))

    # transformers 5 moved the base and the scaling into rope_parameters.
    rope = {**config, **(config.get("rope_parameters") or config.get("rope_scaling") or {})}
    rope_base = _number(rope, "rope_theta", 10_000.0)
    scaling = rope.get("rope_type") or rope.get("type") or "default"
    if scaling not in ("default", "linear", "llama3"):
        raise InputError(f"its rope scaling is {scaling!r}; only linear and llama3 are supported")
    if _number(rope, "partial_rotary_factor", 1.0) != 1.0 or config.get("rope_interleaved"):
        raise InputError("its rope is partial or interleaved, which is not supported")

    return LlamaConfig(
        vocabulary_size=_count(config, "vocab_size"),
        width=width,
        feed_forward=_count(config, "intermediate_size"),
        layers=layers,
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        context=context,
        norm_epsilon=_number(config, "rms_norm_eps", 1e-6),
        tied_head=bool(config.get("tie_word_embeddings")),
        rope_base=rope_base,
        rope_linear_factor=_number(rope, "factor") if scaling == "linear" else None,
        rope_divisors=_llama3_divisors(rope, rope_base, head_size) if scaling == "llama3" else None,
    )


def _refuse_other_models(config: dict[str, Any]) -> None:
    if config.get("model_type") not in _MODEL_TYPES:
        raise InputError(
            f"its model type is {config.get('model_type')!r}, and only {' and '.join(_MODEL_TYPES)} "
            "are converted; use a GGUF file of it"
        )
    if config.get("quantization_config"):
        raise InputError("its weights are already quantized; use the original checkpoint")
    if config.get("hidden_act", "silu") not in ("silu", "swish"):
        raise InputError(f"its activation is {config['hidden_act']!r}; only silu is supported")


def _llama3_divisors(rope: dict[str, Any], base: float, head_size: int) -> NDArray[np.float32]:
    """Fast rotations are kept, slow ones are slowed by `factor`, and those between are blended."""
    slow, fast = _number(rope, "low_freq_factor"), _number(rope, "high_freq_factor")
    if fast <= slow:
        raise InputError("config.json needs high_freq_factor above low_freq_factor")
    frequencies = base ** (-np.arange(0, head_size, 2) / head_size)
    turns_in_training = frequencies * _number(rope, "original_max_position_embeddings") / math.tau
    multipliers = np.interp(turns_in_training, [slow, fast], [1 / _number(rope, "factor"), 1.0])
    return np.asarray(1 / multipliers, dtype=np.float32)


def _number(config: dict[str, Any], key: str, default: float | None = None) -> float:
    value = default if config.get(key) is None else config[key]
    if not isinstance(value, int | float) or not 0 < value < 2**31:
        raise InputError(f"config.json needs a positive number for {key}, not {value!r}")
    return float(value)


def _count(config: dict[str, Any], key: str, default: int | None = None) -> int:
    value = _number(config, key, default)
    if not value.is_integer():
        raise InputError(f"config.json needs a whole number for {key}, not {value!r}")
    return int(value)
