"""Tiny random-weight Llama GGUF files, which llama.cpp loads in milliseconds."""

from pathlib import Path

import gguf
import numpy as np

from edgespec.store.quantize import quantize
from edgespec.store.recipes import FILE_TYPES

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
CONTROL_TOKENS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
MERGES = ("Ġ t", "h e", "Ġt he", "i n", "Ġ a", "e r", "o n", "r e", "in g", "Ġ Ġ")


def byte_tokens():
    """Byte-level BPE's spelling of each byte: itself if visible, else the next character from U+0100."""
    stand_ins = map(chr, range(256, 512))
    return [chr(byte) if byte != 32 and chr(byte).isprintable() else next(stand_ins) for byte in range(256)]


def base_tokens():
    """Ids 0 to 2 are the control tokens, byte b is id 3 + b, and the merged tokens follow."""
    return [*CONTROL_TOKENS, *byte_tokens(), *(merge.replace(" ", "") for merge in MERGES)]


def write_tiny_gguf(
    path,
    *,
    width=64,
    layers=2,
    heads=4,
    kv_heads=2,
    feed_forward=128,
    weights="Q4_0",
    head="Q8_0",
    context=2048,
    seed=0,
    chat_template=CHATML,
    extra_tokens=(),
    vocab_padding=0,
):
    """Write a model and return its path.

    `weights` and `head` name ggml types; K-quants need `width` and `feed_forward` in multiples of 256.
    `extra_tokens` are ordinary tokens, and `vocab_padding` unused ones after them. Neither changes the other
    weights. Control and unused tokens get a logit of zero, so a greedy reply runs to its length cap.
    """
    spoken = [*base_tokens(), *extra_tokens]
    tokens = spoken + [f"[PAD{len(spoken) + index}]" for index in range(vocab_padding)]
    kinds = [gguf.TokenType.NORMAL] * len(spoken) + [gguf.TokenType.UNUSED] * vocab_padding
    kinds[: len(CONTROL_TOKENS)] = [gguf.TokenType.CONTROL] * len(CONTROL_TOKENS)

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("tiny")
    if weights.lower() in FILE_TYPES:
        writer.add_file_type(FILE_TYPES[weights.lower()])
    writer.add_context_length(context)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(feed_forward)
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(width // heads)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(list(MERGES))
    writer.add_bos_token_id(tokens.index("<|im_start|>"))
    writer.add_eos_token_id(tokens.index("<|im_end|>"))
    writer.add_add_bos_token(False)
    if chat_template:
        writer.add_chat_template(chat_template)

    streams = np.random.SeedSequence(seed)

    def normal(*shape):
        return np.random.default_rng(streams.spawn(1)[0]).standard_normal(shape, dtype=np.float32)

    def add_matrix(name, values, type_name):
        ggml_type = gguf.GGMLQuantizationType[type_name]
        writer.add_tensor(f"{name}.weight", quantize(values, ggml_type), raw_dtype=ggml_type)

    def add_norm(name):
        writer.add_tensor(f"{name}.weight", 1 + 0.1 * normal(width))

    add_matrix("token_embd", normal(len(tokens), width), head)
    add_norm("output_norm")
    output = normal(len(tokens), width) * (2.5 / width**0.5)
    output[[kind != gguf.TokenType.NORMAL for kind in kinds]] = 0
    add_matrix("output", output, head)

    key_rows = width // heads * kv_heads
    # Queries and keys have a gain above 1, so that attention picks out tokens and doesn't average them.
    matrices = {
        "attn_q": (width, width, 1.5),
        "attn_k": (key_rows, width, 1.5),
        "attn_v": (key_rows, width, 1.0),
        "attn_output": (width, width, 1.5),
        "ffn_gate": (feed_forward, width, 1.0),
        "ffn_up": (feed_forward, width, 1.0),
        "ffn_down": (width, feed_forward, 1.0),
    }
    for layer in range(layers):
        add_norm(f"blk.{layer}.attn_norm")
        add_norm(f"blk.{layer}.ffn_norm")
        for role, (rows, row_length, gain) in matrices.items():
            add_matrix(f"blk.{layer}.{role}", normal(rows, row_length) * (gain / row_length**0.5), weights)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path(path)
