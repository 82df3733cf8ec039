"""Tiny random-weight GGUF files, which llama.cpp loads in milliseconds."""

import itertools
from pathlib import Path

import gguf
import numpy as np

from edgespec.store.convert.quantize import quantize
from edgespec.store.recipes import GGUF_QUANTS, file_types

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
CONTROL_TOKENS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
TAGS = ("<think>", "</think>")  # as extra tokens, these are found in any text and shown in replies
# The weight types that our kernels cover, and the weights in a block of each.
EXACT_TYPES = {
    **dict.fromkeys(["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL"], 32),
    **dict.fromkeys(["Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS"], 256),
    **dict.fromkeys(["F16", "BF16", "F32"], 1),
}
MERGES = ("Ġ t", "h e", "Ġt he", "i n", "Ġ a", "e r", "o n", "r e", "in g", "Ġ Ġ")


def byte_tokens():
    """Byte-level BPE's spelling of each byte: itself if visible, else the next character from U+0100."""
    stand_ins = map(chr, range(256, 512))
    return [chr(byte) if byte != 32 and chr(byte).isprintable() else next(stand_ins) for byte in range(256)]


def base_tokens():
    """Ids 0 to 2 are the control tokens, byte b is id 3 + b, and the merged tokens follow."""
    return [*CONTROL_TOKENS, *byte_tokens(), *(merge.replace(" ", "") for merge in MERGES)]


def byte_ids(text):
    return [len(CONTROL_TOKENS) + byte for byte in text.encode()]


class TinyFile:
    """The tokenizer, embedding and head that every architecture shares, and a source of random weights."""

    def __init__(self, path, architecture, *, width, layers, context, seed, chat_template, extra_tokens=(), padding=0):
        spoken = [*base_tokens(), *extra_tokens]
        self.tokens = spoken + [f"[PAD{len(spoken) + index}]" for index in range(padding)]
        self.kinds = [gguf.TokenType.NORMAL] * len(spoken) + [gguf.TokenType.UNUSED] * padding
        self.kinds[: len(CONTROL_TOKENS)] = [gguf.TokenType.CONTROL] * len(CONTROL_TOKENS)
        for index, token in enumerate(spoken):
            if token in TAGS:
                self.kinds[index] = gguf.TokenType.USER_DEFINED
        self.path, self.width, self.streams = Path(path), width, np.random.SeedSequence(seed)

        writer = self.writer = gguf.GGUFWriter(path, architecture)
        writer.add_name("tiny")
        writer.add_context_length(context)
        writer.add_embedding_length(width)
        writer.add_block_count(layers)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm")
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.kinds)
        writer.add_token_merges(list(MERGES))
        writer.add_bos_token_id(self.tokens.index("<|im_start|>"))
        writer.add_eos_token_id(self.tokens.index("<|im_end|>"))
        writer.add_add_bos_token(False)
        if chat_template:
            writer.add_chat_template(chat_template)

    def normal(self, *shape):
        return np.random.default_rng(self.streams.spawn(1)[0]).standard_normal(shape, dtype=np.float32)

    def add_matrix(self, name, values, type_name):
        ggml_type = gguf.GGMLQuantizationType[type_name]
        self.writer.add_tensor(f"{name}.weight", quantize(values, ggml_type), raw_dtype=ggml_type)

    def add_random_matrix(self, name, rows, row_length, gain, type_name):
        self.add_matrix(name, self.normal(rows, row_length) * (gain / row_length**0.5), type_name)

    def add_norm(self, name, size=None):
        self.writer.add_tensor(f"{name}.weight", 1 + 0.1 * self.normal(size or self.width))

    def add_ends(self, type_name, successors=(), *, norm="output_norm", tied=False):
        embedding = self.normal(len(self.tokens), self.width)
        self.add_matrix("token_embd", embedding, type_name)
        self.add_norm(norm)
        if tied:
            return
        output = self.normal(len(self.tokens), self.width) * (2.5 / self.width**0.5)
        output[[kind != gguf.TokenType.NORMAL for kind in self.kinds]] = 0
        for token, successor in successors:
            output[successor] += embedding[token]
        self.add_matrix("output", output, type_name)

    def finish(self):
        self.writer.write_header_to_file()
        self.writer.write_kv_data_to_file()
        self.writer.write_tensors_to_file()
        self.writer.close()
        return self.path


