import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgespec.errors import InputError
from edgespec.store import ModelStore
from edgespec.store.catalogue import catalogue
from edgespec.store.convert.onnx import layers
from edgespec.store.convert.onnx.layers import round_blocks

from support.backends import backend_at
from support.commands import call
from support.mock_hub import hub_fixture  # noqa: F401
from support.tiny_checkpoints import FAMILIES, random_weights, reference_logits, tiny_config, write_checkpoint
from support.tiny_onnx import weights_of, write_sentencepiece

TOKENS = np.random.default_rng(0).integers(0, 260, 32).tolist()
LLAMA3 = {"factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 32}


def logits_of(path, home):
    with contextlib.closing(backend_at(home, path, stock=True, widths=(32,))) as backend:
        return backend.verify(TOKENS, range(-1, len(TOKENS) - 1))


@pytest.mark.parametrize("quant", ["fp32", "fp32_fixed"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tie_word_embeddings": False, "attention_bias": True, "mlp_bias": True},
        {"head_dim": 32, "num_key_value_heads": 1, "rope_scaling": {"type": "linear", "factor": 4.0}},
        {"num_key_value_heads": 4, "rope_scaling": {"rope_type": "llama3", **LLAMA3}},
        FAMILIES["smollm3"],
        FAMILIES["granite"],
    ],
)
def test_a_float_export_computes_what_the_checkpoint_does(home, tmp_path, quant, changes):
    path = ModelStore(home).resolve(f"{write_checkpoint(tmp_path / 'tiny', tiny_config(**changes))}:{quant}")
    assert np.allclose(logits_of(path, home), reference_logits(*weights_of(path), TOKENS), atol=1e-3)


@pytest.mark.parametrize(("quant", "bits"), [("int4", 4), ("int8", 8), ("int4_fixed", 4)])
@pytest.mark.parametrize("changes", [{}, {"tie_word_embeddings": False, "intermediate_size": 72}])
def test_a_rounded_export_computes_what_its_rounded_weights_do(home, tmp_path, monkeypatch, quant, bits, changes):
    monkeypatch.setattr(layers, "_SLAB_VALUES", 1500)  # Several slabs to a matrix, as in a real model.
    path = ModelStore(home).resolve(f"{write_checkpoint(tmp_path / 'tiny', tiny_config(**changes))}:{quant}")
    config, weights = weights_of(path)
    for name, values in weights.items():
        if values.ndim == 2 and values.shape[1] % 32 == 0:
            numbers, scales = round_blocks(values, bits if "layers" in name else 8)
            weights[name] = (numbers * scales[..., None]).reshape(values.shape)
            assert np.abs(weights[name] - values).max() <= np.abs(values).max() / 2 ** (bits - 1)
    wanted = reference_logits(config, weights, TOKENS)
    assert np.abs(logits_of(path, home) - wanted).max() < 0.2 * wanted.std()  # the runtime rounds its inputs


def test_a_fixed_shape_export_is_valid_and_has_no_open_shape_but_its_two(tiny_onnx):
    onnx.checker.check_model(tiny_onnx("fp32_fixed") / "model.onnx", full_check=True)
    graph = onnx.load(tiny_onnx("int4_fixed") / "model.onnx").graph
    open_sizes = {
        size.dim_param for value in (*graph.input, *graph.output) for size in value.type.tensor_type.shape.dim
    }
    assert open_sizes == {"", "width", "cells"}
    assert {node.op_type for node in graph.node if node.domain} == {"MatMulNBits"}


def test_run_pulls_on_first_use_and_both_formats_share_a_name(home, hub, tmp_path):
    files = {path.name: path.read_bytes() for path in write_checkpoint(tmp_path / "tiny").iterdir()}
    hub.repositories |= {entry.repository: files for entry in catalogue().values()}
    run = ("run", "-m", "smollm2-360m", "--backend", "onnx", "--threads=1", "--max-tokens=5", "--json", "hi")
    assert "edgespec pull smollm2-360m:int4" in call(*run, "--offline").err
    assert json.loads(call(*run).out)["stats"]["exact"]
    assert call("pull", "smollm2-360m").out.startswith("smollm2-360m:q4_0")
    assert call("pull", "smollm2-360m", "--backend", "onnx").out.startswith("smollm2-360m:int4")

    listed = {one["name"]: one for one in json.loads(call("list", "--json").out)}
    assert listed.keys() == {f"smollm2-{size}:{quant}" for size in ("360m", "135m") for quant in ("int4", "q4_0")}
    folder = Path(listed["smollm2-360m:int4"]["path"])
    assert sum(file.stat().st_size for file in folder.iterdir()) == listed["smollm2-360m:int4"]["bytes"]
    assert {node.domain for node in onnx.load(folder / "model.onnx").graph.node} == {"", "com.microsoft"}
    assert call("rm", "smollm2-360m").out.count("Removed") == 2
    assert not folder.exists()


def test_a_hub_repository_gets_the_format_of_its_back_end(home, hub, tmp_path):
    hub.repositories["Acme/Tiny"] = {
        path.name: path.read_bytes() for path in write_checkpoint(tmp_path / "a").iterdir()
    }
    hub.repositories["Acme/Other"] = {"tiny-q4_0.gguf": b""}
    assert call("pull", "Acme/Tiny", "--backend", "onnx").out.startswith("Acme/Tiny:int4")
    assert call("pull", "Acme/Tiny").out.startswith("Acme/Tiny:q4_0")
    assert "no safetensors checkpoint" in call("pull", "Acme/Other", "--backend", "onnx").err


def test_a_stored_folder_that_lost_a_file_is_made_again(home, tmp_path):
    store, model = ModelStore(home), f"{write_checkpoint(tmp_path / 'tiny')}:int4"
    (store.resolve(model) / "tokenizer.json").unlink()
    assert store.installed() == []
    assert (store.resolve(model) / "tokenizer.json").is_file()


def test_someone_elses_export_is_copied_by_pull(home, tiny_onnx, tmp_path, load):
    source = shutil.copytree(tiny_onnx(), tmp_path / "Theirs")
    assert ModelStore(home).pull(str(source)).name == "theirs:onnx"
    shutil.rmtree(source)
    assert load("theirs").generate("hi", max_tokens=5).tokens == load(tiny_onnx()).generate("hi", max_tokens=5).tokens


def test_a_checkpoint_with_only_a_sentencepiece_model_is_converted(tmp_path, load):
    folder = write_checkpoint(tmp_path / "tiny")
    (folder / "tokenizer.json").unlink()
    write_sentencepiece(folder / "tokenizer.model")
    assert load(folder, backend="onnx").generate("the mites", max_tokens=5).stats.completion_tokens == 5


@pytest.mark.parametrize(
    ("changes", "spoiled", "reason"),
    [
        ({"model_type": "gpt2"}, None, "model type"),
        ({"head_dim": 24}, None, "multiples of 16"),
        ({"vocab_size": 100}, None, "ids up to"),
        ({}, "model.layers.1.mlp.up_proj.weight", "not finite"),
    ],
)
def test_what_cant_be_converted_is_refused_and_leaves_nothing(home, tmp_path, changes, spoiled, reason):
    weights = random_weights(config := tiny_config(**changes))
    if spoiled:
        weights[spoiled][3, 3] = np.nan
    with pytest.raises(InputError, match=reason):
        ModelStore(home).pull(f"{write_checkpoint(tmp_path / 'tiny', config, weights=weights)}:int4")
    assert {path.name for path in home.rglob("*") if path.is_file()} <= {"lock"}


@pytest.mark.parametrize("quant", ["int4", "fp32_fixed"])
@pytest.mark.parametrize(("model", "family"), [("olmo2-1b", "olmo2"), ("granite3-1b", "granitemoe")])
def test_an_architecture_that_the_graphs_lack_is_refused_from_its_config(home, hub, tmp_path, model, family, quant):
    hub.publish_folder(catalogue()[model].repository, write_checkpoint(tmp_path / "a", tiny_config(**FAMILIES[family])))
    with pytest.raises(InputError, match=f"{family} models can't be exported to ONNX; use the llama back end"):
        ModelStore(home).pull(f"{model}:{quant}")
    assert hub.downloads == ["config.json"]


@pytest.mark.parametrize(
    "arguments",
    [["smollm2-135m", "--backend", "abacus"], ["smollm2-135m:q8_0", "--backend", "onnx"], ["smollm2-135m:int3"]],
)
def test_a_pull_that_makes_no_sense_gets_one_line(arguments):
    assert call("pull", *arguments).is_refusal()
