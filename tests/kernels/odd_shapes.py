"""Drives models of awkward shapes through a build of the kernels. test_sanitizers.py runs this as a program."""

import contextlib
import ctypes
import itertools
import os
import random
import sys
from pathlib import Path

import numpy as np

import edgespec
from edgespec.backends import packed_copies
from edgespec.backends.base import prefill
from edgespec.kernels.library import kernel_sets, library
from edgespec.system.native import use_library_folder

from support.backends import backend_at
from support.tiny_families import FAMILIES, PAIRS
from support.tiny_models import EXACT_TYPES, write_tiny_gguf
from support.tiny_onnx import SPELLED_OUT, write_tiny_onnx

# Just past a block of cells, a batch, and the first cache.
LENGTHS = [1, 63, 65, 129, 767]


def odd_heads(chance):
    kv_heads = chance.choice([1, 2, 3])
    return kv_heads * chance.choice([1, 3, 5]), kv_heads, chance.choice([32, 64, 96])


def odd_gguf(path, weights, chance):
    block, (heads, kv_heads, head_size) = max(32, EXACT_TYPES[weights]), odd_heads(chance)
    if block == 256:
        heads, kv_heads, head_size = 16, chance.choice([1, 2]), chance.choice([16, 48, 80])
    width, feed_forward = (block * chance.choice([1] if block == 256 else [1, 3, 5]) for _ in range(2))
    shape = {"width": width, "feed_forward": feed_forward, "heads": heads, "kv_heads": kv_heads, "head_size": head_size}
    window = chance.choice([None, None, 17])
    return write_tiny_gguf(
        path, layers=1, weights=weights, head=weights, window=window, vocab_padding=chance.randrange(9), **shape
    )


def odd_onnx(path, quant, chance):
    heads, kv_heads, head_size = odd_heads(chance)
    shape = {"num_attention_heads": heads, "num_key_value_heads": kv_heads, "head_dim": head_size}
    sizes = {"hidden_size": 96, "intermediate_size": 160, "vocab_size": 271 + chance.randrange(9)}
    return write_tiny_onnx(path, quant, context=900, num_hidden_layers=1, **shape, **sizes)


def exercise(backend, length, chance):
    def tokens(count):
        return [chance.randrange(backend.tokenizer.size) for _ in range(count)]

    prefill(backend, tokens(length))
    for width in (1, 2, 7, 31, 32):
        parents = [chance.randrange(row) if backend.can_branch and row else row - 1 for row in range(width)]
        assert np.isfinite(backend.verify(tokens(width), parents)).all()
        path = [width - 1]
        while path[0]:
            path.insert(0, parents[path[0]])
        backend.keep(path)
    backend.rewind(len(backend.tokens) - 3)
    if backend.can_save(len(backend.tokens)):
        backend.restore(backend.save(), list(backend.tokens))
    assert np.isfinite(backend.feed([backend.tokenizer.size - 1])).all()


def generate(folder, model, draft):
    """Other architectures, and heads that borrow the verifier's cache."""
    with edgespec.load(model, draft=draft, k=5, threads=3, home=folder / "home") as engine:
        reply = engine.generate("the thing in the tin, " * 5, max_tokens=20)
        assert len(reply.tokens) == 20 and reply.stats.kernels != "stock"


def main(build, folder, seed):
    use_library_folder(build)
    assert Path(library()._name).parent == build
    packed_copies.MIN_MODEL_BYTES, chance = 0, random.Random(seed)
    models = [odd_gguf(folder / f"{weights}.gguf", weights, chance) for weights in EXACT_TYPES]
    models += [odd_onnx(folder / quant, quant, chance) for quant in ("int4", "int8", "fp32", SPELLED_OUT)]
    *vector_sets, reference = kernel_sets()
    lengths = itertools.cycle(chance.sample(LENGTHS, len(LENGTHS)))
    for model in models:
        # The second opening reads a packed copy, if there is one.
        for kernels, threads in [*itertools.product(vector_sets, (1, 3)), (reference, 1)]:
            os.environ["EDGESPEC_ISA"] = kernels.name
            with contextlib.closing(backend_at(folder / "home", model, threads=threads)) as backend:
                assert backend.kernels == kernels.name
                exercise(backend, 3 if kernels is reference else next(lengths), chance)
    os.environ["EDGESPEC_ISA"] = vector_sets[0].name
    for number, write in enumerate(FAMILIES.values()):
        generate(folder, write(folder / f"family{number}.gguf", "Q4_0"), "memory")
    for number, write in enumerate(PAIRS.values()):
        (place := folder / f"pair{number}").mkdir()
        verifier, assistant = write(place, "Q4_0")
        generate(folder, verifier, assistant or "mtp")
    print("clean")


def overrun(build):
    """To show that the sanitizer is awake."""
    use_library_folder(build)
    library().es_read_memory(kernel_sets()[0].address, ctypes.create_string_buffer(4096), 8192)


if __name__ == "__main__":
    build, *rest = sys.argv[1:]
    main(Path(build), Path(rest[0]), int(rest[1])) if rest else overrun(Path(build))
