"""A prompt's pass can take many seconds, so cancelling and Ctrl-C act between its operations."""

import contextlib
import itertools
import signal

import numpy as np
import pytest

from edgespec.backends.base import RestAndCheck, prefill

from support.backends import backend_at
from support.tiny_families import FAMILIES

TEXT = np.random.default_rng(7).integers(3, 260, 120).tolist()  # one pass


@pytest.fixture(params=itertools.product(["llama", "qwen35"], ["ours", "stock"]), ids=", ".join)
def backend(request, home, tmp_path):
    family, kernels = request.param
    path = FAMILIES[family](tmp_path / "tiny.gguf", "Q4_0")
    with contextlib.closing(backend_at(home, path, stock=kernels == "stock")) as opened:
        yield opened


def on_third_call(action):
    """The first comes before the pass."""
    calls = itertools.count(1)
    return lambda: next(calls) == 3 and action()


def test_a_pass_that_is_stopped_leaves_no_trace(backend):
    prefill(backend, TEXT[:20])
    wanted = prefill(backend, TEXT).copy()
    backend.rewind(20)
    rests = []
    assert prefill(backend, TEXT, RestAndCheck(lambda: rests.append(1), on_third_call(lambda: True))) is None
    assert (backend.tokens, rests) == (TEXT[:20], [1])
    with pytest.raises(KeyboardInterrupt):
        prefill(backend, TEXT, on_third_call(lambda: signal.raise_signal(signal.SIGINT)))
    assert backend.tokens == TEXT[:20]
    assert np.array_equal(prefill(backend, TEXT), wanted)
