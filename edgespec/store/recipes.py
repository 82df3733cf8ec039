"""The names of quantizations, and which ggml type each matrix gets under one.

The mixes are llama.cpp's, so that a name means here what it means elsewhere.
"""

DEFAULT_QUANT = "q4_0"
ONNX_QUANT, FIXED_QUANT = "int4", "int4_fixed"
# The bits of a layer's weights in each kind of ONNX folder that the converter can make.
ONNX_BITS = {ONNX_QUANT: 4, "int8": 8, "fp32": 32, FIXED_QUANT: 4, "fp32_fixed": 32}
COPIED_ONNX = "onnx"  # what stands for the quantization of someone else's export
ONNX_QUANTS = (*ONNX_BITS, COPIED_ONNX)

# GGUF's general.file_type for each quantization that the converter can make.
FILE_TYPES = {
    "q4_0": 2,
    "q4_1": 3,
    "q5_0": 8,
    "q5_1": 9,
    "q8_0": 7,
    "q3_k_m": 12,
    "q4_k_s": 14,
    "q4_k_m": 15,
    "q5_k_s": 16,
    "q5_k_m": 17,
    "q6_k": 18,
    "f16": 1,
    "bf16": 32,
    "f32": 0,
}
_READ_ONLY_FILE_TYPES = {
    "q2_k": 10,
    "q3_k_s": 11,
    "q3_k_l": 13,
    "iq2_xxs": 19,
    "iq2_xs": 20,
    "q2_k_s": 21,
    "iq3_xs": 22,
    "iq3_xxs": 23,
    "iq1_s": 24,
    "iq4_nl": 25,
    "iq3_s": 26,
    "iq3_m": 27,
    "iq2_s": 28,
    "iq2_m": 29,
    "iq4_xs": 30,
    "iq1_m": 31,
    "tq1_0": 36,
    "tq2_0": 37,
    "mxfp4_moe": 38,
}
# In order of preference, for a model that is named without a quantization.
QUANTS = tuple(dict.fromkeys([DEFAULT_QUANT, "q4_k_m", "q8_0", *FILE_TYPES, *_READ_ONLY_FILE_TYPES]))

_FLOATS = ("F32", "F16", "BF16")
# K-quants need rows that are multiples of 256; these need only 32, and are at least as fine.
_NARROW_ROW_TYPES = {"Q3_K": "Q4_0", "Q4_K": "Q5_0", "Q5_K": "Q5_1", "Q6_K": "Q8_0"}


def quant_of_file_type(file_type: int | None) -> str:
    names = {number: quant for quant, number in (FILE_TYPES | _READ_ONLY_FILE_TYPES).items()}
    return "unknown" if file_type is None else names.get(file_type, "unknown")


def tensor_type(quant: str, name: str, shape: tuple[int, ...], layers: int) -> str:
    """`name` is the tensor's in a GGUF file, such as blk.3.attn_v.weight or output.weight."""
    *block, role, _ = name.split(".")
    if len(shape) == 1 or role == "ffn_gate_inp":  # A router is small, and rounding it would pick other experts.
        return "F32"
    wanted, row_length = (
        _wanted_type(quant, role.removesuffix("_exps"), int(block[1]) if block else 0, layers),
        shape[-1],
    )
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
