"""OLMo 2: Llama, with norms after attention and the feed-forward block, not before, and on queries and keys."""

from collections.abc import Iterator

from edgespec.errors import InputError
from edgespec.store.convert.architectures.config import Config, refuse
from edgespec.store.convert.architectures.llama import Llama
from edgespec.store.convert.weights import Values, Weight


class Olmo2(Llama):
    name = "olmo2"
    has_biases = False
    rope_scalings = ("linear",)
    default_epsilon = 1e-5

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        refuse(config, "attention_bias", "tie_word_embeddings")
        if self.heads * self.head_size != self.width:
            raise InputError("its heads don't add up to its hidden_size, as llama.cpp needs for olmo2")

    def norm_weights(self) -> Iterator[Weight]:
        yield Weight("attn_q_norm.weight", "self_attn.q_norm.weight", (self.width,))
        yield Weight("attn_k_norm.weight", "self_attn.k_norm.weight", (self.kv_heads * self.head_size,))
        yield Weight("post_attention_norm.weight", "post_attention_layernorm.weight", (self.width,))
        yield Weight("post_ffw_norm.weight", "post_feedforward_layernorm.weight", (self.width,))

    def arrange_for_rope(self, heads: Values) -> Values:
        """llama.cpp rotates OLMo 2's heads as transformers does."""
        return heads
