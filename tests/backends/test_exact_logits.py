"""On our kernels a position's logits are the same bits, whatever pass computes them."""

import contextlib

import numpy as np
import pytest

from edgespec.backends.base import prefill
from edgespec.backends.llama.backend import LlamaBackend
from edgespec.kernels.library import REFERENCE, kernel_sets

from support.backends import backend_at
from support.tiny_models import EXACT_TYPES

INSTRUCTION_SETS = [found.name for found in kernel_sets()]
TEXT = np.random.default_rng(1).integers(3, 260, 600).tolist()
# The checked positions straddle 512, where other runtimes change their order of summation.
START = 500
WIDTHS = (2, 3, 4, 5, 7, 11, 32)


def of_type(tiny, weights):
    size = max(96, EXACT_TYPES[weights])
    return tiny(weights=weights, head=weights, width=size, feed_forward=size, head_size=64)


@pytest.fixture
def open_backend(home):
    def opened(path, threads=1):
        backend = backend_at(home, path, threads=threads, context=1024)
        closer.callback(backend.close)
        assert backend.inexact_reason == ""
        assert backend.can_branch
        return backend

    with contextlib.ExitStack() as closer:
        yield opened


def one_at_a_time(backend, start, end):
    return np.stack([backend.feed([token]).copy() for token in TEXT[start:end]])


def in_runs(backend, start, widths):
    rows = []
    for width in widths:
        rows.append(backend.verify(TEXT[start : start + width], range(-1, width - 1)).copy())
        backend.keep(range(width))
        start += width
    return np.concatenate(rows)


def in_trees(backend, start, end):
    """The text's own tokens, four to a pass, among decoys that hang from random rows."""
    random, rows = np.random.default_rng(2), []
    for offset in range(start, end, 4):
        tokens, parents, path = [TEXT[offset]], [-1], [0]
        for token in TEXT[offset + 1 : offset + 4]:
            for _ in range(random.integers(0, 5)):
                parents.append(int(random.integers(len(tokens))))
                tokens.append(int(random.integers(3, 260)))
            parents.append(path[-1])
            path.append(len(tokens))
            tokens.append(token)
        rows.append(backend.verify(tokens, parents)[path])
        backend.keep(path)
    return np.concatenate(rows)


def check_every_route(open_backend, path, start=START):
    end = start + sum(WIDTHS)
    plain, other = open_backend(path), open_backend(path, threads=2)
    prefill(plain, TEXT[:start])
    state = plain.save() if plain.can_save(start) else None
    wanted = one_at_a_time(plain, start, end)
    assert np.isfinite(wanted).all()

    prefill(other, TEXT[:13])  # so that its batches fall differently
    assert np.array_equal(prefill(other, TEXT[:end]), wanted[-1])
    other.rewind(start)
    assert np.array_equal(in_runs(other, start, WIDTHS), wanted)
    other.rewind(start)
    assert np.array_equal(in_trees(other, start, end), wanted)
    if state is not None:
        other.restore(state, TEXT[:start])
        assert np.array_equal(one_at_a_time(other, start, start + 16), wanted[:16])
    assert other.inexact_reason == ""

    with contextlib.closing(LlamaBackend(path, kernels=None, threads=1, context=1024)) as stock:
        prefill(stock, TEXT[:start])
        error = np.linalg.norm(in_runs(stock, start, (32, 32)) - wanted) / np.linalg.norm(wanted)
    assert error < 0.1  # unrelated logits would give 1.4
    return other.kernels


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("weights", EXACT_TYPES)
def test_every_weight_type(open_backend, tiny, monkeypatch, weights, instruction_set):
    monkeypatch.setenv("EDGESPEC_ISA", instruction_set)
    # The reference is slow, and the length matters only to attention, which is the same for every type.
    start = 20 if instruction_set == REFERENCE and weights != "Q4_0" else START
    assert check_every_route(open_backend, of_type(tiny, weights), start) == instruction_set


@pytest.mark.parametrize("instruction_set", [name for name in INSTRUCTION_SETS if name != REFERENCE])
@pytest.mark.parametrize(
    ("heads", "kv_heads", "head_size"),
    [(4, 4, 16), (9, 3, 64), (8, 1, 64), (6, 2, 80), (5, 5, 96), (4, 2, 128), (2, 1, 256), (2, 1, 512)],
)
def test_grouped_heads_of_every_size(open_backend, tiny, monkeypatch, heads, kv_heads, head_size, instruction_set):
    monkeypatch.setenv("EDGESPEC_ISA", instruction_set)
    path = tiny(heads=heads, kv_heads=kv_heads, head_size=head_size)
    assert check_every_route(open_backend, path) == instruction_set


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize(("window", "layers"), [(3, 2), (40, 6)])  # the sixth layer sees the whole context
def test_sliding_windows(open_backend, tiny, monkeypatch, window, layers, instruction_set):
    monkeypatch.setenv("EDGESPEC_ISA", instruction_set)
    assert check_every_route(open_backend, tiny(window=window, layers=layers)) == instruction_set


def test_a_whole_text_fed_one_token_at_a_time_matches_batches(open_backend, tiny):
    wanted = one_at_a_time(open_backend(tiny()), 0, 600)
    assert np.array_equal(in_runs(open_backend(tiny(), threads=3), 0, [30] * 20), wanted)
    assert np.array_equal(in_trees(open_backend(tiny()), 0, 600), wanted)
