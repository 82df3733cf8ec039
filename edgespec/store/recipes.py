"""The names of quantizations, and which ggml type each matrix gets under one.

The mixes are llama.cpp's, so that a name means here what it means elsewhere.
"""

from pathlib import Path

from edgespec.formats.gguf import summarize_gguf
from edgespec.system.packages import needing_packages

DEFAULT_QUANT = "q4_0"
ONNX_QUANT, FIXED_QUANT = "int4", "int4_fixed"
# The bits of a layer's weights in each kind of ONNX folder that the converter can make.
ONNX_BITS = {ONNX_QUANT: 4, "int8": 8, "fp32": 32, FIXED_QUANT: 4, "fp32_fixed": 32}
COPIED_ONNX = "onnx"  # what stands for the quantization of someone else's export
ONNX_QUANTS = (*ONNX_BITS, COPIED_ONNX)

# The GGUF quantizations that the converter can make.
_PLAIN_QUANTS = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0")
GGUF_QUANTS = (*_PLAIN_QUANTS, "q3_k_m", "q4_k_s", "q4_k_m", "q5_k_s", "q5_k_m", "q6_k", "f16", "bf16", "f32")
# Files of these can be pulled and run, but not made.
_FINER_QUANTS = ("iq4_nl", "iq4_xs", "mxfp4_moe", "q5_k_xl", "q6_k_xl", "q8_k_xl")
_3_BIT_QUANTS = ("q3_k_xl", "q3_k_l", "q3_k_s", "iq3_m", "iq3_s", "iq3_xs", "iq3_xxs")
_2_BIT_QUANTS = ("q2_k_xl", "q2_k", "q2_k_s", "iq2_m", "iq2_s", "iq2_xs", "iq2_xxs", "tq2_0")
_1_BIT_QUANTS = ("iq1_m", "iq1_s", "tq1_0")
_UNQUANTIZED = ("f16", "bf16", "f32")
# In order of preference, for a model that is named without a quantization.
QUANTS = (
    *dict.fromkeys(
        [DEFAULT_QUANT, "q4_k_m", "q4_k_xl", "q8_0", *(one for one in GGUF_QUANTS if one not in _UNQUANTIZED)]
    ),
    *(*_FINER_QUANTS, *_3_BIT_QUANTS, *_UNQUANTIZED, *_2_BIT_QUANTS, *_1_BIT_QUANTS),
)

_FLOATS = ("F32", "F16", "BF16")
# K-quants need rows that are multiples of 256; these need only 32, and are at least as fine.
_NARROW_ROW_TYPES = {"Q3_K": "Q4_0", "Q4_K": "Q5_0", "Q5_K": "Q5_1", "Q6_K": "Q8_0"}


def file_types() -> dict[str, int]:
    """GGUF's general.file_type for each quantization."""
    from gguf import LlamaFileType

    return {kind.name.lower().partition("_")[2]: kind for kind in LlamaFileType}


def stated_quant(path: Path) -> str:
    """The quantization that a GGUF file says it has."""
    with needing_packages(f"importing {path}"):
        numbers, stated = file_types(), summarize_gguf(path).file_type
    return next((name for name in QUANTS if name in numbers and numbers[name] == stated), "unknown")


def tensor_type(quant: str, name: str, shape: tuple[int, ...], layers: int) -> str:
    """`name` is the tensor's in a GGUF file, such as blk.3.attn_v.weight or output.weight."""
    *block, role, _ = name.split(".")
    if len(shape) == 1 or role == "ffn_gate_inp":  # A router is small, and rounding it would pick other experts.
        return "F32"
    layer, row_length = int(block[1]) if block else 0, shape[-1]
    wanted = _wanted_type(quant, role.removesuffix("_exps"), layer, layers)
    if wanted in _FLOATS:
        return wanted
    if row_length % 32:
        return "F16"
    return _NARROW_ROW_TYPES.get(wanted, wanted) if row_length % 256 else wanted


def _wanted_type(quant: str, role: str, layer: int, layers: int) -> str:
    base = quant.removesuffix("_s").removesuffix("_m").upper()
    if role in ("output", "token_embd"):
        # A 4-bit head costs far more quality than the bytes that it saves.
        return base if base in (*_FLOATS, "Q8_0") else "Q6_K"
    match quant, role:
        case ("q4_k_m" | "q5_k_m", "attn_v" | "ffn_down"):
            in_the_middle = layers // 8 <= layer < 7 * layers // 8
            return base if in_the_middle and (layer - layers // 8) % 3 != 2 else "Q6_K"
        case ("q4_k_s", "attn_v"):
            return "Q5_K" if layer < 4 else base
        case ("q4_k_s", "ffn_down"):
            return "Q5_K" if layer < layers // 8 else base
        case ("q3_k_m", "attn_v"):
            return "Q5_K" if layer < 2 else "Q4_K"
        case ("q3_k_m", "ffn_down"):
            return "Q5_K" if layer < layers // 16 else "Q4_K"
        case ("q3_k_m", "attn_output"):
            return "Q4_K"
    return base
