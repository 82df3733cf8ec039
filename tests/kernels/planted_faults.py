"""Faults for a copy of the kernels' source, each switched on by its number in the variable `planted`.

As a program, this loads a model under each in turn, and prints what the load check made of it.
"""

import ctypes
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from edgespec.backends.config import BackendConfig
from edgespec.backends.loader import load_backend
from edgespec.kernels.library import library
from edgespec.system.native import use_library_folder

from support.tiny_families import FAMILIES, write_gemma4
from support.tiny_models import EXACT_TYPES, write_tiny_gguf
from support.tiny_onnx import SPELLED_OUT, write_tiny_onnx

NO_TREES = "no trees"


class Fault(NamedTuple):
    file: str
    sound: str
    faulty: str  # in which ON is true while the fault is switched on
    verdicts: dict[str, str]  # what each model's notice has to say


def after(file, line, statement, verdicts):
    return Fault(file, line, f"{line} if (ON) {statement};", verdicts)


def instead(file, sound, faulty, verdicts):
    return Fault(file, sound, f"(ON ? {faulty} : {sound})", verdicts)


ATTENTION = {"llama": "attention", "int4": "GroupQueryAttention", SPELLED_OUT: "MatMul"}
# None of these shows when a set is compared with reference.c: each is in code that the two share, or that calls them.
FAULTS = {
    **{
        f"one bit in each panel of {name}": Fault(
            "ops/matmul.c",
            "  for (int tile = 0; tile < p->tokens; tile += TOKEN_TILE)",
            f"  if (ON && !m->packed && m->type == TYPE_{name})\n"
            "    m->panels[offset + row_bytes(format_of(m->type), m->columns) * kernels->panel_rows - 2] ^= 16;\n"
            "  for (int tile = 0; tile < p->tokens; tile += TOKEN_TILE)",
            {name: f" {name} product"},
        )
        for name in EXACT_TYPES
    },
    "small inputs count as zeros": instead(
        "simd/formats.h", "1e-30f", "2.0f", {"llama": "Q4_0 product", "int4": "MatMulNBits"}
    ),
    "a group's total is a little short": after(
        "simd/formats.h",
        "group->total = group->scale * (float)(low + high);",
        "group->total *= 0.999f",
        {"Q4_1": "Q4_1 product", "Q4_K": "Q4_K product"},
    ),
    "one of the IQ4 values is off by one": Fault(
        "simd/formats.h",
        "89, 113};",
        "89, 113};\n#define IQ4_VALUES (ON ? (const int8_t[16]){-127, -104, -83, -65, -49, -35, -22, -10, 2, 13, 25, "
        "38, 53, 69, 89, 113} : IQ4_VALUES)",
        {"IQ4_NL": "IQ4_NL", "IQ4_XS": "IQ4_XS"},
    ),
    "Q3_K is centred on 3": Fault(
        "simd/formats.h", "Q3_K, DECODE_HALVED, 3, 4,", "Q3_K, DECODE_HALVED, 3, ON ? 3 : 4,", {"Q3_K": "Q3_K"}
    ),
    "one bit in each expert's panel": Fault(
        "ggml/mul_mat_id.c",
        "m->packed = true;",
        "m->packed = true; for (size_t row = step; ON && row <= (size_t)m->rows; row += step)"
        " m->panels[row * stride - 1] ^= 1;",
        {"qwen3moe": "Q4_0 experts"},
    ),
    "experts read the first slot's input": instead(
        "ggml/mul_mat_id.c", "pick % slots % input->shape[1]", "0", {"qwen3moe": "Q4_0 experts"}
    ),
    "a looked-up weight is lost": after(
        "ggml/get_rows.c", "(const uint8_t *)source, out);", "out[7] = 0", {"llama": "Q8_0 look-up"}
    ),
    "a tied table is gathered from the wrong row": instead(
        "ggml/get_rows.c", "row % panel_rows", "(row ^ 1) % panel_rows", {"tied": "Q8_0 look-up"}
    ),
    "a constant of the softmax is 1% off": instead("simd/kernels.h", "0.693147181f", "0.7f", {"llama": "attention"}),
    "the scale of the scores is 1% off": after(
        "ggml/flash_attn.c", "j->softcap = params[2];", "j->scale *= 1.01f", {"llama": "attention"}
    ),
    "the last token does not see the first": after(
        "ort/attention.c",
        "write_mask(p, s->window, (int)columns);",
        "((uint16_t *)p->mask.data)[(tokens - 1) * columns] = MASK_HIDDEN",
        {"int4": "GroupQueryAttention", SPELLED_OUT: "MatMul"},
    ),
    "a key's dimension is lost past the first chunk of cells": after(
        "ops/kv_cache.c", "kernels->narrow(from, CHUNK, halves);", "halves[3] *= start + token < CHUNK", ATTENTION
    ),
    "values are written to the first chunk of cells": Fault(
        "ops/kv_cache.c", "start + token, d));", "(start + token) % (ON ? CHUNK : SIZE_MAX), d));", ATTENTION
    ),
    "a later pass is written one cell too far": instead(
        "ggml/set_rows.c", "(size_t)j->hook->start", "(size_t)j->hook->start + !!j->hook->start", {"llama": "width"}
    ),
    "one sign in each panel of an ONNX model": Fault(
        "ops/panels.c",
        "panels + (size_t)row * stride);",
        "panels + (size_t)row * stride), panels[(size_t)row * stride + (type ? 1 : 3)] ^= (char)(ON ? 0x80 : 0);",
        {"int4": "MatMulNBits", "int8": "MatMulNBits", "fp32": "MatMul"},
    ),
    "a tree's positions are a plain run's": instead("ggml/tree.c", "h->tree.depths[i]", "i", {"llama": NO_TREES}),
    "a tree's tokens see their cousins": instead("ggml/tree.c", "row == plain", "true", {"llama": NO_TREES}),
    "an ONNX tree's tokens see their cousins": instead(
        "ort/attention.c", "p->parents[token]", "token - 1", {"int4": NO_TREES}
    ),
    "a kept path isn't moved": instead(
        "ops/kv_cache.c", "path[depth] != depth", "false", {"llama": NO_TREES, "int4": NO_TREES}
    ),
}


