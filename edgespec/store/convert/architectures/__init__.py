"""The architectures that can be converted, one to a file."""

from edgespec.errors import InputError
from edgespec.formats.checkpoint import Checkpoint
from edgespec.store.convert.architectures.granite import Granite
from edgespec.store.convert.architectures.granitemoe import GraniteMoe
from edgespec.store.convert.architectures.llama import Llama
from edgespec.store.convert.architectures.olmo2 import Olmo2
from edgespec.store.convert.architectures.smollm3 import SmolLM3

# By config.json's model_type.
ARCHITECTURES: dict[str, type[Llama]] = {
    "llama": Llama,
    "mistral": Llama,
    "smollm3": SmolLM3,
    "olmo2": Olmo2,
    "granite": Granite,
    "granitemoe": GraniteMoe,
}


def read_architecture(checkpoint: Checkpoint) -> Llama:
    config = checkpoint.json_file("config.json", required=True)
    if (model_type := config.get("model_type")) not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise InputError(f"its model type is {model_type!r}, and only {known} are converted; use a GGUF file of it")
    return ARCHITECTURES[model_type](config)
