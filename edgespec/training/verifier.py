"""The verifier, dequantized and run in PyTorch.

Tokens are always one flat run of rows. The caller's `Attend` decides which of them see each other, so the same pass
serves training and writing. Q and K keep GGUF's order, in which RoPE turns neighbouring pairs.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention, silu

from edgespec.training.device import DEVICE, DTYPE, fused
from edgespec.training.model_file import ModelFile

# (layer, queries [rows, heads, dim], keys then values [rows, 2 * kv_heads, dim]) -> [rows, heads * dim]
Attend = Callable[[int, Tensor, Tensor], Tensor]


def normalize(x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
    x = x.float()
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + epsilon) * gain


def rope_frequencies(dim: int, base: float) -> Tensor:
    return torch.exp(torch.arange(0, dim, 2, device=DEVICE) * (-math.log(base) / dim))


def turns_at(positions: Tensor, frequencies: Tensor) -> Tensor:
    """RoPE's cosines and sines, as [2, rows, 1, dim / 2]."""
    angles = positions[:, None, None] * frequencies
    return torch.stack([angles.cos(), angles.sin()])


def split_heads(qkv: Tensor, turns: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    """Rotated queries, and rotated keys followed by values."""

    def rotate(x: Tensor) -> Tensor:
        even, odd = x[..., 0::2], x[..., 1::2]
        return torch.stack([even * turns[0] - odd * turns[1], even * turns[1] + odd * turns[0]], -1).flatten(2).to(x)

    qkv = qkv.unflatten(1, (-1, 2 * turns.shape[-1]))
    keys, values = qkv[:, heads:].chunk(2, 1)
    return rotate(qkv[:, :heads]), torch.cat([rotate(keys), values], 1)


def feed_forward(x: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    gate, up = linear(x.to(DTYPE), gate_up).chunk(2, -1)
    return linear(silu(gate) * up, down)


def causal(length: int) -> Attend:
    """Attention for texts of one length, laid end to end."""

    def attend(_: int, queries: Tensor, keys_values: Tensor) -> Tensor:
        q, k, v = (x.unflatten(0, (-1, length)).transpose(1, 2) for x in (queries, *keys_values.chunk(2, 1)))
        mixed = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return mixed.transpose(1, 2).reshape(len(queries), -1)

    return attend


class _Layer(NamedTuple):
    attention_gain: Tensor
    qkv: Tensor
    out: Tensor
    ffn_gain: Tensor
    gate_up: Tensor
    down: Tensor


@fused
def _before_attention(x: Tensor, layer: _Layer, turns: Tensor, heads: int, epsilon: float) -> tuple[Tensor, Tensor]:
    return split_heads(linear(normalize(x, layer.attention_gain, epsilon).to(DTYPE), layer.qkv), turns, heads)


@fused
def _after_attention(x: Tensor, mixed: Tensor, layer: _Layer, epsilon: float) -> Tensor:
    x = x + linear(mixed, layer.out)
    return x + feed_forward(normalize(x, layer.ffn_gain, epsilon), layer.gate_up, layer.down)


class Verifier:
    def __init__(self, file: ModelFile) -> None:
        def values(name: str) -> Tensor:
            return torch.from_numpy(file.values(name)).to(DEVICE)

        def matrix(*parts: Tensor) -> Tensor:
            return torch.cat([part.to(DTYPE) for part in parts])

        self.width, self.heads, self.kv_heads, self.dim = file.width, file.heads, file.kv_heads, file.head_size
        self._epsilon: float = file.setting("attention.layer_norm_rms_epsilon")
        self._frequencies = rope_frequencies(self.dim, file.setting("rope.freq_base", 10_000.0))
        if file.setting("rope.scaling.type", "linear") == "linear":
            self._frequencies /= file.setting("rope.scaling.factor", 0) or 1
        if "rope_freqs.weight" in file.tensors:
            self._frequencies /= values("rope_freqs")
        self._without_rope = range(3, file.layers, 4) if file.architecture == "smollm3" else range(0)

        # Granite's constant factors. All but the first go into the weights.
        self._embedding_scale: float = file.setting("embedding_scale", 1.0)
        residual, query = file.setting("residual_scale", 1.0), file.setting("attention.scale", 0) * self.dim**0.5 or 1
        self._output_gain = values("output_norm") / file.setting("logit_scale", 1.0)

        self.embedding = matrix(values("token_embd"))
        self.output = matrix(values("output")) if "output.weight" in file.tensors else self.embedding
        self.layers = [
            _Layer(
                values(f"blk.{i}.attn_norm"),
                matrix(query * values(f"blk.{i}.attn_q"), values(f"blk.{i}.attn_k"), values(f"blk.{i}.attn_v")),
                matrix(residual * values(f"blk.{i}.attn_output")),
                values(f"blk.{i}.ffn_norm"),
                matrix(values(f"blk.{i}.ffn_gate"), values(f"blk.{i}.ffn_up")),
                matrix(residual * values(f"blk.{i}.ffn_down")),
            )
            for i in range(file.layers)
        ]

    def __call__(
        self, tokens: Tensor, positions: Tensor, attend: Attend, taps: Sequence[int] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """The normalized last state, and the inputs of the layers in `taps`."""
        turns = turns_at(positions, self._frequencies)
        no_turns = turns_at(torch.zeros_like(positions), self._frequencies)
        x = self.embedding[tokens].float() * self._embedding_scale
        tapped = []
        for i, layer in enumerate(self.layers):
            if i in taps:
                tapped.append(x)
            layer_turns = no_turns if i in self._without_rope else turns
            queries, keys_values = _before_attention(x, layer, layer_turns, self.heads, self._epsilon)
            x = _after_attention(x, attend(i, queries, keys_values), layer, self._epsilon)
        return normalize(x, self._output_gain, self._epsilon), tapped

    def read(self, tokens: Tensor, taps: Sequence[int]) -> tuple[Tensor, Tensor]:
        """For [texts, length] tokens: each row's last state, and its taps side by side."""
        texts, length = tokens.shape
        state, tapped = self(tokens.flatten(), torch.arange(length, device=DEVICE).repeat(texts), causal(length), taps)
        return state, torch.cat(tapped, 1)