def plant(source):
    for number, (file, sound, faulty, _) in enumerate(FAULTS.values(), 1):
        text = (source / file).read_text()
        assert text.count(sound) == 1, f"{file} no longer has {sound} once"
        (source / file).write_text(text.replace(sound, faulty.replace("ON", f"planted == {number}")))
    header, once = source / "simd/formats.h", '__attribute__((weak, visibility("default"))) int planted;'
    header.write_text(header.read_text().replace("#pragma once", f"#pragma once\n{once}"))


def write_model(path, name):
    if name in EXACT_TYPES:
        return write_tiny_gguf(path, layers=1, weights=name, head=name, width=256, feed_forward=256)
    if name == "tied":
        return write_gemma4(path, tied=True)
    return FAMILIES[name](path, "Q4_0") if name in FAMILIES else write_tiny_onnx(path, name)


def verdict(model, number, folder):
    ctypes.c_int.in_dll(library(), "planted").value = number
    notices, home = [], Path(tempfile.mkdtemp(dir=folder))
    backend = load_backend(model, BackendConfig(home, stock=False, threads=1, context=64), notices.append)
    backend.close()
    return notices[0] if backend.kernels == "stock" else "" if backend.can_branch else NO_TREES


def main(build, folder):
    use_library_folder(build)
    names = {name for fault in FAULTS.values() for name in fault.verdicts}
    models = {name: write_model(folder / f"model{index}", name) for index, name in enumerate(sorted(names))}
    found = {"none": {name: verdict(model, 0, folder) for name, model in models.items()}}
    for number, (title, fault) in enumerate(FAULTS.items(), 1):
        found[title] = {name: verdict(models[name], number, folder) for name in fault.verdicts}
    print(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
