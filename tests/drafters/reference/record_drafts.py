"""Writes drafts.json: what two other programs draft with the tiny heads of tiny_families.py.

Run from tests/ as `python -m reference.record_drafts DRIVER`, with torch and transformers installed too.
DRIVER is llama_drafts.cpp, compiled against llama.cpp's include/, ggml/include/ and common/, and its libraries.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tiny_families as tiny
import torch
import transformers

TEXT = np.random.default_rng(6).integers(3, 260, 44).tolist()
FIRST_LENGTH, DEPTH = 20, 4
_NAMES = {
    "token_embd": "model.embed_tokens",
    "output": "lm_head",
    "output_norm": "model.norm",
    "per_layer_token_embd": "model.embed_tokens_per_layer",
    "per_layer_model_proj": "model.per_layer_model_projection",
    "per_layer_proj_norm": "model.per_layer_projection_norm",
    "nextn.pre_projection": "pre_projection",
    "nextn.post_projection": "post_projection",
    "attn_norm": "input_layernorm",
    "attn_output": "self_attn.o_proj",
    "post_attention_norm": "post_attention_layernorm",
    "ffn_norm": "pre_feedforward_layernorm",
    "post_ffw_norm": "post_feedforward_layernorm",
    "inp_gate": "per_layer_input_gate",
    "proj": "per_layer_projection",
    "post_norm": "post_per_layer_input_norm",
    **{f"attn_{part}": f"self_attn.{part}_proj" for part in "qkv"},
    **{f"attn_{part}_norm": f"self_attn.{part}_norm" for part in "qk"},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}


def _filled(model, path):
    weights = {}
    for name, values in tiny.read_tensors(path).items():
        role, layer = name.removesuffix(".weight"), ""
        if role.startswith("blk."):
            _, number, role = role.split(".", 2)
            layer = f"model.layers.{number}."
        if role != "rope_freqs":
            key = "layer_scalar" if role == "layer_output_scale" else f"{_NAMES[role]}.weight"
            weights[layer + key] = torch.from_numpy(values)
    model.load_state_dict({"lm_head.weight": weights["model.embed_tokens.weight"]} | weights)
    return model.eval()


def _text_config(windowed, **settings):
    return transformers.Gemma4TextConfig(
        num_hidden_layers=len(windowed),
        layer_types=["sliding_attention" if slides else "full_attention" for slides in windowed],
        intermediate_size=tiny.FEED_FORWARD,
        num_attention_heads=tiny.HEADS,
        num_key_value_heads=tiny.KV_HEADS,
        head_dim=tiny.GEMMA4_HEAD_SIZES[True],
        global_head_dim=tiny.GEMMA4_HEAD_SIZES[False],
        num_kv_shared_layers=2,
        rms_norm_eps=1e-5,
        **settings,
    )


@torch.no_grad()
def transformers_drafts(verifier_path, assistant_path):
    from transformers.generation.candidate_generator import SinglePositionMultiTokenCandidateGenerator

    size = len(tiny.read_tensors(verifier_path)["token_embd.weight"])
    per_layer = {"vocab_size_per_layer_input": size, "hidden_size_per_layer_input": tiny.PER_LAYER_WIDTH}
    config = _text_config(
        tiny.GEMMA4_WINDOWED, vocab_size=size, hidden_size=tiny.WIDTH, tie_word_embeddings=False, **per_layer
    )
    verifier = _filled(transformers.Gemma4ForCausalLM(config), verifier_path)
    config = _text_config(
        [True, False], vocab_size=size, hidden_size=tiny.ASSISTANT_WIDTH, **dict.fromkeys(per_layer, 0)
    )
    config = transformers.Gemma4AssistantConfig(text_config=config, backbone_hidden_size=tiny.WIDTH)
    assistant = _filled(transformers.Gemma4AssistantForCausalLM(config), assistant_path)
    assistant.generation_config.num_assistant_tokens = DEPTH

    for length in range(FIRST_LENGTH, len(TEXT)):
        driver = SinglePositionMultiTokenCandidateGenerator(
            assistant, verifier.get_input_embeddings(), transformers.GenerationConfig(max_length=1000)
        )
        outputs = verifier(torch.tensor([TEXT[:length]]), **driver.model_kwargs_overrides)
        yield driver.get_candidates(torch.tensor([TEXT[: length + 1]]), {}, outputs, False, 0)[0][0, -DEPTH:].tolist()


def llama_drafts(driver, verifier_path, assistant_path):
    arguments = [driver, verifier_path, assistant_path or "-", FIRST_LENGTH, DEPTH, *TEXT]
    lines = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=True).stdout.splitlines()
    return [list(map(int, line.split())) for line in lines]


def main(driver):
    with tempfile.TemporaryDirectory() as folder:
        drafts = {
            f"llama.cpp: {kind}": llama_drafts(driver, *tiny.PAIRS[kind](Path(folder), "F32"))
            for kind in ("assistant", "inner", "inner with experts")
        }
        kind = "assistant within its window"
        drafts[f"transformers: {kind}"] = list(transformers_drafts(*tiny.PAIRS[kind](Path(folder), "F32")))
    record = {"version": 1, "text": TEXT, "first_length": FIRST_LENGTH, "drafts": drafts}
    Path(__file__).with_name("drafts.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
