"""Granite 3 MoE: Granite, with a mixture of experts for its feed-forward block."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from edgespec.errors import InputError
from edgespec.store.convert.architectures.config import Config, count
from edgespec.store.convert.architectures.granite import Granite
from edgespec.store.convert.weights import Weight

if TYPE_CHECKING:  # an export to ONNX has to work without the package
    from gguf import GGUFWriter

_MOST_EXPERTS = 1024  # llama.cpp aborts above this.


class GraniteMoe(Granite):
    name = "granitemoe"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.experts = count(config, "num_local_experts", 8)
        self.experts_used = count(config, "num_experts_per_tok", 2)
        if not self.experts_used <= self.experts <= _MOST_EXPERTS:
            raise InputError(f"llama.cpp can't run {self.experts_used} of {self.experts} experts")

    def feed_forward_weights(self) -> Iterator[Weight]:
        experts, rows, width = self.experts, self.feed_forward, self.width
        yield Weight("ffn_gate_inp.weight", "block_sparse_moe.router.layer.weight", (experts, width))
        # The checkpoint holds each expert's gate and up matrices as one.
        source, fused, half = "block_sparse_moe.input_linear.weight", (experts, 2 * rows, width), (experts, rows, width)
        yield Weight("ffn_gate_exps.weight", source, fused, lambda values: values[:, :rows], half)
        yield Weight("ffn_up_exps.weight", source, fused, lambda values: values[:, rows:], half)
        yield Weight("ffn_down_exps.weight", "block_sparse_moe.output_linear.weight", (experts, width, rows))

    def write_metadata(self, writer: "GGUFWriter") -> None:
        super().write_metadata(writer)
        writer.add_expert_count(self.experts)
        writer.add_expert_used_count(self.experts_used)
