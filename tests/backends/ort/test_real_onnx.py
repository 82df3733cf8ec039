"""SmolLM2 on ONNX Runtime: in every mix with llama.cpp, and as other people's tools export it.

The exporters need PyTorch, so their tests run only if EDGESPEC_TEST_GENAI and EDGESPEC_TEST_OPTIMUM each name a
Python that has one. docs/onnx.md says how to make them.
"""

import contextlib
import inspect
import json
import os
import subprocess
import textwrap
from pathlib import Path

import huggingface_hub
import pytest
from genai_peer import genai_runner
from peers import Setup
from perplexity import perplexity

from edgespec.bench.suites import Case
from edgespec.store.catalogue import catalogue

from support.backends import backend_at

pytestmark = pytest.mark.real_models

NOTE = "Block 3 today: aphids on 14 of 40 plants, some ladybirds, leaves curling. Write a report with advice."
QUANTS = {"llama": "q4_0", "onnx": "int4"}


def assert_drafts_exactly(load, verifier, drafters, words=("aphid", "report")):
    plain = load(verifier, draft="none").generate(NOTE, max_tokens=24)
    assert any(word in plain.text.lower() for word in words)
    for drafter in drafters:
        reply = load(verifier, draft=drafter, k=3).generate(NOTE, max_tokens=24)
        assert (reply.tokens, reply.stats.exact) == (plain.tokens, True)
        assert reply.stats.accepted >= 5


@pytest.mark.parametrize("backend", QUANTS)
def test_every_mix_gives_the_verifiers_own_tokens(load, real_model, backend):
    drafters = [real_model(f"smollm2-135m:{quant}") for quant in QUANTS.values()]
    assert_drafts_exactly(load, real_model(f"smollm2-360m:{QUANTS[backend]}"), drafters)


def python_with(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    def exported(variable, *arguments):
        python, folder = python_with(variable), tmp_path_factory.mktemp("export")
        wanted = ["*.json", "*.txt", "model.safetensors"]
        source = huggingface_hub.snapshot_download(catalogue()["smollm2-135m"].repository, allow_patterns=wanted)
        command = [python, "-m", *(one.format(source=source, out=folder / "out") for one in arguments)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return folder / "out"

    return exported


BUILDER = ("EDGESPEC_TEST_GENAI", "onnxruntime_genai.models.builder", "-i={source}", "-o={out}", "-p=int4", "-e=cpu")


@pytest.mark.parametrize("head", ["int4", "int8"])
def test_the_genai_builders_export_drafts_and_ours_is_as_good(export, load, real_model, home, head):
    """Its default head has 4 bits, and ours has 8. With that head shared, the builder writes an invalid graph."""
    finer_head = ["--extra_options", "matmul_mixed_precision=last_matmul:int8", "shared_embeddings=false"]
    theirs = export(*BUILDER, *(finer_head if head == "int8" else []))
    assert_drafts_exactly(load, theirs, [real_model("smollm2-135m:int4")])
    found = []
    for path in (real_model("smollm2-135m:int4"), theirs):
        with contextlib.closing(backend_at(home, path, stock=True)) as backend:
            found.append(perplexity(backend, backend.tokenizer.encode(inspect.getsource(textwrap))[:1024]))
    print(f"perplexity: ours {found[0]:.3f}, the builder's with an {head} head {found[1]:.3f}")
    assert found[0] < 1.02 * found[1]
    assert found[0] > 0.98 * found[1] or head == "int4"


def test_optimums_export_drafts(export, load, real_model):
    arguments = ("export", "onnx", "-m={source}", "--task=text-generation-with-past", "{out}")
    theirs = export("EDGESPEC_TEST_OPTIMUM", "optimum.commands.optimum_cli", *arguments)
    # Unquantized, the 135M opens with a letter's greeting.
    assert_drafts_exactly(load, theirs, [real_model("smollm2-135m:int4")], words=["writing to inform you"])
    stock = load(theirs, draft=real_model("smollm2-135m:int4"), k=3, kernels="stock").generate(NOTE, max_tokens=24)
    assert stock.tokens == load(theirs, draft="none").generate(NOTE, max_tokens=24).tokens


@pytest.mark.parametrize("flags", [[], ["max_draft_tokens=3"], ["ngram_size=2", "max_draft_tokens=3"]])
def test_onnxruntime_genai_opens_our_export(load, real_model, flags):
    python, path = Path(python_with("EDGESPEC_TEST_GENAI")), real_model("smollm2-135m:int4")
    engine = load(path, draft="none")
    prompt = engine.core.verifier.tokenizer.encode("one, two, three, four,")
    with genai_runner(Setup(python, path, path, 1, 64, lambda case: prompt), flags) as run:
        theirs = run(Case("count", "all", [], 8)).output
    assert theirs == engine.generate("one, two, three, four,", raw=True, max_tokens=8).tokens
    assert json.loads((path / "genai_config.json").read_text())["model"]["eos_token_id"] == [0, 2]
