"""ONNX models of different kinds under the engine: those that draft, those that can't, and those that are refused."""

import itertools
import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from edgespec import InputError
from edgespec.backends.ort.runners import SharedBufferRunner
from edgespec.backends.ort.tokenizer import FolderTokenizer
from edgespec.formats.checkpoint import Checkpoint
from edgespec.store import ModelStore

from support.commands import call, finish, start
from support.tiny_checkpoints import added_token, tokenizer_json
from support.tiny_onnx import SPELLED_OUT, edited, keep_last_logits, nodes_of, set_attributes, write_sentencepiece

NOTE = "Mites on the third row, mites on the fourth row."
SEEDED = {"max_tokens": 40, "temperature": 0.7, "seed": 4}
TEXTS = [NOTE, " 12 °C, près de l'entrée 🐛 蚜虫 ", "\n\n  indented\t", "<|im_end|></s> the", ""]


@pytest.fixture
def copy(tiny_onnx, tmp_path):
    return shutil.copytree(tiny_onnx(), tmp_path / "copy")


@pytest.fixture
def twins(tiny_onnx, home):
    """One checkpoint in both formats."""
    return {"onnx": tiny_onnx(), "llama": ModelStore(home).resolve(f"{tiny_onnx()}-checkpoint")}


@pytest.mark.parametrize(("verifier", "drafter"), list(itertools.product(["llama", "onnx"], repeat=2)))
def test_any_mix_of_back_ends_gives_the_verifiers_own_tokens(load, twins, clock, verifier, drafter):
    plain = load(twins[verifier], draft="none").generate(NOTE, **SEEDED)
    for k in (3, "auto"):
        engine = load(twins[verifier], draft=twins[drafter], backend=verifier, draft_backend=drafter, k=k)
        reply = engine.generate(NOTE, **SEEDED)
        assert (reply.tokens, reply.text, reply.stats.exact) == (plain.tokens, plain.text, True)
        assert reply.stats.accepted > 10


def test_a_folders_vocabulary_is_its_gguf_twins(load, twins):
    ours, theirs = (load(path).core.verifier.tokenizer for path in twins.values())
    for name in ("size", "special_tokens", "chat_template", "begin_token", "end_text"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.fingerprint() == theirs.fingerprint()
    for token in range(ours.size):
        assert (ours.piece(token), ours.ends_reply(token)) == (theirs.piece(token), theirs.ends_reply(token))
    for text, special_tokens in itertools.product(TEXTS, (False, True)):
        assert ours.encode(text, parse_special=special_tokens) == theirs.encode(text, parse_special=special_tokens)


def test_added_tokens_are_matched_whole_and_special_ones_only_when_asked(tmp_path):
    description = tokenizer_json()
    description["added_tokens"] += [
        added_token(280, "<think>", special=False),
        added_token(281, "<end>") | {"lstrip": True},
    ]
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    vocabulary = FolderTokenizer(Checkpoint(tmp_path), 288)
    assert vocabulary.encode("<think>a  <end>", parse_special=True) == [280, *vocabulary.encode("a"), 281]
    assert b"".join(map(vocabulary.piece, vocabulary.encode("<think>a  <end>"))) == b"<think>a  <end>"


@pytest.fixture
def sentencepiece_folder(copy):
    for file in copy.glob("*.json"):
        file.unlink()
    return copy, write_sentencepiece(copy / "tokenizer.model")


def test_a_sentencepiece_model_alone_tokenizes_streams_and_generates(load, sentencepiece_folder):
    folder, tokenizer = sentencepiece_folder
    engine = load(folder, k=3, draft=folder)
    backend = engine.core.verifier
    for text in TEXTS:
        tokens = backend.tokenizer.encode(text)
        assert tokens == tokenizer.encode(text)
        assert b"".join(map(backend.tokenizer.piece, tokens)).decode() == f" {text}" * bool(text)
    assert backend.tokenizer.encode("</s>", parse_special=True) == [tokenizer.eos_id()]
    assert [token for token in range(288) if backend.tokenizer.ends_reply(token)] == [tokenizer.eos_id()]

    reply = engine.generate("the mites", raw=True, max_tokens=30)
    assert reply.stats.prompt_tokens == 1 + len(tokenizer.encode("the mites"))
    context = [tokenizer.bos_id(), *tokenizer.encode("the mites")]
    for token in reply.tokens:
        backend.rewind(0)
        assert backend.feed(context).argmax() == token
        context.append(token)
    assert min(len(reply.tokens), reply.stats.accepted) > 10

    # Random weights write broken characters, so a schema has the model spell whole ones from byte tokens.
    spelled = engine.generate("the mites", raw=True, schema={"const": "près 🐛"})
    assert json.loads("".join(spelled)) == "près 🐛"
    assert "the mites" + spelled.text == tokenizer.decode([*tokenizer.encode("the mites"), *spelled.tokens])


def test_one_buffer_is_past_and_present_so_a_rewind_copies_nothing(load, tiny_onnx):
    backend = load(tiny_onnx(), kernels="stock").core.verifier
    assert isinstance(backend._runner, SharedBufferRunner)
    keys = backend._runner._cache[0]
    backend.feed(list(range(3, 23)))
    written = keys[:, :, :20].copy()
    backend.rewind(10)
    backend.feed([5])
    assert backend._runner._cache[0] is keys
    assert np.flatnonzero((keys[:, :, :20] != written).any(axis=(0, 1, 3))).tolist() == [10]


def behind_a_branch(graph):
    """As optimum's merged decoders are: an If on use_cache_branch."""
    names = [value.name for value in graph.output]
    branches = {}
    for side in ("then", "else"):
        nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
        made = {name for node in nodes for name in node.output}
        for node in nodes:
            node.input[:] = [f"{side}/{name}" if name in made else name for name in node.input]
            node.output[:] = [f"{side}/{name}" for name in node.output]
        outputs = [helper.make_tensor_value_info(f"{side}/{name}", TensorProto.FLOAT, None) for name in names]
        branches[f"{side}_branch"] = helper.make_graph(nodes, side, [], outputs)
    del graph.node[:]
    graph.node.append(helper.make_node("If", ["use_cache_branch"], names, **branches))
    graph.input.append(helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]))


