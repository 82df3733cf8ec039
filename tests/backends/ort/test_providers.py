"""Fixed shapes, and providers other than the CPU. No NPU is needed: OpenVINO has a CPU device, and QNN a simulator."""

import ctypes
import json
import os
import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from edgespec import EdgespecError, InputError
from edgespec.backends.base import Placement
from edgespec.backends.config import Provider
from edgespec.backends.llama import devices
from edgespec.backends.llama.library import ggml_registry
from edgespec.backends.ort import providers
from edgespec.decoding.costs import cost_curve
from edgespec.decoding.scheduler import Scheduler

from support.commands import call, finish, start

NOTE = "Mites on the third row, mites on the fourth row."
SEEDED = {"max_tokens": 40, "temperature": 0.7, "seed": 4}


def test_fixed_shapes_give_the_same_tokens_and_run_only_their_widths(load, tiny_onnx, monkeypatch):
    engine = load(tiny_onnx("fp32_fixed"), draft=tiny_onnx("fp32"), k=2, widths=[1, 4, 16], context=128)
    backend, shapes = engine.core.verifier, set()
    for session in backend._runner._session.values():
        shapes |= {tuple(value.shape) for value in session.get_inputs() if value.name in ("input_ids", "past_bias")}
    assert shapes == {shape for width in (1, 4, 16) for shape in ((1, width), (1, 1, width, 128))}
    reply = engine.generate(NOTE, **SEEDED)
    assert reply.tokens == load(tiny_onnx("fp32"), draft="none").generate(NOTE, **SEEDED).tokens
    assert (reply.stats.accepted > 10, reply.stats.exact) == (True, False)
    seconds = engine.core.scheduler.verifier_cost.seconds()
    assert [len(set(part)) for part in (seconds[1:4], seconds[4:], seconds)] == [1, 1, 3]
    with pytest.raises(InputError, match="context holds 128"):
        engine.generate("mites " * 128)


def test_a_padded_pass_verifies_a_tree(load, tiny_onnx):
    fixed, plain = (load(tiny_onnx(quant), kernels="stock").core.verifier for quant in ("fp32_fixed", "fp32"))
    fixed.feed([3, 4, 5])
    rows = fixed.verify([6, 99, 7, 98, 8], [-1, 0, 0, 1, 2])[[0, 2, 4]]
    fixed.keep([0, 2, 4])
    wanted = plain.verify([3, 4, 5, 6, 7, 8, 9], range(-1, 6))
    assert np.allclose([*rows, fixed.feed([9])], wanted[3:], atol=1e-3)


def test_the_scheduler_learns_a_step_and_fills_it():
    costs = cost_curve(np.linspace(1, 2, 32), [1, 8, 32])
    scheduler, noise = Scheduler(costs, None), random.Random(0)
    for _ in range(600):
        width = noise.choice([1, 1, 3, 5, 20])
        costs.observe(width, (1.0 if width == 1 else 1.5 if width <= 8 else 6.0) * noise.uniform(0.9, 1.1))
    assert [costs(width) for width in (1, 2, 8, 9, 32)] == pytest.approx([1, 1.5, 1.5, 6, 6], rel=0.1)
    assert scheduler.best_length([0.9, 0.8, 0.1, 0.1, 0.1, *[0.05] * 20]) == 7
    assert scheduler.best_length([0.1, 0.05]) == 0


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--provider", "abacus"], "those present are cpu"),
        (["--provider", "vitisai", "--provider-option", "library=/no/such.so"], "is not a file"),
        (["--provider", "vitisai", "--provider-option", f"library={__file__}"], "is not a provider"),
        (["--provider-option", "a=b"], "the CPU takes no options"),
        (["--provider-option", "nonsense"], "KEY=VALUE"),
        (["--draft-provider", "qnn"], "no drafter"),
        (["--widths", "1,8"], "fixed-shape"),
        (["--widths", "1,x"], "each width"),
        (["--widths", "0"], "each width"),
    ],
)
def test_bad_provider_options_get_one_line(tiny_onnx, arguments, reason):
    result = call("run", "-m", tiny_onnx(), "--threads=1", *arguments, "hi")
    assert result.is_refusal()
    assert reason in result.err


