"""Tiny GGUF models with meaningless weights. The stored samples know them by checksum, so no byte may change."""

import hashlib

import gguf
import numpy as np

CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WIDTH, FEED_FORWARD = 64, 128
BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", 32)])


def vocabulary():
    stand_ins = map(chr, range(256, 512))
    spelled = [chr(byte) if byte != 32 and chr(byte).isprintable() else next(stand_ins) for byte in range(256)]
    return [*CONTROLS, *spelled, "he"]


def noise(name, rows, row_length):
    """Q8_0 blocks from a hash, which unlike a random generator is the same in every version of numpy."""
    blocks = np.zeros((rows, row_length // 32), BLOCK)
    blocks["scale"] = 2**-9
    values = np.frombuffer(hashlib.shake_128(name.encode()).digest(rows * row_length), np.int8)
    blocks["values"] = values.reshape(rows, -1, 32).clip(-127)
    return blocks


def write_model(path, layers):
    tokens, writer = vocabulary(), gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(16384)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_block_count(layers)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if one in CONTROLS else gguf.TokenType.NORMAL for one in tokens])
    writer.add_token_merges(["h e"])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHAT_TEMPLATE)

    matrices = {name: noise(name, len(tokens), WIDTH) for name in ("token_embd", "output")}
    matrices["output"]["scale"][: len(CONTROLS)] = 0  # so that a greedy reply runs to its limit
    shapes = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (WIDTH, WIDTH))
    shapes |= {"ffn_gate": (FEED_FORWARD, WIDTH), "ffn_up": (FEED_FORWARD, WIDTH), "ffn_down": (WIDTH, FEED_FORWARD)}
    norms = ["output_norm"]
    for block in (f"blk.{layer}" for layer in range(layers)):
        matrices |= {f"{block}.{role}": noise(f"{block}.{role}", *shape) for role, shape in shapes.items()}
        norms += [f"{block}.attn_norm", f"{block}.ffn_norm"]
    for name, blocks in matrices.items():
        writer.add_tensor(f"{name}.weight", blocks.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
