"""Tiny random-weight models of the other architectures, and multi-token-prediction heads for them."""

import gguf
import numpy as np

from support.tiny_models import CHATML, TinyFile, write_tiny_gguf, write_tiny_mamba

WIDTH, FEED_FORWARD, HEADS, KV_HEADS, HEAD_SIZE = 64, 128, 4, 2, 16
WINDOW = 8
GEMMA4_WINDOWED = [True, False, True, False]  # by layer; the last two read the caches of the first two
GEMMA4_HEAD_SIZES = {True: 16, False: 32}  # with a window, and without
PER_LAYER_WIDTH, ASSISTANT_WIDTH = 32, 96


class _Builder(TinyFile):
    """`mixing` is how much the layers add to the embedding. With little, the last token mostly decides the next."""

    def __init__(self, path, architecture, layers, weights, *, mixing=1.0, width=WIDTH, seed=0):
        super().__init__(path, architecture, width=width, layers=layers, context=4096, seed=seed, chat_template=CHATML)
        self.weights, self.mixing, self.architecture = weights, mixing, architecture
        self.head_type = weights if weights.startswith("F") else "Q8_0"
        self.set({"feed_forward_length": FEED_FORWARD, "attention.head_count": HEADS})

    def set(self, values):
        for key, value in values.items():
            adders = {int: self.writer.add_uint32, float: self.writer.add_float32, list: self.writer.add_array}
            adders[type(value)](f"{self.architecture}.{key}", value)

    def set_attention(self, kv_heads=KV_HEADS, size=HEAD_SIZE):
        sizes = dict.fromkeys(("attention.key_length", "attention.value_length", "rope.dimension_count"), size)
        self.set({"attention.head_count_kv": kv_heads, **sizes})

    def matrix(self, name, rows, row_length, gain=1.0):
        self.add_random_matrix(name, rows, row_length, gain, self.weights)

    def vector(self, name, values):
        self.writer.add_tensor(name, np.asarray(values, np.float32))

    def attention(self, block, size=HEAD_SIZE, *, gated=False, own_cache=True):
        self.add_norm(f"{block}.attn_norm")
        self.matrix(f"{block}.attn_q", size * HEADS * (1 + gated), self.width)
        self.matrix(f"{block}.attn_output", self.width, size * HEADS, 1.5 * self.mixing)
        # Gemma 4 doesn't scale its scores.
        gain = 2.0 / size**0.5 if self.architecture.startswith("gemma4") else 2.0
        self.vector(f"{block}.attn_q_norm.weight", gain * (1 + 0.1 * self.normal(size)))
        if own_cache:
            self.matrix(f"{block}.attn_k", size * KV_HEADS, self.width)
            self.matrix(f"{block}.attn_v", size * KV_HEADS, self.width)
            self.add_norm(f"{block}.attn_k_norm", size)

    def feed_forward(self, block, norm="ffn_norm", experts=0):
        self.add_norm(f"{block}.{norm}")
        shapes = {"gate": (FEED_FORWARD, self.width), "up": (FEED_FORWARD, self.width)}
        for role, (rows, length) in (shapes | {"down": (self.width, FEED_FORWARD)}).items():
            gain = self.mixing if role == "down" else 1.0
            if not experts:
                self.matrix(f"{block}.ffn_{role}", rows, length, gain)
                continue
            values = self.normal(experts, rows, length) * (gain / length**0.5)
            self.add_matrix(f"{block}.ffn_{role}_exps", values, self.weights)
        if experts:
            self.add_random_matrix(f"{block}.ffn_gate_inp", experts, self.width, 1.0, "F32")


def write_qwen3(path, weights="Q4_0", experts=0, *, vision=False):
    file = _Builder(path, "qwen3moe" if experts else "qwen3vl" if vision else "qwen3", 2, weights)
    file.set_attention()
    if vision:  # its rope has several sections, and its embeddings are padded
        file.set({"rope.dimension_sections": [3, 3, 2, 0], "n_deepstack_layers": 1})
    if experts:
        file.set({"expert_count": experts, "expert_used_count": 2, "expert_feed_forward_length": FEED_FORWARD})
    file.add_ends("Q8_0")
    for block in ("blk.0", "blk.1"):
        file.attention(block)
        file.feed_forward(block, experts=experts)
    return file.finish()