@pytest.mark.parametrize("option", ["--provider=abacus", "--draft-provider=abacus"])
def test_a_missing_provider_is_found_before_its_model_is_fetched(tiny_onnx, option):
    models = ["-m", tiny_onnx(), "--draft=smollm2-135m"] if "draft" in option else []
    assert "no provider 'abacus'" in call("run", *models, option, "--offline", "hi").err


def test_a_provider_that_takes_nothing_is_a_fault(load, tiny_onnx, monkeypatch):
    """Azure's provider is in every official build, starts, and takes no node."""
    monkeypatch.setattr(providers, "present_providers", lambda: {"azure": "AzureExecutionProvider"})
    with pytest.raises(EdgespecError, match=r"azure took 0 of \d+ nodes"):
        load(tiny_onnx("int4_fixed"), provider="azure")


def test_a_provider_that_leaves_the_quantized_products_to_the_cpu_is_a_fault(home, monkeypatch):
    """By its list of operators, CoreML takes attention's MatMul and no MatMulNBits."""
    parts = [
        SimpleNamespace(ep_name=name, get_nodes=lambda kind=kind: [SimpleNamespace(op_type=kind)])
        for name, kind in (("CoreMLExecutionProvider", "MatMul"), ("CPUExecutionProvider", "MatMulNBits"))
    ]
    session = SimpleNamespace(
        get_providers=lambda: [parts[0].ep_name], get_provider_graph_assignment_info=lambda: parts
    )
    monkeypatch.setattr(providers, "present_providers", lambda: {"coreml": parts[0].ep_name})
    monkeypatch.setattr(providers, "new_session", lambda *_: session)
    with pytest.raises(EdgespecError, match="fp32_fixed"):
        providers.ProviderSessions(Provider("coreml"), 1, home).open(home / "model.onnx", "", {})
    assert "smollm2-135m:fp32_fixed" in call("run", "hi", "-m", "smollm2-135m", "--provider=coreml", "--offline").err


@pytest.mark.parametrize("wrong_width", [1, 8, 32])
def test_a_provider_whose_logits_are_wrong_at_one_width_is_a_fault(load, tiny_onnx, monkeypatch, wrong_width):
    """The CPU stands in for it, with another model's weights at that width."""
    other = tiny_onnx("int4_fixed", tie_word_embeddings=False) / "model.onnx"

    def opened(_, file, stamp, sizes):
        graph = other if wrong_width in sizes.values() else file
        return providers.new_session(graph, providers.session_options(1), [providers.CPU]), Placement(
            "abacus", 9, 9, ""
        )

    monkeypatch.setattr(providers, "present_providers", lambda: {"abacus": "AbacusExecutionProvider"})
    monkeypatch.setattr(providers.ProviderSessions, "open", opened)
    with pytest.raises(EdgespecError, match=rf"abacus computes .* wrongly: at width {wrong_width},"):
        load(tiny_onnx("int4_fixed"), provider="abacus")


def test_a_device_that_llama_cpp_lacks_is_an_error_that_lists_its_own(tiny):
    result = call("run", "-m", tiny(), "--provider", "htp", "hi")
    assert result.is_refusal()
    assert "no device 'htp'; it has cpu" in result.err


def stand_in_for_an_npu(monkeypatch, name):
    """ggml's CPU device. It keeps its weights in buffers whose names start with CPU."""
    find = ggml_registry().ggml_backend_dev_by_type
    find.restype, find.argtypes = ctypes.c_void_p, [ctypes.c_int]
    monkeypatch.setattr(devices, "offload_devices", lambda: [devices.Device(name, "HTP", find(0))])


