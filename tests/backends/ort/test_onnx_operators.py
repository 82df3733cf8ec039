"""Our kernels inside ONNX Runtime: close to its own operators, and the same bits at any width."""

import contextlib

import numpy as np
import pytest
from onnx import helper, numpy_helper

from edgespec.backends import packed_copies
from edgespec.backends.base import prefill
from edgespec.backends.config import BackendConfig
from edgespec.backends.ort import loader, weights
from edgespec.kernels.library import chosen_set, kernel_sets

from support.backends import backend_at
from support.tiny_onnx import SPELLED_OUT, add_constant, edited, nodes_of, set_attributes

TEXT = np.random.default_rng(0).integers(3, 260, 200).tolist()


@pytest.fixture
def open_model(home):
    def opened(path, stock=False, threads=1, on_fallback=bool):
        backend = backend_at(home, path, stock=stock, threads=threads, on_fallback=on_fallback)
        return closer.enter_context(contextlib.closing(backend))

    with contextlib.ExitStack() as closer:
        yield opened


def by_passes(backend, width, tokens=TEXT[:80]):
    backend.rewind(0)
    passes = []
    for start in range(0, len(tokens), width):
        run = tokens[start : start + width]
        passes.append(backend.verify(run, range(-1, len(run) - 1)).copy())
        backend.keep(range(len(run)))
    return np.concatenate(passes)


def assert_ours_and_exact(open_model, path, tolerance):
    model = open_model(path)
    ours = model
    assert (ours.inexact_reason, ours.kernels, ours.can_branch) == ("", chosen_set().name, True)
    alone = by_passes(ours, 1)
    assert np.abs(alone - by_passes(open_model(path, stock=True), 32)).max() < tolerance * alone.std()
    for width in (2, 7, 32):
        assert np.array_equal(by_passes(ours, width), alone)

    ours.rewind(60)  # the tree crosses from one block of cells to the next
    tokens = [TEXT[60], 9, TEXT[61], 8, 7, TEXT[62], 6, TEXT[63]]
    assert np.array_equal(ours.verify(tokens, [-1, 0, 0, 1, 2, 2, 4, 5])[[0, 2, 5, 7]], alone[60:64])
    ours.keep([0, 2, 5, 7])
    assert np.array_equal(ours.feed(TEXT[64:80]), alone[-1])
    return alone


@pytest.mark.parametrize(("quant", "tolerance"), [("int4", 0.2), ("int8", 0.2), ("fp32", 0.01), (SPELLED_OUT, 0.01)])
def test_logits_are_near_stocks_and_the_same_at_any_width(open_model, tiny_onnx, quant, tolerance):
    assert_ours_and_exact(open_model, tiny_onnx(quant, attention_bias=True, tie_word_embeddings=False), tolerance)


def test_threads_and_instruction_sets_change_no_bit(open_model, tiny_onnx, monkeypatch):
    wanted = prefill(open_model(tiny_onnx()), TEXT)
    assert np.array_equal(prefill(open_model(tiny_onnx(), threads=3), TEXT), wanted)
    for kernels in kernel_sets():
        monkeypatch.setenv("EDGESPEC_ISA", kernels.name)
        backend = open_model(tiny_onnx())
        assert backend.kernels == kernels.name
        assert np.array_equal(prefill(backend, TEXT), wanted)


def unpack_inputs(graph):
    nodes = list(graph.node)
    for index, node in enumerate(nodes_of(graph, "GroupQueryAttention")):
        names = [f"{role}{index}" for role in "qkv"]
        sizes = add_constant(graph, f"sizes{index}", [128, 64, 64])
        nodes.insert(nodes.index(node), helper.make_node("Split", [node.input[0], sizes], names, axis=2))
        node.input[:3] = names
    nodes = [type(node).FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(nodes)


def rotate_half_of_each_head(graph):
    for table in graph.initializer:
        if table.name.endswith("_cache"):
            table.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(table)[:, :8], table.name))


def first_layer(**values):
    return lambda graph: set_attributes(nodes_of(graph, "GroupQueryAttention")[0], **values)


@pytest.mark.parametrize(
    "edit",
    [
        first_layer(local_window_size=3),
        first_layer(local_window_size=20),
        first_layer(softcap=1.0),
        first_layer(rotary_interleaved=1),
        first_layer(do_rotary=0),
        first_layer(scale=0.5),
        rotate_half_of_each_head,
        unpack_inputs,
    ],
)
def test_kinds_of_attention(open_model, tiny_onnx, tmp_path, edit):
    source = tiny_onnx("fp32", head_dim=32)
    logits = assert_ours_and_exact(open_model, edited(source, tmp_path / "edited", edit), 0.01)
    matters = np.abs(logits - by_passes(open_model(source), 32)).max() > 0.05 * logits.std()
    assert matters == (edit is not unpack_inputs)


