"""A head as a GGUF file of llama.cpp's `eagle3` architecture, in Q4_0."""

import dataclasses
from pathlib import Path

import gguf
import torch
from torch import Tensor

from edgespec.store.convert.quantize import quantize
from edgespec.system.home import blaming, replacing
from edgespec.training.head import DIM, EPSILON, ROPE_BASE, Head
from edgespec.training.model_file import ModelFile

_Q4_0 = gguf.GGMLQuantizationType.Q4_0
_CONTEXT = 8192


def rounded(head: Head) -> Head:
    """The head as its file holds it."""

    def stored(matrix: Tensor) -> Tensor:
        return torch.from_numpy(gguf.dequantize(quantize(matrix.detach().cpu().numpy(), _Q4_0), _Q4_0)).to(matrix)

    weights = {name: stored(weight) if weight.ndim == 2 else weight for name, weight in head.weights.items()}
    return dataclasses.replace(head, weights=weights)


def write_head(path: Path, head: Head, verifier: ModelFile, *, slim: bool) -> None:
    """A slim file leaves out the tokenizer and the output rows, which are the verifier's own."""
    with blaming(path), replacing(path, mode=0o600 if slim else 0o666) as scratch:
        writer = gguf.GGUFWriter(scratch, "eagle3")
        _add_settings(writer, head, verifier)
        for name, weight in head.weights.items():
            values = weight.detach().cpu().numpy()
            if values.ndim == 2:
                writer.add_tensor(f"{name}.weight", quantize(values, _Q4_0), raw_dtype=_Q4_0)
            else:
                writer.add_tensor(f"{name}.weight", values)
        writer.add_tensor("d2t", vocabulary := head.vocabulary.cpu().numpy())
        if not slim:
            writer.add_tensor("output.weight", verifier.output.data[vocabulary], raw_dtype=verifier.output.tensor_type)
            for key, field in verifier.fields.items():
                if key.startswith("tokenizer."):
                    writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()


def _add_settings(writer: gguf.GGUFWriter, head: Head, verifier: ModelFile) -> None:
    name = verifier.fields.get("general.name")
    writer.add_name(f"{name.contents() if name else verifier.architecture} head")
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(1)
    writer.add_context_length(_CONTEXT)
    writer.add_vocab_size(len(verifier.output.data))
    writer.add_embedding_length(verifier.width)
    writer.add_feed_forward_length(len(head.weights["blk.0.ffn_up"]))
    writer.add_head_count(len(head.weights["blk.0.attn_q"]) // DIM)
    writer.add_head_count_kv(len(head.weights["blk.0.attn_k"]) // DIM)
    writer.add_key_length(DIM)
    writer.add_value_length(DIM)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_dimension_count(DIM)
    writer.add_rope_freq_base(ROPE_BASE)
    writer.add_array("eagle3.target_layers", head.taps)
    writer.add_uint32("eagle3.target_hidden_size", verifier.width)
    writer.add_bool("eagle3.norm_before_fc", True)
    writer.add_bool("eagle3.norm_before_residual", True)
