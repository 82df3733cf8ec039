"""SmolLM3: Llama, with no rope in every fourth layer."""

from edgespec.errors import InputError
from edgespec.store.convert.architectures.config import Config, count, refuse
from edgespec.store.convert.architectures.llama import Llama

_NO_ROPE_INTERVAL = 4  # built into llama.cpp


class SmolLM3(Llama):
    name = "smollm3"
    has_biases = False
    rope_scalings = ("linear",)
    default_rope_base, default_tied_head = 2_000_000.0, True

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        refuse(config, "attention_bias", "mlp_bias", "use_sliding_window")
        interval = count(config, "no_rope_layer_interval", _NO_ROPE_INTERVAL)
        stated = config.get("no_rope_layers") or [(layer + 1) % interval for layer in range(self.layers)]
        if any(bool(stated[layer]) != self.has_rope(layer) for layer in range(self.layers)):
            raise InputError("its layers without rope are not every fourth one, as llama.cpp takes them to be")

    def has_rope(self, layer: int) -> bool:
        return (layer + 1) % _NO_ROPE_INTERVAL != 0
