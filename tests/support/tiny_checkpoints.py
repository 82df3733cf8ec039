"""Tiny Hugging Face checkpoints, and what transformers computes from them, in numpy."""

import json
import math

import numpy as np

from support.tiny_models import CHATML, CONTROL_TOKENS, MERGES, base_tokens

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
GRANITE = {"embedding_multiplier": 3.0, "attention_multiplier": 0.1, "residual_multiplier": 0.4, "logits_scaling": 1.5}
# What makes `tiny_config` a model of each other architecture.
FAMILIES = {
    "smollm3": {"model_type": "smollm3", "num_hidden_layers": 5, "no_rope_layers": [1, 1, 1, 0, 1]},
    "olmo2": {"model_type": "olmo2", "tie_word_embeddings": False},
    "granite": {"model_type": "granite", **GRANITE},
    "granitemoe": {"model_type": "granitemoe", "num_local_experts": 5, "num_experts_per_tok": 2, **GRANITE},
}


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
        parts = {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "mlp.gate_proj": (feed_forward, width),
            "mlp.up_proj": (feed_forward, width),
            "mlp.down_proj": (width, feed_forward),
        }
        if config["model_type"] == "olmo2":
            parts["post_feedforward_layernorm"] = parts.pop("input_layernorm")
            parts |= {"self_attn.q_norm": (queries,), "self_attn.k_norm": (keys,)}
        if experts := config.get("num_local_experts"):
            parts = {name: shape for name, shape in parts.items() if "mlp" not in name} | {
                "block_sparse_moe.router.layer": (experts, width),
                "block_sparse_moe.input_linear": (experts, 2 * feed_forward, width),
                "block_sparse_moe.output_linear": (experts, width, feed_forward),
            }
        for name, shape in parts.items():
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

    def attention(x, layer, has_rope):
        queries, keys, values = (linear(x, f"{layer}.self_attn.{role}_proj") for role in "qkv")
        if olmo:
            queries, keys = norm(queries, f"{layer}.self_attn.q_norm"), norm(keys, f"{layer}.self_attn.k_norm")
        queries, keys = (rotate(heads(one)) if has_rope else heads(one) for one in (queries, keys))
        odds = np.tril(np.exp(queries @ keys.swapaxes(1, 2) * config.get("attention_multiplier", size**-0.5)))
        attended = (odds / odds.sum(-1, keepdims=True) @ heads(values)).swapaxes(0, 1).reshape(count, -1)
        return linear(attended, f"{layer}.self_attn.o_proj")

    def gated(gate, up):
        return gate / (1 + np.exp(-gate)) * up

    def through_experts(row, stem):
        scores = linear(row, f"{stem}.router.layer")
        chosen = np.argsort(-scores)[: config["num_experts_per_tok"]]
        first, second = (weights[f"{stem}.{side}_linear.weight"] for side in ("input", "output"))
        results = [second[expert] @ gated(*np.split(first[expert] @ row, 2)) for expert in chosen]
        return np.average(results, axis=0, weights=np.exp(scores[chosen]))

    def feed_forward(x, layer):
        if "num_local_experts" in config:
            return np.array([through_experts(row, f"{layer}.block_sparse_moe") for row in x])
        gate, up = linear(x, f"{layer}.mlp.gate_proj"), linear(x, f"{layer}.mlp.up_proj")
        return linear(gated(gate, up), f"{layer}.mlp.down_proj")

    olmo, residual = config["model_type"] == "olmo2", config.get("residual_multiplier", 1)
    state = weights["model.embed_tokens.weight"][tokens].astype(np.float64) * config.get("embedding_multiplier", 1)
    for index, has_rope in enumerate(config.get("no_rope_layers", [1] * config["num_hidden_layers"])):
        layer = f"model.layers.{index}"
        if olmo:
            state += norm(attention(state, layer, has_rope), f"{layer}.post_attention_layernorm")
            state += norm(feed_forward(state, layer), f"{layer}.post_feedforward_layernorm")
        else:
            state += residual * attention(norm(state, f"{layer}.input_layernorm"), layer, has_rope)
            state += residual * feed_forward(norm(state, f"{layer}.post_attention_layernorm"), layer)
    head = "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head"
    return linear(norm(state, "model.norm"), head) / config.get("logits_scaling", 1)