def write_qwen35(path, weights="Q4_0", *, heads=False, mixing=1.0, experts=0):
    """A hybrid: a gated delta network, then attention. Its head passes the token on, so it is often right."""
    file = _Builder(path, "qwen35moe" if experts else "qwen35", 2 + heads, weights, mixing=mixing)
    size, key_heads, value_heads = 16, 2, 4
    inner, channels = size * value_heads, size * (2 * key_heads + value_heads)
    file.set_attention()
    file.set({"rope.dimension_sections": [3, 3, 2, 0], "full_attention_interval": 2, "nextn_predict_layers": +heads})
    file.set({"ssm.conv_kernel": 4, "ssm.inner_size": inner, "ssm.state_size": size})
    file.set({"ssm.time_step_rank": value_heads, "ssm.group_count": key_heads})
    if experts:
        file.set({"expert_count": experts, "expert_used_count": 2, "expert_feed_forward_length": FEED_FORWARD})
        file.set({"expert_shared_feed_forward_length": FEED_FORWARD})
    file.add_ends(file.head_type)
    file.add_norm("blk.0.attn_norm")
    for role, rows in {"attn_qkv": channels, "attn_gate": inner, "ssm_beta": 4, "ssm_alpha": 4}.items():
        file.matrix(f"blk.0.{role}", rows, WIDTH)
    file.add_random_matrix("blk.0.ssm_conv1d", channels, 4, 1.0, "F32")
    file.vector("blk.0.ssm_dt.bias", 0.1 * file.normal(value_heads))
    file.vector("blk.0.ssm_a", -0.1 * np.abs(file.normal(value_heads)))
    file.add_norm("blk.0.ssm_norm", size)
    file.matrix("blk.0.ssm_out", WIDTH, inner, 1.5 * mixing)
    for layer in range(2 + heads):
        block = f"blk.{layer}"
        if layer:
            file.attention(block, gated=True)
        file.feed_forward(block, "post_attention_norm", experts)
        if experts:
            file.vector(f"{block}.ffn_gate_inp_shexp.weight", 0.1 * file.normal(WIDTH))
            file.matrix(f"{block}.ffn_gate_shexp", FEED_FORWARD, WIDTH)
            file.matrix(f"{block}.ffn_up_shexp", FEED_FORWARD, WIDTH)
            file.matrix(f"{block}.ffn_down_shexp", WIDTH, FEED_FORWARD, mixing)
    if heads:
        file.add_norm("blk.2.nextn.enorm")
        file.add_norm("blk.2.nextn.hnorm")
        joining = np.hstack([np.eye(WIDTH, dtype=np.float32), file.normal(WIDTH, WIDTH) * (mixing / WIDTH**0.5)])
        file.add_matrix("blk.2.nextn.eh_proj", joining, weights)
    return file.finish()


def write_lfm2(path, weights="Q4_0", window=0):
    """A hybrid of a short convolution and attention."""
    file = _Builder(path, "lfm2", 2, weights)
    file.set_attention([0, KV_HEADS])
    file.set({"shortconv.l_cache": 3, **({"attention.sliding_window": window} if window else {})})
    file.add_ends("Q8_0", norm="token_embd_norm")
    file.add_norm("blk.0.attn_norm")
    file.add_random_matrix("blk.0.shortconv.conv", WIDTH, 3, 1.0, "F32")
    file.matrix("blk.0.shortconv.in_proj", 3 * WIDTH, WIDTH)
    file.matrix("blk.0.shortconv.out_proj", WIDTH, WIDTH)
    file.attention("blk.1")
    for block in ("blk.0", "blk.1"):
        file.feed_forward(block)
    return file.finish()


