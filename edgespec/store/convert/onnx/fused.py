"""A Llama model in ONNX Runtime's fused operators, with the inputs that onnxruntime-genai expects."""

from onnx import TensorProto

from edgespec.store.convert.onnx.layers import BLOCK, LlamaGraph
from edgespec.store.convert.onnx.writer import CONTRIB
from edgespec.store.convert.weights import EMBEDDING

_TOKENS = ["batch_size", "sequence_length"]


class FusedGraph(LlamaGraph):
    def build(self) -> None:
        writer, config, node = self.writer, self.config, self.writer.node
        ids = writer.input("input_ids", TensorProto.INT64, _TOKENS)
        mask = writer.input("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"])
        last_cells = node("Sub", node("ReduceSum", mask, writer.constant([1]), keepdims=0), writer.constant([1]))
        total = node("Gather", node("Shape", mask), writer.constant(1))
        shared = [*(node("Cast", one, to=TensorProto.INT32) for one in (last_cells, total)), *self.rotary_tables()]

        state = self.embedding(ids)
        first_norm = self.vector("model.layers.0.input_layernorm.weight")
        x = node("SimplifiedLayerNormalization", state, first_norm, epsilon=config.norm_epsilon, axis=-1, stash_type=1)
        for index in range(config.layers):
            layer = f"model.layers.{index}"
            x, state = self._add_and_norm(state, self._attention(x, index, shared), f"{layer}.post_attention_layernorm")
            norm = f"model.layers.{index + 1}.input_layernorm" if index + 1 < config.layers else "model.norm"
            x, state = self._add_and_norm(state, self.feed_forward(x, layer), norm)
        self.head(x, _TOKENS)

    def _add_and_norm(self, state: str, change: str, norm: str) -> tuple[str, str]:
        normed, _, _, total = self.writer.nodes(
            "SkipSimplifiedLayerNormalization",
            [state, self.scaled(change, self.config.residual_scale), self.vector(f"{norm}.weight")],
            [None, "", "", None],
            domain=CONTRIB,
            epsilon=self.config.norm_epsilon,
        )
        return normed, total

    def _attention(self, x: str, index: int, shared: list[str]) -> str:
        writer, config, stem = self.writer, self.config, f"model.layers.{index}.self_attn"
        kinds, heads, size = ("key", "value"), config.kv_heads, config.head_size
        before: list[int | str] = ["batch_size", heads, "past_sequence_length", size]
        after: list[int | str] = ["batch_size", heads, "total_sequence_length", size]
        past = [writer.input(f"past_key_values.{index}.{kind}", TensorProto.FLOAT, before) for kind in kinds]
        present = [writer.output(f"present.{index}.{kind}", after) for kind in kinds]
        attended = writer.nodes(
            "GroupQueryAttention",
            [self.linear(x, *(f"{stem}.{role}_proj" for role in "qkv")), "", "", *past, *shared],
            [None, *present],
            domain=CONTRIB,
            num_heads=config.heads,
            kv_num_heads=config.kv_heads,
            scale=config.attention_scale,
            do_rotary=int(config.has_rope(index)),
        )[0]
        return self.linear(attended, f"{stem}.o_proj")

    def rounded_embedding(self, ids: str) -> str:
        table, scales = self.write_rounded([EMBEDDING], self.table_bits)
        rows = self.writer.alias("embedding", table, TensorProto.UINT8, self.shape([EMBEDDING]))
        return self.writer.node(
            "GatherBlockQuantized", rows, ids, scales, domain=CONTRIB, bits=8, block_size=BLOCK, quantize_axis=1
        )
