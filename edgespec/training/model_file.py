"""A verifier's GGUF file, checked to be of a kind that `Verifier` computes as llama.cpp does."""

import re
from pathlib import Path
from typing import Any, NoReturn

import gguf
import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError
from edgespec.formats.gguf import summarize_gguf
from edgespec.store.parts import checked_parts

ARCHITECTURES = ("llama", "smollm3", "granite")
_KNOWN_TENSOR = re.compile(
    r"(token_embd|output|output_norm|rope_freqs|blk\.\d+\.(attn_(norm|q|k|v|output)|ffn_(norm|gate|up|down)))\.weight"
)
_FEWEST_LAYERS = 5  # for three different taps
_Q4_0_BLOCK = 32


class ModelFile:
    """Making one raises InputError, calling the model `name`, if no head can be trained for it."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        parts = checked_parts(path)
        self.architecture = summarize_gguf(parts[0]).architecture
        if self.architecture not in ARCHITECTURES:
            self.refuse(f"its architecture is {self.architecture}, which is not one of {', '.join(ARCHITECTURES)}")
        try:
            readers = [gguf.GGUFReader(part) for part in parts]
        except ValueError as error:  # such as a weight type that is newer than the package
            self.refuse(str(error))
        self.fields = readers[0].fields
        self.tensors = {tensor.name: tensor for reader in readers for tensor in reader.tensors}
        self._check_tensors()

        self.layers: int = self.setting("block_count")
        self.width: int = self.setting("embedding_length")
        self.heads: int = self.setting("attention.head_count")
        self.kv_heads: int = self.setting("attention.head_count_kv", self.heads)
        self.head_size: int = self.setting("attention.key_length", self.width // self.heads)
        self._check_shape()

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"can't train a head for {self.name}: {reason}") from None

    def setting(self, key: str, default: Any = None) -> Any:
        """A value filed under the architecture's name."""
        if field := self.fields.get(f"{self.architecture}.{key}"):
            return field.contents()
        return self.refuse(f"its file doesn't give {key}") if default is None else default

    @property
    def output(self) -> gguf.ReaderTensor:
        """The output matrix, which a model with tied weights stores as its embedding."""
        return self.tensors.get("output.weight") or self.tensors["token_embd.weight"]

    @property
    def parameters(self) -> int:
        return sum(int(tensor.n_elements) for tensor in self.tensors.values())

    def values(self, name: str) -> NDArray[np.float32]:
        tensor = self.tensors[f"{name}.weight"]
        return np.require(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32, "W")

    def _check_tensors(self) -> None:
        if unknown := next((name for name in self.tensors if not _KNOWN_TENSOR.fullmatch(name)), None):
            self.refuse(f"it has {unknown}, and models with biases or experts aren't supported")
        for kind, tensor in {tensor.tensor_type: tensor for tensor in self.tensors.values()}.items():
            try:
                gguf.dequantize(tensor.data[:1], kind)
            except NotImplementedError:
                self.refuse(f"its {kind.name} weights can't be read; use another quantization")

    def _check_shape(self) -> None:
        if (scaling := self.setting("rope.scaling.type", "none")) not in ("none", "linear"):
            self.refuse(f"its {scaling} rope scaling isn't supported")
        if self.setting("rope.dimension_count", self.head_size) != self.head_size:
            self.refuse("its rope turns only a part of each attention head")
        if self.layers < _FEWEST_LAYERS:
            self.refuse(f"it has {self.layers} layers, and a head needs {_FEWEST_LAYERS}")
        if self.width % _Q4_0_BLOCK:
            self.refuse(f"its width is {self.width}, and Q4_0 needs a multiple of {_Q4_0_BLOCK}")
