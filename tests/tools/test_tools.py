"""The developers' tools, run as commands at a tiny size."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

from edgespec.decoding.acceptance import PRIOR_WEIGHTS

from support.commands import Result

TOOLS = Path(__file__).parents[2] / "tools"

# It claims one token in 100 seconds, or in 50 with n-grams, which also change its output.
MOCK_SERVER = """
import http.server, json, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()
        timings = {"predicted_n": 2, "prompt_ms": 1000, "predicted_ms": 50_000 if ngrams else 100_000}
        self.wfile.write(json.dumps({"tokens": [*request["prompt"], ngrams], "timings": timings}).encode())

ngrams, option = "ngram-simple" in sys.argv, lambda name: sys.argv[sys.argv.index(name) + 1]
assert option("--host") == "127.0.0.1"
http.server.HTTPServer(("127.0.0.1", int(option("--port"))), Handler).serve_forever()
"""


def tool(path, *arguments):
    command = [sys.executable, TOOLS / f"{path}.py", *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=600)
    return Result(ended.returncode, ended.stdout, ended.stderr)


def rows(text):
    return {name: cells for name, *cells in (re.split(r"\s{2,}", line) for line in text.splitlines())}


@pytest.fixture
def pair(tiny, fair_drafter):
    return ["-m", tiny(), "--draft", fair_drafter, "--threads", 1]


@pytest.fixture
def suite(tmp_path):
    requests = [{"messages": [{"role": "user", "content": text}], "max_tokens": 60} for text in ("the tin", "in there")]
    (path := tmp_path / "suite.jsonl").write_text("\n".join(map(json.dumps, requests)))
    return ["--suite", path]


def program(path, source):
    path.write_text(f"#!{sys.executable}\n{source}")
    path.chmod(0o700)
    return path


def test_the_best_peer_is_named_and_a_badly_built_one_fails_the_comparison(pair, suite, tmp_path):
    result = tool("bench/compare_peers", program(tmp_path / "server", MOCK_SERVER), "--setting=ngram-3", *pair, *suite)
    found = rows(result.out)
    assert found["llama-server, plain"][2:] == ["101.0", "2 of 2"]
    assert found["llama-server, ngram-3"][2:] == ["51.0", "0 of 2"]
    assert found["edgespec"][1::2] == ["1.00", "2 of 2"]
    assert "best peer: llama-server, ngram-3" in found
    assert (result.status, "no fair comparison" in result.err) == (1, True)


def test_the_fork_is_a_peer_too(pair, suite, tmp_path):
    server = program(tmp_path / "server", MOCK_SERVER)
    result = tool("bench/compare_peers", server, "--ik", server, "--setting=draft-3", "--no-stock", *pair, *suite)
    assert rows(result.out)["ik_llama.cpp, plain"][2:] == ["101.0", "2 of 2"]
    assert (result.status, "stock" in result.out) == (0, False)


def test_a_peer_that_doesnt_start_is_reported_with_its_reason(pair, tmp_path):
    result = tool("bench/compare_peers", program(tmp_path / "server", "exit('unknown flag')"), *pair)
    assert (result.status, "did not start: unknown flag" in result.err) == (1, True)


def test_a_busy_machine_is_measured_in_each_state(pair, suite):
    found = rows(tool("bench/busy_machine", *pair, *suite, "--max-tokens", 6).out)
    assert all(float(found[state][2]) > 0 for state in ("idle", "one core", "job"))


def test_every_power_mode_is_measured(pair, suite):
    found = rows(tool("bench/power_modes", *pair, *suite).out)
    assert [found[mode][-1] for mode in ("performance", "balanced", "saver")] == ["2 of 2"] * 3
    assert found["stock, no drafts"][2] == "1.00"


def test_a_loaded_server_gives_each_client_its_own_reply(tiny, fair_drafter):
    result = tool("bench/server_load", "-m", tiny(), "--draft", fair_drafter, "--requests", 12, "--", "--threads", 1)
    assert "9 of 9 finished replies equal the same request alone" in result.out, result.err


def test_the_pages_costs_are_measured_at_two_sizes():
    result = tool("bench/page_scale", "--sizes", 2, 4, "--exported", 1, 2, "--rounds", 1)
    ratios = dict(re.findall(r"(?m)^(save|first page|DOCX) .* (\S+)$", result.out))
    assert [float(ratio) > 0 for ratio in ratios.values()] == [True] * 3, result.err


def test_the_fit_gives_a_weight_for_each_feature(pair, suite):
    printed = tool("eval/fit_acceptance", *pair, *suite).out
    fitted = {name: weights.split(",") for name, weights in re.findall(r'"(\w+)": \((.*)\)', printed)}
    assert fitted
    assert all(len(weights) == len(PRIOR_WEIGHTS[name]) for name, weights in fitted.items())


@pytest.mark.real_models
def test_perplexity_is_within_one_percent_of_stock_kernels(real_model):
    model = real_model("smollm2-135m")
    printed = tool("eval/perplexity", textwrap.__file__, "-m", model, "--tokens", 1024, "--threads", 1).out
    ours, stock = map(float, re.findall(r": (\S+) on 1024 tokens", printed))
    assert ours == pytest.approx(stock, rel=0.01)
    assert ours < 20  # a converter that scrambled the weights would give thousands


@pytest.mark.parametrize("target", ["gguf", "safetensors", "template", "table", "workbook", "note"])
def test_the_fuzzers_seeds_are_accepted(target):
    result = tool("fuzz/fuzz", target, "--seconds", 0)
    assert (result.status, result.err, "is accepted" in result.out) == (0, "", True)


def test_an_apps_wheel_holds_arm_kernels_and_asks_for_the_core_alone(tmp_path):
    if not shutil.which("aarch64-linux-gnu-gcc"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs aarch64-linux-gnu-gcc")
    result = tool("build/app_wheel", "linux-aarch64", "--no-backend", "--out", tmp_path)
    assert result.out.endswith("+core-py3-none-linux_aarch64.whl\n"), result.err
    with zipfile.ZipFile(result.out.strip()) as wheel:
        assert wheel.read("edgespec/kernels/libedgespec_kernels.so")[18] == 183  # ELF's number for AArch64
        (metadata,) = (wheel.read(name).decode() for name in wheel.namelist() if name.endswith("/METADATA"))
    required = set(re.findall(r"Requires-Dist: ([\w-]+)", metadata))
    assert required == {"charset-normalizer", "jinja2", "numpy", "pint", "platformdirs"}


def test_a_wheel_for_android_asks_for_the_ndk(monkeypatch):
    monkeypatch.delenv("ANDROID_NDK_HOME", raising=False)
    result = tool("build/app_wheel", "android-arm64-v8a")
    assert (result.status, "set ANDROID_NDK_HOME" in result.err) == (1, True)
