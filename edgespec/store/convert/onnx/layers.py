"""What both kinds of ONNX graph of a Llama model share: rounded weights, rotary tables and the feed-forward block."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from edgespec.formats.checkpoint import StoredTensor
from edgespec.store.convert.architectures.llama import Llama
from edgespec.store.convert.onnx.writer import CONTRIB, GraphWriter
from edgespec.store.convert.weights import EMBEDDING, HEAD, finite_rows

BLOCK = 32
FLOAT_BITS = 32
_INT8_INPUTS = 4  # the accuracy level at which the runtime is fastest
_SLAB_VALUES = 2**18  # few enough to stay in the CPU's cache from step to step


def round_blocks(values: NDArray[np.float32], bits: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Signed numbers, [row, block, 32], and each block's scale. Halves hold the scales exactly, as our kernels need."""
    blocks = values.reshape(len(values), -1, BLOCK)
    extreme = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=2)[..., None], axis=2)
    # With 4 bits, the extreme goes to -8, which has no positive twin and would otherwise be wasted.
    reach = 2 ** (bits - 1)
    scales = (extreme / -8 if bits == 4 else np.abs(extreme) / (reach - 1)).astype(np.float16).astype(np.float32)
    numbers = np.rint(blocks * np.divide(1, scales, out=np.zeros_like(scales), where=scales != 0))
    return numbers.clip(-reach, reach - 1, out=numbers).astype(np.int8), scales[..., 0]


def _in_pairs(numbers: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Two 4-bit numbers to a byte, the first in its low half."""
    pairs = numbers.view("<u2")
    return np.asarray(pairs & 15 | pairs >> 4 & 240, np.uint8)


@dataclass
class LlamaGraph:
    writer: GraphWriter
    config: Llama
    stored: Mapping[str, StoredTensor]
    bits: int  # of the layers' matrices

    def build(self) -> None:
        raise NotImplementedError

    def rounded_embedding(self, ids: str) -> str:
        """Rows of the embedding, which is stored in 8 bits."""
        raise NotImplementedError

    def slabs(self, matrices: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        for tensor in map(self.stored.__getitem__, matrices):
            step = max(1, _SLAB_VALUES // tensor.shape[1])
            yield from (finite_rows(tensor, first, first + step) for first in range(0, tensor.shape[0], step))

    def shape(self, matrices: Sequence[str]) -> tuple[int, int]:
        return sum(self.stored[name].shape[0] for name in matrices), self.stored[matrices[0]].shape[1]

    def vector(self, name: str) -> str:
        return self.writer.floats(name, finite_rows(self.stored[name]))

    def linear(self, x: str, *stems: str) -> str:
        product = self._any_product(x, [f"{stem}.weight" for stem in stems], self.bits)
        if not any(f"{stem}.bias" in self.stored for stem in stems):
            return product
        biases = [
            finite_rows(self.stored[f"{stem}.bias"])
            if f"{stem}.bias" in self.stored
            else np.zeros(self.stored[f"{stem}.weight"].shape[0])
            for stem in stems
        ]
        return self.writer.node("Add", product, self.writer.floats(f"{stems[0]}.bias", np.concatenate(biases)))

    def _any_product(self, x: str, matrices: Sequence[str], bits: int, name: str | None = None) -> str:
        if bits != FLOAT_BITS and self.shape(matrices)[1] % BLOCK == 0:
            return self._rounded_product(x, matrices, bits, name)
        weights = self.writer.floats(f"{matrices[0]}.transposed", np.concatenate(list(self.slabs(matrices))).T)
        return self.writer.node("MatMul", x, weights, name=name)

    def _rounded_product(self, x: str, matrices: Sequence[str], bits: int, name: str | None) -> str:
        rows, columns = self.shape(matrices)
        weights = self.write_rounded(matrices, bits)
        settings = {"K": columns, "N": rows, "bits": bits, "block_size": BLOCK, "accuracy_level": _INT8_INPUTS}
        return self.writer.node("MatMulNBits", x, *weights, name=name, domain=CONTRIB, **settings)

    def write_rounded(self, matrices: Sequence[str], bits: int) -> tuple[str, str]:
        """The names of the numbers and their scales. A tied head finds the embedding's written already."""
        name = matrices[0]
        if self.writer.has(name):
            return name, f"{name}.scales"
        rows, columns = self.shape(matrices)
        scales = []

        def pieces() -> Iterator[NDArray[Any]]:
            for slab in self.slabs(matrices):
                numbers, slab_scales = round_blocks(slab, bits)
                scales.append(slab_scales)
                # The runtime's numbers are unsigned, with zero in the middle.
                yield _in_pairs(numbers) ^ 0x88 if bits == 4 else numbers.view(np.uint8) ^ 0x80

        self.writer.weights(name, TensorProto.UINT8, (rows, columns // BLOCK, BLOCK * bits // 8), pieces())
        return name, self.writer.floats(f"{name}.scales", np.concatenate(scales))

    @property
    def table_bits(self) -> int:
        """Of the embedding and the head: 4 bits there cost far more quality than the bytes that they save."""
        return FLOAT_BITS if self.config.width % BLOCK else max(8, self.bits)

    def embedding(self, ids: str) -> str:
        rounded = self.table_bits != FLOAT_BITS
        rows = self.rounded_embedding(ids) if rounded else self.writer.node("Gather", self.vector(EMBEDDING), ids)
        return self.scaled(rows, self.config.embedding_scale)

    def scaled(self, x: str, factor: float) -> str:
        return x if factor == 1 else self.writer.node("Mul", x, self.writer.constant(factor, np.float32))

    def head(self, x: str, shape: Sequence[int | str]) -> None:
        name = self.writer.output("logits", [*shape, self.config.vocabulary_size])
        x = self.scaled(x, 1 / self.config.logit_divisor)
        self._any_product(x, [EMBEDDING if self.config.tied_head else HEAD], self.table_bits, name)

    def feed_forward(self, x: str, layer: str) -> str:
        node = self.writer.node
        gate, up = self.linear(x, f"{layer}.mlp.gate_proj"), self.linear(x, f"{layer}.mlp.up_proj")
        return self.linear(node("Mul", node("Mul", gate, node("Sigmoid", gate)), up), f"{layer}.mlp.down_proj")

    def rotary_tables(self) -> tuple[str, str]:
        """Cosines and sines, [position, half a head]."""
        config = self.config
        frequencies = config.rope.base ** (-np.arange(0, config.head_size, 2) / config.head_size)
        if config.rope.divisors is not None:
            frequencies /= config.rope.divisors
        angles = np.outer(np.arange(config.context), frequencies / (config.rope.linear_factor or 1))
        return self.writer.floats("cos_cache", np.cos(angles)), self.writer.floats("sin_cache", np.sin(angles))
