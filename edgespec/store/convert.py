"""Converts a Llama-family checkpoint to a quantized GGUF file in one streaming pass."""

import itertools
import math
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError
from edgespec.formats.checkpoint import Checkpoint, StoredTensor
from edgespec.store.llama_config import LlamaConfig, parse_llama_config
from edgespec.store.llama_weights import checked_weights, converting, finite_rows, weight_shapes
from edgespec.store.quantize import quantize
from edgespec.store.recipes import FILE_TYPES, matrix_type
from edgespec.store.vocabulary import read_vocabulary
from edgespec.system.progress import Progress, no_progress

# Memory is a few copies of a slab for each thread, whatever the model's size: 4 MB a copy.
_SLAB_VALUES = 2**20
_MOST_THREADS = 8
_HEADER_BYTES_PER_TOKEN = 128  # Generous: SmolLM2 needs 36, for its text, kind and merge.
# GGUF's name for each part of a checkpoint.
_ROLES = {
    "model.embed_tokens": "token_embd",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "model.norm": "output_norm",
    "lm_head": "output",
}


@dataclass(frozen=True)
class _Tensor:
    name: str
    source_name: str
    shape: tuple[int, ...]
    ggml_type: gguf.GGMLQuantizationType
    rotated: bool = False
    optional: bool = False

    @property
    def bytes(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.shape, self.ggml_type))


class Conversion:
    """Making one checks all but the weights, so a hopeless checkpoint is refused before they are fetched."""

    suffix = ".gguf"

    def __init__(self, checkpoint: Checkpoint, name: str, quant: str) -> None:
        self._checkpoint, self._name, self._quant = checkpoint, name, quant
        with converting(self._name):
            if quant not in FILE_TYPES:
                raise InputError(f"edgespec can't make {quant}, only {', '.join(FILE_TYPES)}")
            self._config = parse_llama_config(checkpoint.json_file("config.json", required=True))
            self._vocabulary = read_vocabulary(checkpoint, self._config.vocabulary_size)
            self.weight_files = checkpoint.weight_files()
        self._tensors = list(_llama_tensors(self._config, quant))

    @property
    def output_bytes(self) -> int:
        """A close estimate of the file's size."""
        header = self._config.vocabulary_size * _HEADER_BYTES_PER_TOKEN
        return header + sum(tensor.bytes for tensor in self._tensors if not tensor.optional)

    def write(self, path: Path, progress: Progress = no_progress) -> None:
        with converting(self._name):
            stored = checked_weights(self._config, self._checkpoint.tensors())
            tensors = [tensor for tensor in self._tensors if tensor.source_name in stored]
            self._write_header(path, tensors)
            done, total = 0, sum(tensor.bytes for tensor in tensors)
            threads = min(os.cpu_count() or 1, _MOST_THREADS)
            with path.open("ab") as file, ThreadPoolExecutor(threads) as pool:

                def align() -> None:
                    file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))

                align()
                if self._config.rope_divisors is not None:
                    file.write(self._config.rope_divisors.tobytes())
                    align()
                for tensor in tensors:
                    for packed in self._packed_slabs(tensor, stored[tensor.source_name], pool, threads):
                        done += file.write(packed.data)
                        progress(f"Converting {self._name}:{self._quant}", done, total)
                    align()

    def _write_header(self, path: Path, tensors: list[_Tensor]) -> None:
        config = self._config
        writer = gguf.GGUFWriter(path, "llama")
        writer.add_name(self._name)
        writer.add_file_type(FILE_TYPES[self._quant])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_vocab_size(config.vocabulary_size)
        writer.add_context_length(config.context)
        writer.add_embedding_length(config.width)
        writer.add_feed_forward_length(config.feed_forward)
        writer.add_block_count(config.layers)
        writer.add_head_count(config.heads)
        writer.add_head_count_kv(config.kv_heads)
        writer.add_key_length(config.head_size)
        writer.add_value_length(config.head_size)
        writer.add_layer_norm_rms_eps(config.norm_epsilon)
        writer.add_rope_dimension_count(config.head_size)
        writer.add_rope_freq_base(config.rope_base)
        if config.rope_linear_factor is not None:
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(config.rope_linear_factor)
        self._vocabulary.write(writer)

        float32 = np.dtype(np.float32)
        if (divisors := config.rope_divisors) is not None:
            writer.add_tensor_info("rope_freqs.weight", divisors.shape, float32, divisors.nbytes)
        for tensor in tensors:
            writer.add_tensor_info(tensor.name, tensor.shape, float32, tensor.bytes, tensor.ggml_type)
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
        finally:
            writer.close()

    def _packed_slabs(
        self, tensor: _Tensor, source: StoredTensor, pool: ThreadPoolExecutor, threads: int
    ) -> Iterator[NDArray[np.uint8]]:
        head_size = self._config.head_size
        # Whole heads, because rotated rows move within their head.
        slab_rows = head_size * max(1, _SLAB_VALUES // (head_size * math.prod(tensor.shape[1:])))

        def pack(first_row: int) -> NDArray[np.uint8]:
            values = finite_rows(source, first_row, first_row + slab_rows)
            if tensor.rotated:
                values = _pair_rotated_rows(values, head_size)
            return quantize(values, tensor.ggml_type)

        # A few at a time, or finished slabs would pile up in memory ahead of a slow disk.
        starts = iter(range(0, tensor.shape[0], slab_rows))
        while batch := list(itertools.islice(starts, 2 * threads)):
            yield from pool.map(pack, batch)


def _pair_rotated_rows(values: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """transformers rotates a head's row i with row i + half; llama.cpp rotates neighbouring rows."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    head_starts = np.arange(0, len(values), head_size)
    return values[np.add.outer(head_starts, within_head).ravel()]


def _llama_tensors(config: LlamaConfig, quant: str) -> Iterator[_Tensor]:
    for source, shape in weight_shapes(config).items():
        layer, part, kind = re.findall(r"(?:model\.layers\.(\d+)\.)?(.+)\.(weight|bias)", source)[0]
        role = _ROLES[part]
        type_name = matrix_type(quant, role, shape[1], int(layer or 0), config.layers) if len(shape) == 2 else "F32"
        name = f"blk.{layer}.{role}.{kind}" if layer else f"{role}.{kind}"
        rotated = role in ("attn_q", "attn_k")
        yield _Tensor(name, source, shape, gguf.GGMLQuantizationType[type_name], rotated, optional=kind == "bias")