def _gemma4_layers(file, windowed, own_caches, window, added):
    """`added` is the size of what each of a layer's two parts adds."""
    short, long = GEMMA4_HEAD_SIZES[True], GEMMA4_HEAD_SIZES[False]
    file.set_attention(size=long)
    file.set(dict.fromkeys(("attention.key_length_swa", "attention.value_length_swa"), short))
    file.set({"rope.dimension_count_swa": short, "rope.freq_base": 1e6, "rope.freq_base_swa": 1e4})
    file.set({"attention.sliding_window": window, "attention.sliding_window_pattern": windowed})
    file.set({"attention.shared_kv_layers": len(windowed) - own_caches})
    file.vector("rope_freqs.weight", [1.0] * (long // 8) + [1e30] * (3 * long // 8))  # a quarter of a head rotates
    for layer, slides in enumerate(windowed):
        block = f"blk.{layer}"
        file.attention(block, GEMMA4_HEAD_SIZES[slides], own_cache=layer < own_caches)
        file.feed_forward(block)
        for role in ("post_attention_norm", "post_ffw_norm"):
            file.vector(f"{block}.{role}.weight", added * (1 + 0.1 * file.normal(file.width)))
        file.vector(f"{block}.layer_output_scale.weight", [0.95])


def write_gemma4(path, weights="Q4_0", *, mixing=1.0, window=WINDOW, tied=False):
    """As the small ones are built: per-layer embeddings, and later layers that share the cache of earlier ones."""
    layers, added = len(GEMMA4_WINDOWED), mixing * WIDTH**0.5 / 2
    file = _Builder(path, "gemma4", layers, weights)
    file.set({"embedding_length_per_layer_input": PER_LAYER_WIDTH, "final_logit_softcapping": 30.0})
    file.add_ends(file.head_type, tied=tied)
    _gemma4_layers(file, GEMMA4_WINDOWED, 2, window, added)
    file.matrix("per_layer_token_embd", len(file.tokens), PER_LAYER_WIDTH * layers)
    file.matrix("per_layer_model_proj", PER_LAYER_WIDTH * layers, WIDTH)
    file.add_norm("per_layer_proj_norm", PER_LAYER_WIDTH)
    for layer in range(layers):
        file.matrix(f"blk.{layer}.inp_gate", PER_LAYER_WIDTH, WIDTH)
        file.matrix(f"blk.{layer}.proj", WIDTH, PER_LAYER_WIDTH)
        file.vector(f"blk.{layer}.post_norm.weight", added / 2 * (1 + 0.1 * file.normal(WIDTH)))
    return file.finish()


def write_gemma4_assistant(path, verifier, weights="Q4_0", *, mixing=0.3, window=WINDOW, hidden=WIDTH):
    """It passes the token's embedding on to a copy of the verifier's head, so it is often right."""
    file = _Builder(path, "gemma4-assistant", 2, weights, width=ASSISTANT_WIDTH, seed=1)
    file.set({"embedding_length_out": hidden, "nextn_predict_layers": 2, "embedding_length_per_layer_input": 0})
    tensors = read_tensors(verifier)
    widening = np.eye(ASSISTANT_WIDTH, hidden, dtype=np.float32)
    head = tensors.get("output.weight", tensors["token_embd.weight"]) @ np.eye(WIDTH, ASSISTANT_WIDTH, dtype=np.float32)
    file.add_matrix("token_embd", head, file.head_type)
    file.add_norm("output_norm")
    joining = np.hstack([widening / hidden**0.5, file.normal(ASSISTANT_WIDTH, hidden) * (mixing / hidden**0.5)])
    file.add_matrix("nextn.pre_projection", joining, weights)
    file.matrix("nextn.post_projection", hidden, ASSISTANT_WIDTH)
    _gemma4_layers(file, [True, False], 0, window, mixing / 2)
    return file.finish()


def read_tensors(path):
    """As floats, by name."""
    tensors = gguf.GGUFReader(path).tensors
    return {tensor.name: np.array(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32) for tensor in tensors}


# Each takes a path and a weight type.
FAMILIES = {
    "llama": lambda path, weights: write_tiny_gguf(path, weights=weights),
    "qwen3": write_qwen3,
    "qwen3moe": lambda path, weights: write_qwen3(path, weights, experts=6),
    "qwen3vl": lambda path, weights: write_qwen3(path, weights, vision=True),
    "gemma3": lambda path, weights: write_tiny_gguf(path, weights=weights, window=WINDOW, layers=6),
    "gemma4": write_gemma4,
    "qwen35": write_qwen35,
    "lfm2": write_lfm2,
    "lfm2 with a window": lambda path, weights: write_lfm2(path, weights, WINDOW),
    "mamba": lambda path, weights: write_tiny_mamba(path, weights=weights),
}


def _with_assistant(folder, weights, window=WINDOW, tied=False):
    verifier = write_gemma4(folder / "gemma4.gguf", weights, mixing=0.3, window=window, tied=tied)
    return verifier, write_gemma4_assistant(folder / "assistant.gguf", verifier, weights, window=window)


def _with_head(folder, weights, experts=0):
    return write_qwen35(folder / "qwen35.gguf", weights, heads=True, mixing=0.3, experts=experts), None


# Each takes a folder and a weight type, and returns a verifier and its assistant, if it has one.
PAIRS = {
    "assistant": _with_assistant,
    "tied assistant": lambda folder, weights: _with_assistant(folder, weights, tied=True),
    "assistant within its window": lambda folder, weights: _with_assistant(folder, weights, window=512),
    "inner": _with_head,
    "inner with experts": lambda folder, weights: _with_head(folder, weights, experts=4),
}
