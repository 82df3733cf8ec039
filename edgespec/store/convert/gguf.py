"""Converts a checkpoint to a quantized GGUF file in one streaming pass."""

import itertools
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError
from edgespec.formats.checkpoint import Checkpoint, StoredTensor
from edgespec.store.convert.architectures import read_architecture
from edgespec.store.convert.architectures.llama import Llama
from edgespec.store.convert.quantize import quantize
from edgespec.store.convert.vocabulary import Vocabulary
from edgespec.store.convert.weights import Weight, checked_weights, converting, finite_rows
from edgespec.store.recipes import FILE_TYPES, tensor_type
from edgespec.system.progress import Progress, no_progress

# Memory is a few copies of a slab for each thread, whatever the model's size: 4 MB a copy.
_SLAB_VALUES = 2**20
_MOST_THREADS = 8
_HEADER_BYTES_PER_TOKEN = 128  # Generous: SmolLM2 needs 36, for its text, kind and merge.


class GgufExport:
    """Making one checks all but the weights, so a hopeless checkpoint is refused before they are fetched."""

    suffix = ".gguf"

    def __init__(self, checkpoint: Checkpoint, name: str, quant: str) -> None:
        self._checkpoint, self._name, self._quant = checkpoint, name, quant
        self._model = self.architecture(checkpoint, name, quant)
        with converting(name):
            self._vocabulary = Vocabulary(checkpoint, self._model.vocabulary_size)
            self.weight_files = checkpoint.weight_files()

    @staticmethod
    def architecture(checkpoint: Checkpoint, name: str, quant: str) -> Llama:
        """Reads only config.json."""
        with converting(name):
            if quant not in FILE_TYPES:
                raise InputError(f"edgespec can't make {quant}, only {', '.join(FILE_TYPES)}")
            return read_architecture(checkpoint)

    @property
    def output_bytes(self) -> int:
        """A close estimate of the file's size."""
        header = self._model.vocabulary_size * _HEADER_BYTES_PER_TOKEN
        return header + sum(self._bytes(weight) for weight in self._model.weights() if not weight.optional)

    def write(self, path: Path, progress: Progress = no_progress) -> None:
        with converting(self._name):
            stored = checked_weights(self._model.weights(), self._checkpoint.tensors())
            weights = [weight for weight in self._model.weights() if weight.source in stored]
            self._write_header(path, weights)
            done, total = 0, sum(map(self._bytes, weights))
            threads = min(os.cpu_count() or 1, _MOST_THREADS)
            with path.open("ab") as file, ThreadPoolExecutor(threads) as pool:

                def align() -> None:
                    file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))

                align()
                if self._model.rope.divisors is not None:
                    file.write(self._model.rope.divisors.tobytes())
                    align()
                for weight in weights:
                    for packed in self._packed_slabs(weight, stored[weight.source], pool, threads):
                        done += file.write(packed.data)
                        progress(f"Converting {self._name}:{self._quant}", done, total)
                    align()

    def _type(self, weight: Weight) -> gguf.GGMLQuantizationType:
        return gguf.GGMLQuantizationType[tensor_type(self._quant, weight.name, weight.shape, self._model.layers)]

    def _bytes(self, weight: Weight) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(weight.arranged_shape or weight.shape, self._type(weight)))

    def _write_header(self, path: Path, weights: list[Weight]) -> None:
        writer = gguf.GGUFWriter(path, self._model.name)
        writer.add_name(self._name)
        writer.add_file_type(FILE_TYPES[self._quant])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        self._model.write_metadata(writer)
        self._vocabulary.write(writer)

        float32 = np.dtype(np.float32)
        if (divisors := self._model.rope.divisors) is not None:
            writer.add_tensor_info("rope_freqs.weight", divisors.shape, float32, divisors.nbytes)
        for weight in weights:
            shape = weight.arranged_shape or weight.shape
            writer.add_tensor_info(weight.name, shape, float32, self._bytes(weight), self._type(weight))
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
        finally:
            writer.close()

    def _packed_slabs(
        self, weight: Weight, source: StoredTensor, pool: ThreadPoolExecutor, threads: int
    ) -> Iterator[NDArray[np.uint8]]:
        unit = self._model.head_size if len(weight.shape) < 3 else 1  # whole heads, or whole experts
        slab_rows = unit * max(1, _SLAB_VALUES // (unit * math.prod(weight.shape[1:])))

        def pack(first_row: int) -> NDArray[np.uint8]:
            values = finite_rows(source, first_row, first_row + slab_rows)
            return quantize(weight.arrange(values) if weight.arrange else values, self._type(weight))

        # A few at a time, or finished slabs would pile up in memory ahead of a slow disk.
        starts = iter(range(0, weight.shape[0], slab_rows))
        while batch := list(itertools.islice(starts, 2 * threads)):
            yield from pool.map(pack, batch)
