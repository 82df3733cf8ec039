"""Granite 3: Llama, with constant factors on the embedding, attention, the residual branches and the logits."""

from typing import TYPE_CHECKING

from edgespec.store.convert.architectures.config import Config, number
from edgespec.store.convert.architectures.llama import Llama

if TYPE_CHECKING:  # an export to ONNX has to work without the package
    from gguf import GGUFWriter


class Granite(Llama):
    name = "granite"
    rope_scalings = ("linear",)

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.embedding_scale = number(config, "embedding_multiplier", 1.0)
        self.attention_scale = number(config, "attention_multiplier", 1.0)
        self.residual_scale = number(config, "residual_multiplier", 1.0)
        self.logit_divisor = number(config, "logits_scaling", 1.0)

    def write_metadata(self, writer: "GGUFWriter") -> None:
        super().write_metadata(writer)
        writer.add_embedding_scale(self.embedding_scale)
        writer.add_attention_scale(self.attention_scale)
        writer.add_residual_scale(self.residual_scale)
        writer.add_logit_scale(self.logit_divisor)
