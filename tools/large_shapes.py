"""Time passes of an 8B-shaped verifier and a 1B-shaped drafter. The weights are RANDOM: only the costs are real.

It needs 6 GB in the temporary folder and 11 GB of memory.
"""

import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click
import gguf
import numpy as np

from edgespec.backends.llama.backend import LlamaBackend
from edgespec.bench.passes import measure_passes
from edgespec.bench.tables import describe_passes
from edgespec.kernels.library import chosen_set
from edgespec.store.convert.quantize import quantize
from edgespec.system.machine import default_threads

# Repeating a few random rows costs the kernels the same as a matrix of different ones.
_DISTINCT_ROWS = 64


@dataclass(frozen=True)
class Shape:
    width: int
    feed_forward: int
    layers: int
    heads: int = 32
    kv_heads: int = 8
    vocabulary: int = 128256


# Those of Llama 3.1 8B and Llama 3.2 1B.
SHAPES = {"8B-shaped": Shape(4096, 14336, 32), "1B-shaped": Shape(2048, 8192, 16)}


def write_random_model(path: Path, shape: Shape) -> None:
    """Q4_0, with a Q6_K head that is also the embedding table."""
    writer, random = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_context_length(8192)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")

    def add_matrix(names: list[str], rows: int, columns: int, kind: gguf.GGMLQuantizationType) -> None:
        values = random.standard_normal((_DISTINCT_ROWS, columns), np.float32) / np.float32(columns**0.5)
        data = np.tile(quantize(values, kind), (rows // _DISTINCT_ROWS, 1))
        for name in names:
            writer.add_tensor(f"{name}.weight", data, raw_dtype=kind)

    def in_each_layer(*roles: str) -> list[str]:
        return [f"blk.{layer}.{role}" for layer in range(shape.layers) for role in roles]

    q4_0 = gguf.GGMLQuantizationType.Q4_0
    add_matrix(["token_embd"], shape.vocabulary, shape.width, gguf.GGMLQuantizationType.Q6_K)
    add_matrix(in_each_layer("attn_q", "attn_output"), shape.width, shape.width, q4_0)
    add_matrix(in_each_layer("attn_k", "attn_v"), shape.width // shape.heads * shape.kv_heads, shape.width, q4_0)
    add_matrix(in_each_layer("ffn_gate", "ffn_up"), shape.feed_forward, shape.width, q4_0)
    add_matrix(in_each_layer("ffn_down"), shape.width, shape.feed_forward, q4_0)
    for name in ["output_norm", *in_each_layer("attn_norm", "ffn_norm")]:
        writer.add_tensor(f"{name}.weight", np.ones(shape.width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe_shape(shape: Shape) -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as closer:
        path, backends = Path(folder, "random.gguf"), {}
        write_random_model(path, shape)
        for kernels in (chosen_set(), None):
            backend = LlamaBackend(path, kernels=kernels, threads=default_threads(), context=512)
            backends[backend.kernels] = closer.enter_context(contextlib.closing(backend))
        return describe_passes(measure_passes(backends, widths=(1, 2, 4, 8, 16), sweeps=5, prompt_sweeps=1))


@click.command(help=__doc__)
def main() -> None:
    for name, shape in SHAPES.items():
        click.echo(f"{name}, random weights\n{describe_shape(shape)}\n")


if __name__ == "__main__":
    main()