@pytest.mark.parametrize("options", [{}, {"layers": "1"}])
def test_llama_cpp_is_handed_the_named_device(load, tiny, monkeypatch, caplog, options):
    stand_in_for_an_npu(monkeypatch, "CPU")
    path = tiny(weights="F32", head="F32")
    reply = load(path, provider="htp", provider_options=options).generate(NOTE, max_tokens=8)
    assert reply.tokens == load(path).generate(NOTE, max_tokens=8).tokens
    assert (reply.stats.exact, reply.stats.kernels) == (False, "stock")
    assert re.search(r"htp took (\d+) of \1 MiB of weights", caplog.text)


def test_a_device_that_llama_cpp_gives_no_weights_is_a_fault(load, monkeypatch):
    stand_in_for_an_npu(monkeypatch, "HTP0")
    with pytest.raises(EdgespecError, match="htp0 took none of the weights"):
        load(provider="HTP0")
    for options in ({"layers": "many"}, {"speed": "9"}):
        with pytest.raises(InputError, match="layers"):
            load(provider="htp", provider_options=options)


@pytest.fixture
def run_with(monkeypatch):
    """`edgespec run` with a provider's package ahead of the others. OpenVINO's replaces onnxruntime itself."""

    def run(package, *arguments):
        folder = Path(os.environ.get("EDGESPEC_TEST_PROVIDERS", "/nowhere"), package)
        if not folder.is_dir():
            (pytest.fail if "EDGESPEC_TEST_PROVIDERS" in os.environ else pytest.skip)(f"{package} is not set up")
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
            process = start("run", "--threads=1", "--json", *arguments)
        process.wait(600)
        result = finish(process)
        return result._replace(out=result.out.partition("\n")[0])  # QNN's simulator adds a line of its own

    return run


OPENVINO = ("onnxruntime-openvino", "--provider=openvino", "--provider-option=device_type=CPU")
QNN = ("onnxruntime-qnn", "--provider=qnn", "--provider-option=soc_model=60")


def test_openvino_without_its_npu_doesnt_fall_to_the_cpu(run_with, tiny_onnx):
    result = run_with(*OPENVINO[:2], "-m", tiny_onnx("int4_fixed"), "hi")
    assert result.is_refusal(1)
    assert "did not start with device_type=NPU" in result.err


@pytest.mark.real_models
def test_a_real_model_runs_with_fixed_shapes_on_the_cpu_and_on_openvino(run_with, real_model):
    models = ("-m", real_model("smollm2-135m:int4_fixed"), "--draft", real_model("smollm2-135m:int4"), "--k=3")
    request = (*models, "--widths=4", "--context=64", "--max-tokens=12", "--raw", "one, two, three, four,")
    on_cpu = call("run", "--threads=1", "--json", *request)
    assert json.loads(on_cpu.out)["text"].startswith(" five, six, seven, eight")
    on_openvino = run_with(*OPENVINO, *request)
    reply = json.loads(on_openvino.out)
    assert reply["text"].startswith(" five, six, seven, eight")
    assert reply["stats"]["accepted"] > 4
    assert "openvino took" in on_openvino.err
    assert "the CPU runs the rest" not in on_openvino.err


def test_a_plug_in_is_registered_and_what_it_compiled_is_kept(run_with, tiny_onnx, home):
    request = (
        "-m",
        tiny_onnx("int4_fixed"),
        "--draft=none",
        "--widths=4",
        "--context=32",
        "--max-tokens=2",
        "--raw",
        "mite",
    )
    first = run_with(*QNN, *request)
    assert json.loads(first.out)["tokens"] == json.loads(call("run", "--json", "--threads=1", *request).out)["tokens"]
    assert "qnn took" in first.err
    assert "MatMul" not in first.err  # among what it left
    compiled = max((home / "cache" / "compiled").iterdir(), key=lambda path: path.stat().st_size)
    written = compiled.stat()
    second = run_with(*QNN, *request)
    assert (second.err, json.loads(second.out)["tokens"]) == (first.err, json.loads(first.out)["tokens"])
    assert compiled.stat().st_ino == written.st_ino
    assert compiled.stat().st_mtime_ns > written.st_mtime_ns  # read, and not written again