def one_token_at_a_time(graph):
    graph.input[0].type.tensor_type.shape.dim[1].dim_value = 1


@pytest.mark.parametrize("kernels", ["auto", "stock"])
@pytest.mark.parametrize(
    ("quant", "edit", "plain_because"),
    [
        ("fp32", lambda graph: keep_last_logits(graph, "num_logits_to_keep"), ""),
        (SPELLED_OUT, behind_a_branch, ""),
        ("fp32", keep_last_logits, "gives only the last token's logits"),
        ("fp32", one_token_at_a_time, "takes only one token at a time"),
    ],
)
def test_other_exports_draft_or_say_why_not(load, tiny_onnx, tmp_path, caplog, quant, edit, plain_because, kernels):
    whole, path = tiny_onnx("fp32"), edited(tiny_onnx(quant), tmp_path / "edited", edit)
    engine = load(path, draft=whole, k=3, kernels=kernels)
    reply = engine.generate(NOTE, **SEEDED)
    assert reply.tokens == load(whole, draft="none").generate(NOTE, **SEEDED).tokens
    assert (reply.stats.accepted > 0) != bool(plain_because)
    assert (f"{plain_because}, so it decodes plainly" in caplog.text) == bool(plain_because)
    assert load(whole, draft=path, k=3).generate(NOTE, **SEEDED).stats.accepted > 10

    rows = [one.core.verifier for one in (engine, load(whole))]
    for backend in rows:
        backend.rewind(0)
    assert np.allclose(*(backend.verify([5, 6, 7], [-1, 0, 1]) for backend in rows), atol=0.02)


def add_input(name):
    return lambda graph: graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]))


def drop_cache(graph):
    del graph.input[2:]


def evict(graph):
    set_attributes(nodes_of(graph, "GroupQueryAttention")[0], sliding_window_cache=1)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (add_input("past_key_values.0.recurrent_state"), "recurrent state"),
        (add_input("pixel_values"), "pixel_values"),
        (evict, "evicts old tokens"),
        (drop_cache, "no key-value cache"),
        (lambda graph: graph.output.pop(), "not a whole language model"),
        (lambda graph: setattr(graph.node[-1], "op_type", "Abacus"), "Abacus"),
    ],
)
def test_a_graph_that_cant_run_or_rewind_is_refused_with_the_reason(tiny_onnx, tmp_path, edit, reason):
    result = call("run", "-m", edited(tiny_onnx(), tmp_path / "edited", edit), "--threads=1", "hi")
    assert result.is_refusal()
    assert reason in result.err