def write_tiny_gguf(
    path,
    *,
    width=64,
    layers=2,
    heads=4,
    kv_heads=2,
    head_size=None,
    feed_forward=128,
    weights="Q4_0",
    head="Q8_0",
    context=2048,
    window=None,
    seed=0,
    chat_template=CHATML,
    extra_tokens=(),
    vocab_padding=0,
    successors=(),
    suppressed=(),
):
    """Write a Llama model and return its path. With a sliding `window` it is a Gemma 3.

    `weights` and `head` name ggml types; K-quants need `width` and `feed_forward` in multiples of 256.
    `extra_tokens` are ordinary tokens, and `vocab_padding` unused ones after them. Neither changes the other
    weights. Control and unused tokens get a logit of zero, so a greedy reply runs to its length cap.
    With `successors`, pairs of token ids, the model ignores its context and follows each first with its second.
    """
    file = TinyFile(
        path,
        "gemma3" if window else "llama",
        width=width,
        layers=layers,
        context=context,
        seed=seed,
        chat_template=chat_template,
        extra_tokens=extra_tokens,
        padding=vocab_padding,
    )
    writer, head_size = file.writer, head_size or width // heads
    if weights.lower() in GGUF_QUANTS:
        writer.add_file_type(file_types()[weights.lower()])
    if suppressed:
        writer.add_array("tokenizer.ggml.suppress_tokens", list(suppressed))
    writer.add_feed_forward_length(feed_forward)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    if window:
        writer.add_sliding_window(window)
    file.add_ends(head, successors)

    mixing = 0.0 if successors else 1.0
    # Queries and keys have a gain above 1, so that attention picks out tokens and doesn't average them.
    matrices = {
        "attn_q": (head_size * heads, width, 1.5),
        "attn_k": (head_size * kv_heads, width, 1.5),
        "attn_v": (head_size * kv_heads, width, 1.0),
        "attn_output": (width, head_size * heads, 1.5 * mixing),
        "ffn_gate": (feed_forward, width, 1.0),
        "ffn_up": (feed_forward, width, 1.0),
        "ffn_down": (width, feed_forward, mixing),
    }
    for layer in range(layers):
        file.add_norm(f"blk.{layer}.attn_norm")
        file.add_norm(f"blk.{layer}.ffn_norm")
        for role, shape in matrices.items():
            file.add_random_matrix(f"blk.{layer}.{role}", *shape, weights)
        if window:
            file.add_norm(f"blk.{layer}.attn_q_norm", head_size)
            file.add_norm(f"blk.{layer}.attn_k_norm", head_size)
            # Gemma scales its embedding by the root of the width, which would otherwise drown the context.
            for role in ("post_attention_norm", "post_ffw_norm"):
                writer.add_tensor(f"blk.{layer}.{role}.weight", width**0.5 * (1 + 0.1 * file.normal(width)))
    return file.finish()


def write_scripted_gguf(path, pieces, **options):
    """A model that answers a prompt ending in a newline with one token for each piece of bytes, then ends its turn.

    No piece may be a token already, or come twice.
    """
    spellings = ["".join(byte_tokens()[byte] for byte in piece) for piece in pieces]
    script = [*byte_ids("\n"), *range(len(base_tokens()), len(base_tokens()) + len(pieces))]
    # It would go on after its end of text, so that a draft can run past it.
    script += [CONTROL_TOKENS.index("<|im_end|>"), *byte_ids("XYZ")]
    successors = list(itertools.pairwise(script))
    return write_tiny_gguf(path, width=128, layers=1, extra_tokens=spellings, successors=successors, **options)


def write_tiny_mamba(path, *, width=64, layers=2, seed=0, weights="Q8_0"):
    """A recurrent model, with the same vocabulary as the others."""
    file = TinyFile(path, "mamba", width=width, layers=layers, context=2048, seed=seed, chat_template=CHATML)
    writer, inner, state, taps, rank = file.writer, 2 * width, 16, 4, 32
    writer.add_feed_forward_length(0)
    writer.add_head_count(0)
    writer.add_ssm_conv_kernel(taps)
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_time_step_rank(rank)
    file.add_ends("Q8_0")
    for layer in range(layers):
        block = f"blk.{layer}"
        file.add_norm(f"{block}.attn_norm")
        file.add_random_matrix(f"{block}.ssm_in", 2 * inner, width, 1.0, weights)
        file.add_random_matrix(f"{block}.ssm_conv1d", inner, taps, 1.0, "F32")
        file.add_random_matrix(f"{block}.ssm_x", rank + 2 * state, inner, 1.0, weights)
        file.add_random_matrix(f"{block}.ssm_dt", inner, rank, 1.0, weights)
        file.add_random_matrix(f"{block}.ssm_out", width, inner, 1.0, weights)
        writer.add_tensor(f"{block}.ssm_conv1d.bias", 0.1 * file.normal(inner))
        writer.add_tensor(f"{block}.ssm_dt.bias", 0.1 * file.normal(inner))
        writer.add_tensor(f"{block}.ssm_a", -0.1 * np.abs(file.normal(inner, state)))
        writer.add_tensor(f"{block}.ssm_d", file.normal(inner))
    return file.finish()
