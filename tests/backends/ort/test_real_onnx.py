"""SmolLM2 on ONNX Runtime: in every mix with llama.cpp, and as onnxruntime-genai runs our export."""

import json
import sys

import pytest

from support.commands import finish, start

pytestmark = pytest.mark.real_models

NOTE = "Block 3 today: aphids on 14 of 40 plants, some ladybirds, leaves curling. Write a report with advice."
QUANTS = {"llama": "q4_0", "onnx": "int4"}


@pytest.mark.parametrize("backend", QUANTS)
def test_every_mix_gives_the_verifiers_own_tokens(load, real_model, backend):
    verifier = real_model(f"smollm2-360m:{QUANTS[backend]}")
    plain = load(verifier, draft="none").generate(NOTE, max_tokens=24)
    assert any(word in plain.text.lower() for word in ("aphid", "report"))
    for quant in QUANTS.values():
        reply = load(verifier, draft=real_model(f"smollm2-135m:{quant}"), k=3).generate(NOTE, max_tokens=24)
        assert (reply.tokens, reply.stats.exact) == (plain.tokens, True)
        assert reply.stats.accepted >= 5


GENAI_PROGRAM = """
import sys, onnxruntime_genai as genai
model = genai.Model(sys.argv[1])
prompt = genai.Tokenizer(model).encode(sys.argv[2])
params = genai.GeneratorParams(model)
params.set_search_options(do_sample=False, max_length=len(prompt) + 8)
generator = genai.Generator(model, params)
generator.append_tokens(prompt)
while not generator.is_done():
    generator.generate_next_token()
print(generator.get_sequence(0)[len(prompt):].tolist())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="onnxruntime-genai is a development dependency only on Linux")
def test_onnxruntime_genai_opens_our_export(load, real_model):
    path, prompt = real_model("smollm2-135m:int4"), "one, two, three, four,"
    theirs = finish(start(path, prompt, entry=("-c", GENAI_PROGRAM)))
    assert theirs.status == 0, theirs.err
    assert json.loads(theirs.out) == load(path, draft="none").generate(prompt, raw=True, max_tokens=8).tokens
    assert json.loads((path / "genai_config.json").read_text())["model"]["eos_token_id"] == [0, 2]