def point_outside(folder):
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    next(one for one in model.graph.initializer if one.external_data).external_data[0].value = "../elsewhere"
    (folder.parent / "elsewhere").write_bytes(bytes(100_000))
    (folder / "model.onnx").write_bytes(model.SerializeToString())


def several_graphs(folder):
    (folder / "genai_config.json").unlink()
    shutil.copy((folder / "model.onnx").rename(folder / "a.onnx"), folder / "b.onnx")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda folder: (folder / "model.onnx").write_bytes(b"not a graph"), "not a readable ONNX model"),
        (lambda folder: (folder / "model.onnx").write_bytes(b""), "not a readable ONNX model"),
        (lambda folder: (folder / "model.onnx.data").unlink(), "missing"),
        (lambda folder: (folder / "model.onnx.data").write_bytes(bytes(9)), "truncated"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "neither tokenizer.json nor tokenizer.model"),
        (lambda folder: (folder / "tokenizer.json").write_text('{"model": {}}'), "malformed"),
        (lambda folder: (folder / "tokenizer.json").rename(folder / "tokenizer.model"), "malformed"),
        (lambda folder: (folder / "genai_config.json").write_text("{"), "not valid JSON"),
        (lambda folder: (folder / "genai_config.json").write_text('{"model": 3}'), "malformed"),
        (point_outside, "outside its folder"),
        (several_graphs, "a.onnx, b.onnx"),
    ],
)
def test_a_damaged_folder_gets_one_line(copy, damage, reason):
    damage(copy)
    result = call("run", "-m", copy, "--threads=1", "hi")
    assert result.is_refusal()
    assert reason in result.err


@pytest.mark.parametrize("kernels", ["auto", "stock"])
def test_a_snapshot_in_the_hubs_cache_is_used_in_place(load, tiny_onnx, copy, tmp_path, kernels):
    snapshot = tmp_path / "snapshot"
    (snapshot / "onnx").mkdir(parents=True)
    for index, file in enumerate(list(copy.iterdir())):
        link = snapshot / ("onnx" if "onnx" in file.name else "") / file.name
        link.symlink_to(file.rename(copy / f"blob{index}"))
    wanted = load(tiny_onnx(), kernels=kernels, draft="none").generate(NOTE, **SEEDED).tokens
    for path in (snapshot, snapshot / "onnx" / "model.onnx"):
        reply = load(path, kernels=kernels, draft="none").generate(NOTE, **SEEDED)
        assert (reply.tokens, reply.stats.exact) == (wanted, kernels == "auto")


def test_a_back_end_that_cant_run_the_model_is_refused(load, tiny, tiny_onnx):
    for model, backend in ((tiny(), "onnx"), (tiny_onnx(), "llama"), ("smollm2-135m:q8_0", "onnx")):
        with pytest.raises(InputError, match=f"the {backend} back end can't run"):
            load(model, backend=backend)


@pytest.mark.parametrize(("absent", "works"), [("llama_cpp gguf", "onnx"), ("onnxruntime onnx tokenizers", "llama")])
def test_either_back_end_works_without_the_other(twins, absent, works):
    other = twins["onnx" if works == "llama" else "llama"]
    program = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
from edgespec.cli import main
print([main(["run", "--threads=1", "--max-tokens=3", "--json", "-m", path, "hi"]) for path in sys.argv[1:]])
"""
    result = finish(start(f"{twins['onnx']}-checkpoint", other, entry=("-c", program)))
    assert result.out.endswith("[0, 1]\n")
    extra = '; it comes with edgespec[onnx]: in edgespec\'s checkout, run pip install ".[onnx]"'
    assert result.err.endswith(f"package, which is not installed{extra if works == 'llama' else ''}\n")


def test_telemetry_is_off_before_the_runtime_is_imported(tiny_onnx, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = """
import os, sys, edgespec
def watch(event, arguments):
    if event == "import" and "onnxruntime" in arguments[0]:
        print(os.getenv("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
edgespec.load(sys.argv[1], threads=1).close()
"""
    assert set(finish(start(tiny_onnx(), entry=("-c", program))).out.split()) == {"1"}
