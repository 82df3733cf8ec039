"""Checked values from a config.json."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError

Config = dict[str, Any]


def number(config: Config, key: str, default: float | None = None) -> float:
    value = default if config.get(key) is None else config[key]
    if not isinstance(value, int | float) or not 0 < value < 2**31:
        raise InputError(f"config.json needs a positive number for {key}, not {value!r}")
    return float(value)


def count(config: Config, key: str, default: int | None = None) -> int:
    value = number(config, key, default)
    if not value.is_integer():
        raise InputError(f"config.json needs a whole number for {key}, not {value!r}")
    return int(value)


def refuse(config: Config, *switches: str) -> None:
    for key in switches:
        if config.get(key):
            raise InputError(f"config.json sets {key}, which is not supported for {config['model_type']}")


@dataclass(frozen=True)
class Rope:
    base: float
    linear_factor: float | None
    # Llama 3's scaling: what each of a head's rotation frequencies is divided by.
    divisors: NDArray[np.float32] | None


def read_rope(config: Config, head_size: int, default_base: float, scalings: tuple[str, ...]) -> Rope:
    # transformers 5 moved the base and the scaling into rope_parameters.
    rope = {**config, **(config.get("rope_parameters") or config.get("rope_scaling") or {})}
    base = number(rope, "rope_theta", default_base)
    scaling = rope.get("rope_type") or rope.get("type") or "default"
    if scaling not in ("default", *scalings):
        raise InputError(f"its rope scaling is {scaling!r}, and can only be {' or '.join(scalings)}")
    if number(rope, "partial_rotary_factor", 1.0) != 1.0 or config.get("rope_interleaved"):
        raise InputError("its rope is partial or interleaved, which is not supported")
    linear_factor = number(rope, "factor") if scaling == "linear" else None
    return Rope(base, linear_factor, _llama3_divisors(rope, base, head_size) if scaling == "llama3" else None)


def _llama3_divisors(rope: Config, base: float, head_size: int) -> NDArray[np.float32]:
    """Fast rotations are kept, slow ones are slowed by `factor`, and those between are blended."""
    slow, fast = number(rope, "low_freq_factor"), number(rope, "high_freq_factor")
    if fast <= slow:
        raise InputError("config.json needs high_freq_factor above low_freq_factor")
    frequencies = base ** (-np.arange(0, head_size, 2) / head_size)
    turns_in_training = frequencies * number(rope, "original_max_position_embeddings") / math.tau
    multipliers = np.interp(turns_in_training, [slow, fast], [1 / number(rope, "factor"), 1.0])
    return np.asarray(1 / multipliers, dtype=np.float32)
