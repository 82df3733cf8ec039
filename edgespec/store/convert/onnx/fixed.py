"""A Llama model for NPUs: no fused attention, and no shape that depends on the text.

Two sizes are left to be fixed at load: `width`, the tokens in a pass, and `cells`, those that the cache holds.
A pass reads the whole cache through a mask, and returns only its own keys and values.
"""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from edgespec.formats.onnx_folder import FIXED_MASK, FIXED_PAST_MASK
from edgespec.store.convert.onnx.layers import LlamaGraph, round_blocks
from edgespec.store.convert.weights import EMBEDDING

_SWAP_HEADS_AND_TOKENS = [0, 2, 1, 3]


class FixedGraph(LlamaGraph):
    def build(self) -> None:
        writer, config, node = self.writer, self.config, self.writer.node
        ids, positions = (writer.input(name, TensorProto.INT64, [1, "width"]) for name in ("input_ids", "position_ids"))
        masks = [
            writer.input(name, TensorProto.FLOAT, [1, 1, "width", columns])
            for name, columns in ((FIXED_PAST_MASK, "cells"), (FIXED_MASK, "width"))
        ]
        # The heads that share keys are attended as one run of rows.
        self._mask = node("Concat", *[node("Concat", *masks, axis=3)] * (config.heads // config.kv_heads), axis=2)
        self._past_and_own = node("Concat", *(node("Shape", mask, start=3) for mask in masks), axis=0)
        self._turns = [
            node("Unsqueeze", node("Gather", table, positions), writer.constant([1])) for table in self.rotary_tables()
        ]
        self.layers(self.embedding(ids), [1, "width"])

    def layers(self, state: str, shape: Sequence[int | str]) -> None:
        for index in range(self.config.layers):
            layer = f"model.layers.{index}"
            state = self._add(state, self._attention(self._norm(state, f"{layer}.input_layernorm"), index))
            state = self._add(state, self.feed_forward(self._norm(state, f"{layer}.post_attention_layernorm"), layer))
        self.head(self._norm(state, "model.norm"), shape)

    def _add(self, state: str, change: str) -> str:
        return self.writer.node("Add", state, self.scaled(change, self.config.residual_scale))

    def _norm(self, x: str, name: str) -> str:
        node, constant = self.writer.node, self.writer.constant
        mean_square = node("ReduceMean", node("Pow", x, constant(2, np.float32)), constant([-1]))
        size = node("Sqrt", node("Add", mean_square, constant(self.config.norm_epsilon, np.float32)))
        return node("Mul", node("Div", x, size), self.vector(f"{name}.weight"))

    def _reshape(self, x: str, *shape: int) -> str:
        return self.writer.node("Reshape", x, self.writer.constant(shape))

    def _heads(self, x: str, stem: str, count: int, name: str | None = None) -> str:
        """A projection, as [1, head, token, size]."""
        split = self._reshape(self.linear(x, stem), 1, -1, count, self.config.head_size)
        return self.writer.node("Transpose", split, name=name, perm=_SWAP_HEADS_AND_TOKENS)

    def _rotate(self, x: str, layer: int, name: str | None = None) -> str:
        node, (cosines, sines) = self.writer.node, self._turns
        if not self.config.has_rope(layer):
            return node("Identity", x, name=name)
        halves = self.writer.constant([self.config.head_size // 2] * 2)
        first, second = self.writer.nodes("Split", [x, halves], [None, None], axis=3)
        turned = [
            node("Sub", node("Mul", first, cosines), node("Mul", second, sines)),
            node("Add", node("Mul", second, cosines), node("Mul", first, sines)),
        ]
        return node("Concat", *turned, name=name, axis=3)

    def _attention(self, x: str, index: int) -> str:
        writer, config, node = self.writer, self.config, self.writer.node
        stem, kv_heads, size = f"model.layers.{index}.self_attn", config.kv_heads, config.head_size
        past_keys, past_values = (
            writer.input(f"past_key_values.{index}.{kind}", TensorProto.FLOAT, [1, kv_heads, "cells", size])
            for kind in ("key", "value")
        )
        keys, values = (
            writer.output(f"present.{index}.{kind}", [1, kv_heads, "width", size]) for kind in ("key", "value")
        )
        self._rotate(self._heads(x, f"{stem}.k_proj", kv_heads), index, keys)
        self._heads(x, f"{stem}.v_proj", kv_heads, values)
        queries = self._rotate(self._heads(x, f"{stem}.q_proj", config.heads), index)
        queries = self._reshape(self.scaled(queries, config.attention_scale), 1, kv_heads, -1, size)

        # The cache and the pass's own cells are multiplied apart, since joining them would copy the cache.
        scores = [node("MatMul", queries, node("Transpose", part, perm=[0, 1, 3, 2])) for part in (past_keys, keys)]
        weights = node("Softmax", node("Add", node("Concat", *scores, axis=3), self._mask), axis=-1)
        of_past, of_own = writer.nodes("Split", [weights, self._past_and_own], [None, None], axis=3)
        attended = node("Add", node("MatMul", of_past, past_values), node("MatMul", of_own, values))
        by_token = node("Transpose", self._reshape(attended, 1, config.heads, -1, size), perm=_SWAP_HEADS_AND_TOKENS)
        return self.linear(self._reshape(by_token, 1, -1, config.heads * size), f"{stem}.o_proj")

    def rounded_embedding(self, ids: str) -> str:
        """Signed, and apart from a tied head: QNN misreads unsigned rows, and leaves shared weights to the CPU."""
        writer, node = self.writer, self.writer.node
        numbers, scales = zip(*(round_blocks(slab, self.table_bits) for slab in self.slabs([EMBEDDING])), strict=True)
        shape = (self.config.vocabulary_size, *numbers[0].shape[1:])
        rows = node("Gather", writer.weights("embedding", TensorProto.INT8, shape, numbers), ids)
        factors = node("Gather", writer.floats("embedding.scales", np.concatenate(scales)[..., None]), ids)
        return self._reshape(node("Mul", node("Cast", rows, to=TensorProto.FLOAT), factors), 1, -1, self.config.width)
