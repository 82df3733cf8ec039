"""Llama and Mistral. The other architectures say how they differ from this."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from edgespec.errors import InputError
from edgespec.store.convert.architectures.config import Config, count, number, read_rope
from edgespec.store.convert.weights import EMBEDDING, HEAD, Values, Weight

if TYPE_CHECKING:  # an export to ONNX has to work without the package
    from gguf import GGUFWriter

_MOST_LAYERS = 512  # llama.cpp aborts above this.


class Llama:
    """Making one raises InputError for any setting under which llama.cpp would compute something else."""

    name = "llama"  # in GGUF
    has_biases = True  # each is optional
    rope_scalings: tuple[str, ...] = ("linear", "llama3")
    # What transformers takes where config.json is silent.
    default_epsilon, default_rope_base, default_tied_head = 1e-6, 10_000.0, False
    embedding_scale = residual_scale = logit_divisor = 1.0

    def __init__(self, config: Config) -> None:
        if config.get("quantization_config"):
            raise InputError("its weights are already quantized; use the original checkpoint")
        if config.get("hidden_act", "silu") not in ("silu", "swish"):
            raise InputError(f"its activation is {config['hidden_act']!r}; only silu is supported")
        self.vocabulary_size = count(config, "vocab_size")
        self.width = count(config, "hidden_size")
        self.feed_forward = count(config, "intermediate_size")
        self.layers = count(config, "num_hidden_layers")
        self.heads = count(config, "num_attention_heads")
        self.kv_heads = count(config, "num_key_value_heads", self.heads)
        self.head_size = count(config, "head_dim", self.width // self.heads)
        if self.heads % self.kv_heads or self.head_size % 2 or self.layers > _MOST_LAYERS:
            raise InputError(
                f"llama.cpp can't run {self.layers} layers with {self.heads} heads of size {self.head_size} "
                f"over {self.kv_heads} key-value heads"
            )
        self.context = count(config, "max_position_embeddings", 2048)
        if config["model_type"] == "mistral":
            # llama.cpp's Llama has no sliding window, which makes no difference until the window is full.
            self.context = min(self.context, count(config, "sliding_window", self.context))
        self.norm_epsilon = number(config, "rms_norm_eps", self.default_epsilon)
        self.tied_head = bool(config.get("tie_word_embeddings", self.default_tied_head))
        self.rope = read_rope(config, self.head_size, self.default_rope_base, self.rope_scalings)
        self.attention_scale: float = self.head_size**-0.5

    def has_rope(self, layer: int) -> bool:
        return True

    def weights(self) -> Iterator[Weight]:
        """In the order of the arithmetic."""
        yield Weight("token_embd.weight", EMBEDDING, (self.vocabulary_size, self.width))
        for layer in range(self.layers):
            for weight in (*self.norm_weights(), *self.attention_weights(), *self.feed_forward_weights()):
                yield weight.in_layer(layer)
        yield Weight("output_norm.weight", "model.norm.weight", (self.width,))
        if not self.tied_head:
            yield Weight("output.weight", HEAD, (self.vocabulary_size, self.width))

    def norm_weights(self) -> Iterator[Weight]:
        yield Weight("attn_norm.weight", "input_layernorm.weight", (self.width,))
        yield Weight("ffn_norm.weight", "post_attention_layernorm.weight", (self.width,))

    def attention_weights(self) -> Iterator[Weight]:
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        yield from self._linear("attn_q", "self_attn.q_proj", queries, self.width, rotated=True)
        yield from self._linear("attn_k", "self_attn.k_proj", keys, self.width, rotated=True)
        yield from self._linear("attn_v", "self_attn.v_proj", keys, self.width)
        yield from self._linear("attn_output", "self_attn.o_proj", self.width, queries)

    def feed_forward_weights(self) -> Iterator[Weight]:
        yield from self._linear("ffn_gate", "mlp.gate_proj", self.feed_forward, self.width)
        yield from self._linear("ffn_up", "mlp.up_proj", self.feed_forward, self.width)
        yield from self._linear("ffn_down", "mlp.down_proj", self.width, self.feed_forward)

    def _linear(self, name: str, source: str, rows: int, columns: int, *, rotated: bool = False) -> Iterator[Weight]:
        arrange = self.arrange_for_rope if rotated else None
        yield Weight(f"{name}.weight", f"{source}.weight", (rows, columns), arrange)
        if self.has_biases:
            yield Weight(f"{name}.bias", f"{source}.bias", (rows,), arrange, optional=True)

    def arrange_for_rope(self, heads: Values) -> Values:
        """transformers rotates a head's row i with row i + half; llama.cpp's Llama rotates neighbouring rows."""
        within_head = np.arange(self.head_size).reshape(2, -1).T.ravel()
        return heads[np.add.outer(np.arange(0, len(heads), self.head_size), within_head).ravel()]

    def write_metadata(self, writer: "GGUFWriter") -> None:
        writer.add_vocab_size(self.vocabulary_size)
        writer.add_context_length(self.context)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.feed_forward)
        writer.add_block_count(self.layers)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(self.norm_epsilon)
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self.rope.base)
        if self.rope.linear_factor is not None:
            from gguf import RopeScalingType

            writer.add_rope_scaling_type(RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self.rope.linear_factor)
