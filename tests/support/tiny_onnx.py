"""Tiny random-weight ONNX folders: our own exports, and stand-ins for the shapes of other people's."""

import io
import json
import shutil

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgespec.formats.checkpoint import Checkpoint
from edgespec.store.convert.architectures import read_architecture
from edgespec.store.convert.onnx.export import OnnxExport
from edgespec.store.convert.onnx.fixed import FixedGraph
from edgespec.store.convert.onnx.writer import WEIGHTS_FILE, GraphWriter

from support.tiny_checkpoints import random_weights, tiny_config, write_checkpoint

SPELLED_OUT = "spelled-out"


def write_tiny_onnx(folder, quant="int4", context=256, **changes):
    """`quant` may also be SPELLED_OUT. The checkpoint is left beside the folder."""
    config = tiny_config(max_position_embeddings=context, **changes)
    checkpoint = Checkpoint(write_checkpoint(folder.with_name(f"{folder.name}-checkpoint"), config))
    OnnxExport(checkpoint, "tiny", "fp32" if quant == SPELLED_OUT else quant).write(folder)
    if quant == SPELLED_OUT:
        with (folder / WEIGHTS_FILE).open("wb") as weights:
            writer = GraphWriter(weights, bool)
            _SpelledOutGraph(writer, read_architecture(checkpoint), checkpoint.tensors(), 32).build()
        onnx.save(writer.model(), folder / "model.onnx")
        (folder / "genai_config.json").unlink()
    return folder


def weights_of(folder):
    config = json.loads((folder / "config.json").read_text())
    return config, random_weights(config)


class _SpelledOutGraph(FixedGraph):
    """As PyTorch's exporter leaves a model: plain operators, position_ids, and a cache that each pass extends."""

    def build(self):
        writer, node, constant = self.writer, self.writer.node, self.writer.constant
        ids, positions = (writer.input(name, TensorProto.INT64, [1, "new"]) for name in ("input_ids", "position_ids"))
        total = node("Shape", writer.input("attention_mask", TensorProto.INT64, [1, "total"]), start=1)
        cells = node("Range", constant(0), node("Squeeze", total), constant(1))
        seen = node("LessOrEqual", cells, node("Unsqueeze", positions, constant([1, 3])))
        self._mask = node("Where", seen, constant(0, np.float32), constant(-np.inf, np.float32))
        self._turns = [node("Unsqueeze", node("Gather", one, positions), constant([1])) for one in self.rotary_tables()]
        self.layers(self.embedding(ids), [1, "new"])

    def _attention(self, x, index):
        writer, config, node = self.writer, self.config, self.writer.node
        stem, kv_heads, size = f"model.layers.{index}.self_attn", config.kv_heads, config.head_size

        def extended(kind, new):
            past = writer.input(f"past_key_values.{index}.{kind}", TensorProto.FLOAT, [1, kv_heads, "past", size])
            whole = node("Concat", past, new, axis=2, name=writer.output(f"present.{index}.{kind}", None))
            copies = writer.constant([1, 1, config.heads // kv_heads, 1, 1])
            shared = node("Expand", node("Unsqueeze", whole, writer.constant([2])), copies)
            return self._reshape(shared, 1, config.heads, -1, size)

        keys = extended("key", self._rotate(self._heads(x, f"{stem}.k_proj", kv_heads), index))
        values = extended("value", self._heads(x, f"{stem}.v_proj", kv_heads))
        sides = (
            self._rotate(self._heads(x, f"{stem}.q_proj", config.heads), index),
            node("Transpose", keys, perm=[0, 1, 3, 2]),
        )
        scores = node("MatMul", *(node("Mul", side, writer.constant(size**-0.25, np.float32)) for side in sides))
        attended = node("MatMul", node("Softmax", node("Add", scores, self._mask), axis=-1), values)
        by_token = node("Transpose", attended, perm=[0, 2, 1, 3])
        return self.linear(self._reshape(by_token, 1, -1, config.heads * size), f"{stem}.o_proj")


def edited(source, folder, edit):
    """A copy of an ONNX folder, its weights moved into its graph, after `edit(graph)`."""
    shutil.copytree(source, folder)
    model = onnx.load(folder / "model.onnx")
    edit(model.graph)
    onnx.save(model, folder / "model.onnx")
    (folder / WEIGHTS_FILE).unlink()
    return folder


def nodes_of(graph, operator):
    return [node for node in graph.node if node.op_type == operator]


def set_attributes(node, **values):
    kept = [attribute for attribute in node.attribute if attribute.name not in values]
    del node.attribute[:]
    node.attribute.extend([*kept, *(helper.make_attribute(*pair) for pair in values.items())])


def add_constant(graph, name, values):
    graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return name


def keep_last_logits(graph, count=None):
    """Slice before the head: to the last token, or to as many as the input named `count` says."""
    head = graph.node.pop()
    start = add_constant(graph, "one", [-1])
    if count:
        graph.input.append(helper.make_tensor_value_info(count, TensorProto.INT64, []))
        graph.node.append(helper.make_node("Mul", [count, start], [start := "first_kept"]))
    bounds = [start, add_constant(graph, "end", [2**62]), add_constant(graph, "axis", [1])]
    graph.node.append(helper.make_node("Slice", [head.input[0], *bounds], ["kept"]))
    head.input[0] = "kept"
    graph.node.append(head)
    graph.output[-1].type.tensor_type.ClearField("shape")


def write_sentencepiece(path, size=288):
    """Llama's kind, with bytes to fall back on, trained on a few invented sentences."""
    import sentencepiece

    sentences = ["the scout counted the mites on the vines", "there were thrips in the third row", "no mites there"]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
        num_threads=1,
    )
    path.write_bytes(model.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
