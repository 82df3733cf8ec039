"""Tiny Hugging Face checkpoints, and what transformers' Llama computes from them, in numpy."""

import json
import math

import numpy as np

from support.tiny_models import CHATML, CONTROL_TOKENS, MERGES, base_tokens

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}


def added_token(token_id, text, special=True):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": token_id, "content": text, "special": special, **flags}


def tokenizer_json(tokens=None, merges=MERGES, controls=CONTROL_TOKENS, model=None, **changes):
    tokens = tokens or base_tokens()
    return {
        "version": "1.0",
        "added_tokens": [added_token(tokens.index(text), text) for text in controls],
        "normalizer": None,
        "pre_tokenizer": BYTE_LEVEL,
        "post_processor": None,
        "decoder": None,
        "model": {
            "type": "BPE",
            "vocab": {text: token_id for token_id, text in enumerate(tokens)},
            "merges": list(merges),
            **(model or {}),
        },
    } | changes


def tiny_config(**changes):
    return {
        "model_type": "llama",
        "vocab_size": 288,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500.0,
        "tie_word_embeddings": True,
    } | changes


def head_size(config):
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def random_weights(config, seed=0):
    """Every value is exact in both float16 and bfloat16, so the stored type doesn't change the model."""
    random = np.random.default_rng(seed)
    width, feed_forward = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"] * head_size(config)
    keys = config["num_key_value_heads"] * head_size(config)
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    for layer in range(config["num_hidden_layers"]):
        for name, shape in {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "mlp.gate_proj": (feed_forward, width),
            "mlp.up_proj": (feed_forward, width),
            "mlp.down_proj": (width, feed_forward),
        }.items():
            shapes[f"model.layers.{layer}.{name}.weight"] = shape
            if "proj" in name and config.get("attention_bias" if "attn" in name else "mlp_bias"):
                shapes[f"model.layers.{layer}.{name}.bias"] = shape[:1]
    return {
        name: np.float32(random.integers(-32, 33, shape) / 128 + ("norm" in name)) for name, shape in shapes.items()
    }


def write_safetensors(path, weights, dtype):
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in weights.items():
        if dtype == "BF16":
            stored = (values.view(np.uint32) >> 16).astype("<u2")
        else:
            stored = values.astype({"F32": "<f4", "F16": "<f2", "I8": "i1"}[dtype])
        offsets = [len(data), len(data) + stored.nbytes]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += stored.tobytes()
    encoded = json.dumps(header).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)


def write_checkpoint(folder, config=None, *, weights=None, dtype="BF16", shards=1, tokenizer=None, settings=None):
    config = config or tiny_config()
    weights = weights or random_weights(config)
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "config.json": config,
        "tokenizer.json": tokenizer or tokenizer_json(),
        "tokenizer_config.json": settings or {"eos_token": "<|im_end|>", "chat_template": CHATML},
    }
    if shards == 1:
        write_safetensors(folder / "model.safetensors", weights, dtype)
    else:
        shard_of = {name: f"model-{index % shards}.safetensors" for index, name in enumerate(weights)}
        files["model.safetensors.index.json"] = {"weight_map": shard_of}
        for shard in set(shard_of.values()):
            held = {name: values for name, values in weights.items() if shard_of[name] == shard}
            write_safetensors(folder / shard, held, dtype)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def rope_frequencies(config):
    rope = config | (config.get("rope_parameters") or config.get("rope_scaling") or {})
    for pair in range(head_size(config) // 2):
        frequency = rope["rope_theta"] ** (-2 * pair / head_size(config))
        if rope.get("type") == "linear":
            frequency /= rope["factor"]
        if rope.get("rope_type") == "llama3":
            turns = rope["original_max_position_embeddings"] * frequency / math.tau
            kept = (turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"])
            kept = min(1, max(0, kept))
            frequency *= kept + (1 - kept) / rope["factor"]
        yield frequency


def reference_logits(config, weights, tokens):
    size, count = head_size(config), len(tokens)
    angles = np.outer(np.arange(count), list(rope_frequencies(config)))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def heads(x):  # [token, head * size] -> [query head, token, size]
        split = x.reshape(count, -1, size).swapaxes(0, 1)
        return split.repeat(config["num_attention_heads"] // len(split), axis=0)

    def rotate(x):
        turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], axis=-1)

    state = weights["model.embed_tokens.weight"][tokens].astype(np.float64)
    for layer in (f"model.layers.{index}" for index in range(config["num_hidden_layers"])):
        x = norm(state, f"{layer}.input_layernorm")
        queries, keys, values = (heads(linear(x, f"{layer}.self_attn.{role}_proj")) for role in "qkv")
        odds = np.tril(np.exp(rotate(queries) @ rotate(keys).swapaxes(1, 2) / size**0.5))
        attended = (odds / odds.sum(-1, keepdims=True) @ values).swapaxes(0, 1).reshape(count, -1)
        state = state + linear(attended, f"{layer}.self_attn.o_proj")
        x = norm(state, f"{layer}.post_attention_layernorm")
        gate, up = linear(x, f"{layer}.mlp.gate_proj"), linear(x, f"{layer}.mlp.up_proj")
        state = state + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return linear(norm(state, "model.norm"), "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head")
