import contextlib
import inspect
import sys
import textwrap

import compare_peers
import fit_odds
import large_shapes
import numpy as np
import peers
import pytest
from perplexity import perplexity

from edgespec import EdgespecError
from edgespec.api import open_pair
from edgespec.bench.requests import Sample
from edgespec.bench.suites import Case

MOCK_SERVER = """
import http.server, json, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()
        timings = {"predicted_n": request["n_predict"], "prompt_ms": 100, "predicted_ms": 500}
        self.wfile.write(json.dumps({"tokens": request["prompt"], "timings": timings}).encode())

if "--broken" in sys.argv:
    sys.exit("unknown flag")
option = lambda name: sys.argv[sys.argv.index(name) + 1]
assert option("--host") == "127.0.0.1"
http.server.HTTPServer(("127.0.0.1", int(option("--port"))), Handler).serve_forever()
"""


@pytest.fixture
def setup(tmp_path):
    server = tmp_path / "server"
    server.write_text(f"#!{sys.executable}{MOCK_SERVER}")
    server.chmod(0o700)
    return peers.Setup(server, tmp_path / "model.gguf", None, 1, 2048, lambda case: [4, 5])


def test_a_peer_gets_our_tokens_and_is_timed_from_its_first(setup):
    with peers.server_runner(setup, []) as run:
        assert run(Case("a", "all", [], 11)) == Sample("a", "all", [4, 5], 10, 0.1, 0.5)


def test_a_peer_that_doesnt_start_is_reported_with_its_reason(setup):
    with pytest.raises(EdgespecError, match="unknown flag"), peers.server_runner(setup, ["--broken"]):
        pass


def samples(**seconds):
    names = {"server": compare_peers.PLAIN, "stock": compare_peers.STOCK, "ours": compare_peers.OURS, "tuned": "tuned"}
    found = {names[name]: [Sample("a", "all", [1], 10, 0.0, value)] for name, value in seconds.items()}
    return found | {compare_peers.OURS_PLAIN: found[compare_peers.OURS]}


@pytest.mark.parametrize("server", [0.8, 1.25])
def test_no_comparison_is_made_when_plain_speeds_differ(server):
    with pytest.raises(EdgespecError, match="no comparison"):
        compare_peers.compare(samples(server=server, stock=1.0, ours=0.2), {compare_peers.PLAIN: ""})


def test_the_lead_is_over_the_best_peer():
    flags = {compare_peers.PLAIN: "", "tuned": "--fast"}
    result = compare_peers.compare(samples(server=1.1, stock=1.0, ours=0.25, tuned=0.5), flags)
    assert (result["best_peer"], result["rows"]["tuned"]["edgespec_lead"]) == ("tuned", 2.0)


def test_fitting_recovers_known_odds():
    random = np.random.default_rng(0)
    verdicts = [((1.0, x), random.random() < 1 / (1 + np.exp(1 - 2 * x))) for x in random.normal(size=5000)]
    assert fit_odds.fit(verdicts) == pytest.approx([-1, 2], abs=0.15)


def test_a_random_model_of_a_given_shape_can_be_timed():
    text = large_shapes.describe_shape(large_shapes.Shape(256, 512, 1, heads=4, kv_heads=2, tokenizer=512))
    assert [row.split()[0] for row in text.splitlines()][2:4] == ["stock", "limit"]


@pytest.mark.real_models
@pytest.mark.parametrize("name", ["smollm2-135m", "smollm2-360m"])
def test_perplexity_is_within_one_percent_of_stock_kernels(real_model, home, name):
    found = []
    for kernels in ("auto", "stock"):
        with contextlib.ExitStack() as closer:
            backend = open_pair(closer, model=real_model(name), draft="none", home=home, kernels=kernels)[0].backend
            found.append(perplexity(backend, backend.tokenizer.encode(inspect.getsource(textwrap))[:1024]))
    assert found[0] == pytest.approx(found[1], rel=0.01)
    assert found[0] < 20  # a converter that scrambled the weights would give thousands
