"""An EAGLE-3 head as llama.cpp's `eagle3` architecture computes it.

At position p the head takes the verifier's taps at p and the token at p + 1, and scores the token at p + 2. To guess
further, it takes its own state in place of the taps. Both optional norms are on: the one before `fc` carries a gain
that evens out the channels, which lets `fc` and its input survive rounding.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear

from edgespec.training.device import DEVICE, DTYPE, fused
from edgespec.training.verifier import Attend, feed_forward, normalize, rope_frequencies, split_heads, turns_at

DIM = 128
ROPE_BASE = 1e6
EPSILON = 1e-6
_KV_HEADS = 4
TEMPERATURE = 0.6  # Head and verifier are compared at this temperature, so it is where the head's odds are best.

Weights = dict[str, Tensor]  # By GGUF name, less ".weight".
FEATURE_GAIN = "enc.output_norm"


@dataclass
class Head:
    taps: list[int]
    vocabulary: Tensor  # The verifier's tokens that the head can guess, commonest first.
    weights: Weights


def fresh_weights(feature_gain: Tensor, output_gain: float) -> Weights:
    width, kv_heads = len(feature_gain) // 3, _KV_HEADS
    heads = max(width // DIM // kv_heads, 1) * kv_heads

    def matrix(rows: int, columns: int, scale: float = 1.0) -> Tensor:
        return torch.randn(rows, columns, device=DEVICE) * scale / math.sqrt(columns)

    # The new token reaches the state only through attention. So in each group, the first query starts as a copy of the
    # key, which makes it attend to its own position.
    queries, keys = matrix(heads * DIM, 2 * width), matrix(kv_heads * DIM, 2 * width)
    queries.view(kv_heads, -1, DIM, 2 * width)[:, 0] = keys.view(kv_heads, DIM, -1)
    gains = ("blk.0.attn_norm", "blk.0.attn_norm_2", "blk.0.ffn_norm")
    return {
        FEATURE_GAIN: feature_gain,
        "fc": matrix(width, 3 * width),
        "blk.0.attn_q": queries,
        "blk.0.attn_k": keys,
        "blk.0.attn_v": matrix(kv_heads * DIM, 2 * width),
        "blk.0.attn_output": matrix(width, heads * DIM, 0.5),
        "blk.0.ffn_gate": matrix(2 * width, width),
        "blk.0.ffn_up": matrix(2 * width, width),
        "blk.0.ffn_down": matrix(width, 2 * width, 0.5),
        "output_norm": torch.full((width,), output_gain, device=DEVICE),
        **{name: torch.ones(width, device=DEVICE) for name in gains},
    }


class Network:
    """The head's arithmetic, on `DTYPE` copies of its matrices that pass gradients back to `weights`."""

    def __init__(self, weights: Weights, embedding: Tensor) -> None:
        def joined(*names: str) -> Tensor:
            return torch.cat([weights[name].to(DTYPE) for name in names])

        self._weights, self._embedding = weights, embedding
        self._heads = len(weights["blk.0.attn_q"]) // DIM
        self._fc, self._out, self._down = joined("fc"), joined("blk.0.attn_output"), joined("blk.0.ffn_down")
        self._qkv = joined("blk.0.attn_q", "blk.0.attn_k", "blk.0.attn_v")
        self._gate_up = joined("blk.0.ffn_gate", "blk.0.ffn_up")

    def encode(self, features: Tensor) -> Tensor:
        """The first state, from taps that are already normalized."""
        return linear(features.to(DTYPE), self._fc).float()

    def step(self, state: Tensor, tokens: Tensor, positions: Tensor, attend: Attend) -> tuple[Tensor, Tensor]:
        """The next state, and its normalized form for the output rows."""
        w = self._weights
        turns = turns_at(positions, rope_frequencies(DIM, ROPE_BASE))
        state, queries, keys_values = _before_attention(
            state, self._embedding[tokens], w["blk.0.attn_norm_2"], w["blk.0.attn_norm"], self._qkv, turns, self._heads
        )
        mixed = attend(0, queries, keys_values)
        return _after_attention(
            state, mixed, self._out, w["blk.0.ffn_norm"], self._gate_up, self._down, w["output_norm"]
        )


@fused
def _before_attention(
    state: Tensor, embedded: Tensor, state_gain: Tensor, token_gain: Tensor, qkv: Tensor, turns: Tensor, heads: int
) -> tuple[Tensor, Tensor, Tensor]:
    state = normalize(state, state_gain, EPSILON)
    both = torch.cat([normalize(embedded, token_gain, EPSILON).to(DTYPE), state.to(DTYPE)], 1)
    return state, *split_heads(linear(both, qkv), turns, heads)


@fused
def _after_attention(
    state: Tensor, mixed: Tensor, out: Tensor, ffn_gain: Tensor, gate_up: Tensor, down: Tensor, output_gain: Tensor
) -> tuple[Tensor, Tensor]:
    state = state + linear(mixed, out)
    state = state + feed_forward(normalize(state, ffn_gain, EPSILON), gate_up, down)
    return state, normalize(state, output_gain, EPSILON)