def requantize(bits, block, zero_points, bias=False):
    """Random weights in another of MatMulNBits' formats, for every product but the head."""

    def edit(graph):
        random = np.random.default_rng(1)
        for index, node in enumerate(nodes_of(graph, "MatMulNBits")[:-1]):
            sizes = {attribute.name: attribute.i for attribute in node.attribute}
            rows, blocks = sizes["N"], -(-sizes["K"] // block)
            arrays = [
                random.integers(0, 256, (rows, blocks, block * bits // 8), np.uint8),
                np.float32(random.uniform(0.1, 0.4, rows * blocks) / 2**bits),
                random.integers(0, 256, rows * -(-blocks * bits // 8), np.uint8) if zero_points else None,
                None,
                np.float32(random.normal(size=rows)) if bias else None,
            ]
            names = ["" if one is None else add_constant(graph, f"{index}.{at}", one) for at, one in enumerate(arrays)]
            node.input[1:] = names
            set_attributes(node, bits=bits, block_size=block, accuracy_level=1)

    return edit


@pytest.mark.parametrize(
    ("bits", "block", "zero_points", "bias", "kind"),
    [
        (4, 32, True, False, weights.Q4_1),
        (4, 64, False, True, weights.Q4_0),  # the last block of a row of 96 is padded
        (4, 128, True, False, weights.Q4_1),
        (8, 64, False, False, weights.Q8_0),
        (4, 16, True, False, weights.F32),
        (8, 32, True, True, weights.F32),
        (2, 32, False, False, weights.F32),
    ],
)
def test_weight_formats(open_model, tiny_onnx, tmp_path, home, bits, block, zero_points, bias, kind):
    path = edited(tiny_onnx(), tmp_path / "edited", requantize(bits, block, zero_points, bias))
    assert_ours_and_exact(open_model, path, 0.2)
    graph = loader.OnnxLoader(path, BackendConfig(home, False, 1, None)).graph
    assert weights.matrix_of(graph, next(node for node in graph.nodes if node.op_type == "MatMulNBits")).type == kind


def add_softmax(graph):
    head = graph.node.pop()
    graph.node.append(helper.make_node("Softmax", [head.input[0]], ["soft"]))
    head.input[0] = "soft"
    graph.node.append(head)


@pytest.mark.parametrize(("edit", "reason"), [(first_layer(smooth_softmax=1), "attention"), (add_softmax, "Softmax")])
def test_what_we_dont_cover_runs_beside_our_products_and_isnt_called_exact(
    load, tiny_onnx, tmp_path, caplog, edit, reason
):
    path = edited(tiny_onnx("fp32"), tmp_path / "edited", edit)
    reply = load(path, k=3).generate("mites mites mites", max_tokens=20)
    assert (reply.stats.exact, reply.stats.kernels) == (False, chosen_set().name)
    assert reason in caplog.text
    assert reply.tokens == load(path, kernels="stock", draft="none").generate("mites mites mites", max_tokens=20).tokens


def test_a_spelled_out_mask_is_trusted_only_for_a_model_without_a_window(open_model, tiny_onnx):
    assert "attention" in open_model(tiny_onnx(SPELLED_OUT, sliding_window=8)).inexact_reason


def test_wrong_operators_are_found_out_at_the_first_load(open_model, tiny_onnx, monkeypatch):
    monkeypatch.setattr(weights, "_halves_side_by_side", lambda groups: groups)
    notices = []
    assert open_model(tiny_onnx(), on_fallback=notices.append).kernels == "stock"
    assert "check on MatMulNBits" in notices[0]


def test_panels_are_packed_once_and_again_if_damaged(open_model, tiny_onnx, home, monkeypatch):
    monkeypatch.setattr(packed_copies, "MIN_MODEL_BYTES", 0)
    wanted = prefill(open_model(tiny_onnx()), TEXT).copy()
    (copy,) = (home / "cache" / "packed").iterdir()
    whole = copy.read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr(weights, "pack")
        assert np.array_equal(prefill(open_model(tiny_onnx()), TEXT), wanted)
    copy.unlink()
    copy.write_bytes(bytes(64) + whole[64:])
    assert np.array_equal(prefill(open_model(tiny_onnx()), TEXT), wanted)
    assert copy.read_bytes() == whole
