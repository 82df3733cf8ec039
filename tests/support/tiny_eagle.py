"""EAGLE-3 heads with random weights."""

import gguf
import numpy as np

from edgespec.store.convert.quantize import quantize


def write_eagle(
    path, *, tokens, vocabulary=None, width=64, heads=4, kv_heads=2, size=16, weights="F32", own_rows=False, **settings
):
    """A slim head, or with `own_rows` one that has embeddings and output rows. `settings` replace its keys."""
    writer, random = gguf.GGUFWriter(path, "eagle3"), np.random.default_rng(1)
    settings = {
        "block_count": 1,
        "vocab_size": tokens,
        "embedding_length": width,
        "feed_forward_length": 2 * width,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.key_length": size,
        "attention.layer_norm_rms_epsilon": 1e-6,
        "rope.freq_base": 5000.0,
        "target_layers": [1, 2, 3],
        "target_hidden_size": width,
    } | settings
    for key, value in settings.items():
        if value is not None:
            writer.add_key_value(f"eagle3.{key}", value, gguf.GGUFValueType.get_type(value))
    matrices = {
        "fc": (width, 3 * width),
        "blk.0.attn_q": (heads * size, 2 * width),
        "blk.0.attn_k": (kv_heads * size, 2 * width),
        "blk.0.attn_v": (kv_heads * size, 2 * width),
        "blk.0.attn_output": (width, heads * size),
        "blk.0.ffn_gate": (2 * width, width),
        "blk.0.ffn_up": (2 * width, width),
        "blk.0.ffn_down": (width, 2 * width),
    }
    if own_rows:
        matrices |= {
            "token_embd": (tokens, width),
            "output": (tokens if vocabulary is None else len(vocabulary), width),
        }
    kind = gguf.GGMLQuantizationType[weights]
    for name, shape in matrices.items():
        values = random.standard_normal(shape, np.float32) * (1.5 / shape[1] ** 0.5)
        writer.add_tensor(f"{name}.weight", quantize(values, kind), raw_dtype=kind)
    gains = dict.fromkeys(["blk.0.attn_norm", "blk.0.attn_norm_2", "blk.0.ffn_norm", "output_norm"], width)
    gains |= {"enc.output_norm": 3 * width} | ({"blk.0.rope_freqs": size // 2} if own_rows else {})
    for name, length in gains.items():
        writer.add_tensor(f"{name}.weight", 1 + 0.2 * random.standard_normal(length, np.float32))
    if vocabulary is not None:
        writer.add_tensor("d2t", np.array(vocabulary, np.int64))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
