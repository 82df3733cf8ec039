import ctypes
import json

import gguf
import numpy as np
import pytest

from edgespec.backends.llama.library import last_error, llama
from edgespec.errors import InputError
from edgespec.store import ModelStore
from edgespec.store.recipes import FILE_TYPES

from support.stock_llama import last_logits, token_ids
from support.tiny_checkpoints import FAMILIES, random_weights, reference_logits, tiny_config, write_checkpoint

TOKENS = [int(token) for token in np.random.default_rng(1).integers(3, 269, 48)]
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@pytest.mark.parametrize(
    ("changes", "storage"),
    [
        ({}, {}),
        ({"tie_word_embeddings": False}, {"dtype": "F16", "shards": 3}),
        ({"num_key_value_heads": 4, "head_dim": 32}, {"dtype": "F32"}),
        ({"attention_bias": True, "mlp_bias": True}, {}),
        ({"rope_scaling": {"type": "linear", "factor": 4.0}}, {}),
        ({"rope_scaling": LLAMA3_ROPE}, {}),
        ({"rope_parameters": LLAMA3_ROPE | {"rope_theta": 90.0}}, {}),
        ({"model_type": "mistral", "sliding_window": None}, {}),
        *((changes, {}) for changes in FAMILIES.values()),
        *((changes | {"rope_scaling": {"type": "linear", "factor": 4.0}}, {}) for changes in FAMILIES.values()),
        (FAMILIES["granite"] | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": False}, {}),
    ],
)
def test_llama_cpp_computes_what_the_checkpoint_does(home, tmp_path, monkeypatch, changes, storage):
    monkeypatch.setattr(
        "edgespec.store.convert.gguf._SLAB_VALUES", 1500
    )  # Several slabs to a matrix, as in a real model.
    config = tiny_config(**changes)
    folder = write_checkpoint(tmp_path / "tiny", config, **storage)
    logits = last_logits(ModelStore(home).resolve(f"{folder}:f32"), TOKENS)
    expected = reference_logits(config, random_weights(config), TOKENS)[-1]
    assert expected.std() > 0.5
    np.testing.assert_allclose(logits, expected, atol=0.02)  # llama.cpp's cache is float16.


@pytest.mark.parametrize("quant", FILE_TYPES)
def test_each_quantization_equals_llama_cpps_own(home, tmp_path, quant):
    # Rows of 256 and of 96 values, so both the K-quants and their fallbacks occur.
    config = tiny_config(hidden_size=256, num_hidden_layers=16, head_dim=8)
    if quant.endswith(("_m", "_s")):
        config |= {
            "intermediate_size": 256,
            "num_attention_heads": 8,
            "head_dim": 32,
            "num_key_value_heads": 1,
        }
    else:
        config |= {"num_hidden_layers": 1}
    ours, theirs = quantized_both_ways(home, write_checkpoint(tmp_path / "tiny", config), quant)
    assert ours == theirs


@pytest.mark.parametrize("family", FAMILIES)
def test_each_architecture_is_quantized_as_llama_cpp_does_it(home, tmp_path, family):
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_key_value_heads": 1, "num_hidden_layers": 1}
    folder = write_checkpoint(tmp_path / "tiny", tiny_config(**FAMILIES[family] | sizes))
    for quant in FILE_TYPES if family == "granitemoe" else ("q4_0", "q4_k_m"):  # Only experts have other shapes.
        ours, theirs = quantized_both_ways(home, folder, quant)
        if family == "olmo2":  # We keep a separate embedding at the head's bits, and llama.cpp doesn't.
            assert ours.pop("token_embd.weight")[0] == ours["output.weight"][0]
            del theirs["token_embd.weight"]
        assert ours == theirs, quant


def quantized_both_ways(home, folder, quant):
    store, settings = ModelStore(home), llama.llama_model_quantize_default_params()
    settings.ftype, settings.nthread = FILE_TYPES[quant], 1
    source, theirs = store.resolve(f"{folder}:f32"), folder.with_name("theirs.gguf")
    assert llama.llama_model_quantize(bytes(source), bytes(theirs), ctypes.byref(settings)) == 0, last_error()
    return (
        {one.name: (one.tensor_type, hash(one.data.tobytes())) for one in gguf.GGUFReader(path).tensors}
        for path in (store.resolve(f"{folder}:{quant}"), theirs)
    )


@pytest.mark.parametrize(("width", "head_type"), [(256, "Q6_K"), (64, "Q8_0")])
def test_default_files_keep_the_head_at_six_bits_or_more(home, tmp_path, width, head_type):
    folder = write_checkpoint(tmp_path / "tiny", tiny_config(hidden_size=width, tie_word_embeddings=False))
    tensors = gguf.GGUFReader(ModelStore(home).resolve(str(folder))).tensors
    types = {one.name: one.tensor_type.name for one in tensors if len(one.shape) == 2}
    assert types.pop("output.weight") == types.pop("token_embd.weight") == head_type
    assert set(types.values()) == {"Q4_0"}


def test_a_sliding_window_caps_the_context(home, tmp_path):
    folder = write_checkpoint(tmp_path / "tiny", tiny_config(model_type="mistral", sliding_window=32))
    assert gguf.GGUFReader(ModelStore(home).resolve(str(folder))).fields["llama.context_length"].contents() == 32


def assert_refused(home, folder, cause):
    with pytest.raises(InputError, match=f"can't convert tiny: .*{cause}") as raised:
        ModelStore(home).pull(str(folder))
    assert "\n" not in str(raised.value)
    assert not list(home.rglob("*.gguf"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gpt2"}, "gpt2"),
        ({"hidden_act": "gelu"}, "gelu"),
        ({"quantization_config": {"bits": 4}}, "already quantized"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 2}}, "yarn"),
        ({"rope_scaling": "linear"}, "malformed"),
        ({"partial_rotary_factor": 0.5}, "partial"),
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"num_hidden_layers": 1.5}, "whole number"),
        ({"num_key_value_heads": 3}, "key-value heads"),
        ({"intermediate_size": 128}, "config.json implies"),
        ({"num_hidden_layers": 1}, "no place for"),
        ({"tie_word_embeddings": False}, "lack lm_head.weight"),
        ({"vocab_size": 100}, "vocab_size is 100"),
        (FAMILIES["smollm3"] | {"no_rope_layers": [1, 0, 1, 0, 1]}, "every fourth"),
        ({"model_type": "smollm3", "no_rope_layer_interval": 2}, "every fourth"),
        (FAMILIES["smollm3"] | {"use_sliding_window": True}, "use_sliding_window"),
        (FAMILIES["smollm3"] | {"rope_scaling": LLAMA3_ROPE}, "llama3"),
        (FAMILIES["olmo2"] | {"attention_bias": True}, "attention_bias"),
        (FAMILIES["olmo2"] | {"head_dim": 32}, "add up"),
        (FAMILIES["granite"] | {"logits_scaling": 0}, "logits_scaling"),
        (FAMILIES["granitemoe"] | {"num_experts_per_tok": 6}, "6 of 5 experts"),
    ],
)
def test_a_config_that_would_convert_wrongly_is_refused(home, tmp_path, changes, cause):
    folder = write_checkpoint(tmp_path / "tiny", tiny_config(**changes), weights=random_weights(tiny_config()))
    assert_refused(home, folder, cause)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("config.json", None, "no config.json"),
        ("config.json", lambda data: data[:-5], "not valid JSON"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("tokenizer.json", lambda data: b"{}", "malformed"),
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", lambda data: data[:-1], "truncated"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "not a safetensors file"),
        ("model.safetensors", lambda data: data[:-2] + b"\xc0\x7f", "not finite"),
        ("model.safetensors", lambda data: data.replace(b'"BF16"', b'"I16" ', 1), "stored as I16"),
        ("model.safetensors", lambda data: data.replace(b'"shape"', b'"shade"', 1), "missing field `shape`"),
    ],
)
def test_a_damaged_checkpoint_is_refused(home, tmp_path, file, damage, cause):
    path = write_checkpoint(tmp_path / "tiny") / file
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    assert_refused(home, path.parent, cause)


def test_a_shard_outside_the_folder_is_refused(home, tmp_path):
    folder = write_checkpoint(tmp_path / "tiny")
    index = {"weight_map": {"model.norm.weight": "../model.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert_refused(home, folder, "not a safetensors file beside it")


@pytest.mark.real_models
@pytest.mark.parametrize("model", ["smollm2-135m", "smollm2-360m"])
def test_a_converted_real_model_knows_a_plain_fact(real_model, model):
    path = real_model(model)
    prompt, (answer,) = token_ids(path, ["The capital of Italy is Rome. The capital of France is", " Paris"])
    assert last_logits(path, prompt).argmax() == answer
