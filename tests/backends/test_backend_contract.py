"""What every back end must do. Ours must give the same bits however a position is reached; stock, nearly so."""

import contextlib

import numpy as np
import pytest

from edgespec import EdgespecError
from edgespec.backends.base import DEFAULT_CONTEXT, prefill
from edgespec.backends.llama.backend import LlamaBackend
from edgespec.kernels.library import chosen_set

from support.backends import backend_at
from support.tiny_onnx import SPELLED_OUT

TEXT = np.random.default_rng(0).integers(3, 260, DEFAULT_CONTEXT + 100).tolist()
JUNK = [200, 100, 50, 25]


LLAMA_KINDS = ("llama, ours", "llama, stock")
# Float weights, as rounding the inputs would amplify stock kernels' differences.
ONNX_KINDS = {
    "onnx, ours": ("fp32", False),
    "onnx, ours in a spelled-out graph": (SPELLED_OUT, False),
    "onnx, one buffer": ("fp32", True),
    "onnx, a growing cache": (SPELLED_OUT, True),
    "onnx, fixed shapes": ("fp32_fixed", True),
}


@pytest.fixture(params=[*LLAMA_KINDS, *ONNX_KINDS])
def open_backend(request, tiny, tiny_onnx, home):
    def opened(size=None, window=None, **model):
        if request.param in ONNX_KINDS:
            quant, stock = ONNX_KINDS[request.param]
            size = size or (model.get("context") if quant == "fp32_fixed" else None)
            backend = backend_at(home, tiny_onnx(quant, **model), stock=stock, context=size, widths=(4, 32))
            backend.can_branch = False
        else:
            kernels = chosen_set() if request.param == "llama, ours" else None
            path = tiny(weights="F16", head="F16", window=window, **model)
            backend = LlamaBackend(path, kernels=kernels, threads=1, context=size)
        assert (backend.kernels != "stock") == ("ours" in request.param)
        return closer.enter_context(contextlib.closing(backend))

    with contextlib.ExitStack() as closer:
        yield opened


def agree(backend, logits, wanted):
    return np.allclose(logits, wanted, atol=0.15) if backend.kernels == "stock" else np.array_equal(logits, wanted)


def chain(tokens):
    return range(-1, len(tokens) - 1)


def test_feed_appends_and_gives_the_last_tokens_logits(open_backend):
    whole, stepwise = open_backend(), open_backend()
    logits = whole.feed(TEXT[:20])
    steps = [stepwise.feed([token]).copy() for token in TEXT[:20]]
    assert logits.shape == (whole.tokenizer.size,)
    assert logits.dtype == np.float32
    assert whole.tokens == stepwise.tokens == TEXT[:20]
    assert agree(whole, logits, steps[-1])


def test_one_wrong_token_in_the_cache_shows_in_the_logits(open_backend):
    backend = open_backend()
    right = prefill(backend, TEXT[:20]).copy()
    assert not agree(backend, prefill(backend, [*TEXT[:10], JUNK[0], *TEXT[11:20]]), right)


def test_verify_gives_each_rows_logits_and_keeps_nothing(open_backend):
    backend, plain = open_backend(), open_backend()
    backend.feed(TEXT[:10])
    plain.feed(TEXT[:10])
    backend.verify(JUNK, chain(JUNK))
    rows = backend.verify(TEXT[10:42], chain(TEXT[10:42]))
    assert backend.tokens == TEXT[:10]
    assert agree(backend, rows, [plain.feed([token]).copy() for token in TEXT[10:42]])


@pytest.mark.parametrize("kept", [1, 2, 4])
def test_keep_appends_the_accepted_rows_and_forgets_the_rest(open_backend, kept):
    backend = open_backend()
    backend.feed(TEXT[:10])
    draft = (TEXT[10 : 10 + kept] + JUNK)[:4]
    backend.verify(draft, chain(draft))
    backend.keep(range(kept))
    assert backend.tokens == TEXT[: 10 + kept]
    assert agree(backend, backend.feed(TEXT[10 + kept : 16]), open_backend().feed(TEXT[:16]))


@pytest.mark.parametrize("length", [0, 1, 12])
def test_rewind_forgets_the_end(open_backend, length):
    backend = open_backend()
    backend.feed(TEXT[:length] + JUNK)
    backend.rewind(length)
    assert backend.tokens == TEXT[:length]
    assert agree(backend, backend.feed(TEXT[length:16]), open_backend().feed(TEXT[:16]))


def test_a_saved_state_replaces_another_back_ends_cache_and_can_be_rewound(open_backend):
    first, second = open_backend(), open_backend()
    first.feed(TEXT[:30])
    first.verify(JUNK, chain(JUNK))
    second.feed(JUNK * 10)
    second.restore(first.save(), TEXT[:30])
    assert second.tokens == TEXT[:30]
    assert agree(second, second.feed(TEXT[30:35]), open_backend().feed(TEXT[:35]))
    second.rewind(8)
    assert agree(second, second.feed(TEXT[8:12]), open_backend().feed(TEXT[:12]))


def test_a_saved_state_holds_nothing_of_what_followed(open_backend):
    clean, used = open_backend(), open_backend()
    clean.feed(TEXT[:30])
    used.feed(TEXT[:30])
    used.feed(JUNK)
    used.rewind(30)
    assert np.array_equal(used.save(), clean.save())


def test_a_state_that_is_cut_short_is_refused(open_backend):
    backend = open_backend()
    wanted = backend.feed(TEXT[:30]).copy()
    with pytest.raises(EdgespecError, match="restore"):
        backend.restore(backend.save()[:200].copy(), TEXT[:30])
    assert agree(backend, prefill(backend, TEXT[:30]), wanted)


@pytest.mark.parametrize(
    ("open_backend", "window"),
    [*((kind, None) for kind in (*LLAMA_KINDS, *ONNX_KINDS)), *((kind, 16) for kind in LLAMA_KINDS)],
    indirect=["open_backend"],
)
def test_the_cache_grows_in_the_middle_of_a_draft(open_backend, window):
    growing, roomy = (open_backend(size, window=window, context=4096) for size in (None, 4096))
    start, end = DEFAULT_CONTEXT - 3, DEFAULT_CONTEXT + 5
    for backend in (growing, roomy):
        prefill(backend, TEXT[:start])
    draft = TEXT[start:end]
    assert agree(growing, growing.verify(draft, chain(draft)), roomy.verify(draft, chain(draft)))
    assert agree(growing, prefill(growing, TEXT[:100]), prefill(roomy, TEXT[:100]))


def test_a_fixed_context_is_never_exceeded(open_backend):
    backend = open_backend(20)
    prefill(backend, TEXT[:20])
    with pytest.raises(EdgespecError, match=r"21 .* 20"):
        backend.feed([5])
    assert backend.tokens == TEXT[:20]


def test_a_tree_is_refused_until_branching_has_been_checked(open_backend):
    with pytest.raises(EdgespecError, match="branching"):
        open_backend().verify([5, 6, 7], [-1, 0, 0])
