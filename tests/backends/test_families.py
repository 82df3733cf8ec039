"""Each kind of architecture, as a tiny random-weight model: drafts change no token, and a rewind leaves no trace."""

import contextlib
import functools

import numpy as np
import pytest

from edgespec.backends.base import FIRST_CAPACITY, prefill
from edgespec.engine.scorer import log_softmax
from edgespec.kernels.library import kernel_sets

from support.backends import backend_at
from support.drafting import GREEDY, SEEDED, accepted_and_rejected, start_rounds, tokens_of
from support.tiny_families import FAMILIES, WINDOW

TEXT = np.random.default_rng(3).integers(3, 260, FIRST_CAPACITY + 40).tolist()
RECURRENT = ("qwen35", "lfm2", "lfm2 with a window", "mamba")
SYSTEM = "You write short pest reports for a farm manager, in plain words."


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return functools.cache(
        lambda family, weights="Q4_0": FAMILIES[family](tmp_path_factory.mktemp("family") / "tiny.gguf", weights)
    )


@pytest.fixture
def open_backend(home):
    with contextlib.ExitStack() as closer:
        yield lambda path, stock=False, threads=1: closer.enter_context(
            contextlib.closing(backend_at(home, path, stock=stock, threads=threads))
        )


def one_at_a_time(backend, tokens):
    return np.stack([backend.feed([token]).copy() for token in tokens])


def count_fed(backend):
    """A list that gains the width of each `feed`."""
    widths, feed = [], backend.feed
    backend.feed = lambda tokens: (widths.append(len(tokens)), feed(tokens))[1]
    return widths


@pytest.mark.parametrize("family", FAMILIES)
def test_drafts_change_no_token(open_backend, written, family):
    verifier = open_backend(written(family))
    drafter = open_backend(written("lfm2" if family == "lfm2 with a window" else family, "Q8_0"))
    for sampling, k in ((GREEDY, 3), (SEEDED, 9), (SEEDED, None)):
        wanted = tokens_of(start_rounds(verifier, None, TEXT[:20], 12 * WINDOW, sampling))
        rounds = list(start_rounds(verifier, drafter, TEXT[:20], 12 * WINDOW, sampling, k=k))
        assert tokens_of(rounds) == wanted
        assert min(accepted_and_rejected(rounds)) > 5
    assert (verifier.inexact_reason, verifier.can_branch) == ("", family not in RECURRENT)


@pytest.mark.parametrize("family", FAMILIES)
def test_our_logits_agree_with_stock_ones(open_backend, written, family):
    ours, stock = (open_backend(written(family, "F16"), stock) for stock in (False, True))
    logits, wanted = (one_at_a_time(backend, TEXT[:40]) for backend in (ours, stock))
    assert ours.kernels != stock.kernels
    assert np.linalg.norm(logits - wanted) / np.linalg.norm(wanted) < 0.03  # unrelated logits would give 1.4


@pytest.mark.parametrize("family", FAMILIES)
def test_any_walk_of_passes_and_rewinds_gives_plain_decodings_bits(open_backend, written, family):
    wanted = one_at_a_time(open_backend(written(family)), TEXT[:330])
    backend, random = open_backend(written(family)), np.random.default_rng(4)
    for _ in range(90):
        start, move = len(backend.tokens), random.integers(5)
        right, wrong = int(random.integers(1, 5 if move else 20)), int(random.integers(6))
        if start > 300 or move == 1:
            backend.rewind(max(0, start - int(random.geometric(0.15))))
        elif move == 0:
            assert np.array_equal(backend.feed(TEXT[start : start + right]), wanted[start + right - 1])
        else:
            tokens = TEXT[start : start + right] + [7] * wrong
            logits = backend.verify(tokens, range(-1, len(tokens) - 1))
            assert np.array_equal(logits[:right], wanted[start : start + right])
            if move > 2:  # or it is abandoned, as on Ctrl-C
                backend.keep(range(right))
        assert backend.tokens == TEXT[: len(backend.tokens)]


@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in ("llama", "qwen3")])
def test_a_growing_cache_and_more_threads_change_no_bit(open_backend, written, family):
    growing, roomy = open_backend(written(family)), open_backend(written(family), threads=2)
    roomy.reserve(len(TEXT))
    prefill(growing, TEXT[: FIRST_CAPACITY - 3])
    fed = count_fed(growing)
    assert np.array_equal(prefill(growing, TEXT[: FIRST_CAPACITY + 9]), prefill(roomy, TEXT[: FIRST_CAPACITY + 9]))
    assert fed == [12] or not growing.can_rewind
    assert np.array_equal(prefill(growing, TEXT[:100]), prefill(roomy, TEXT[:100]))


@pytest.mark.parametrize("family", ["gemma3", "gemma4", "qwen35", "mamba"])
def test_a_stored_system_prompt_changes_no_token(load, written, family):
    first, second = (load(written(family)).generate("Aphids.", system=SYSTEM, max_tokens=30) for _ in range(2))
    assert first.tokens == second.tokens
    assert second.stats.cached_tokens > len(SYSTEM) / 2 > WINDOW
    assert first.stats.exact


@pytest.mark.parametrize(("family", "width", "again"), [("qwen35", 6, []), ("qwen35", 7, [2]), ("mamba", 4, [2])])
def test_a_rejected_draft_costs_at_most_its_accepted_tokens_again(open_backend, written, family, width, again):
    backend = open_backend(written(family))
    prefill(backend, TEXT[:200])
    fed = count_fed(backend)
    backend.verify(TEXT[200 : 200 + width], range(-1, width - 1))
    backend.keep(range(2))
    backend.verify(TEXT[202:203], [-1])
    assert fed == again


def test_a_recurrent_drafter_goes_back_only_a_little_further_than_it_has_to(open_backend, written):
    backend = open_backend(written("mamba"))
    one_at_a_time(backend, TEXT[:300])
    for distance in (1, 2, 5, 20, 80):
        assert 300 - backend.nearest_kept(300 - distance) <= 3 * distance + 1


@pytest.mark.parametrize("family", ["qwen35", "mamba"])
def test_the_count_of_cached_tokens_leaves_out_those_computed_again(load, written, family):
    engine = load(written(family), draft="none", memory=False)
    assert engine.generate("a" * 200, max_tokens=2).stats.cached_tokens == 0
    assert engine.generate("a" * 199 + "b", max_tokens=2).stats.cached_tokens == 128  # where its first batch ended


@pytest.mark.parametrize("family", ["qwen35", "mamba"])
def test_recurrent_models_draft_on_stock_kernels_too(load, written, family):
    options = {"kernels": "stock", "memory": False}
    reply = load(written(family, "F16"), draft=written(family), k=7, **options).generate("Aphids.", max_tokens=40)
    assert (
        reply.tokens == load(written(family, "F16"), draft="none", **options).generate("Aphids.", max_tokens=40).tokens
    )
    assert 0 < reply.stats.accepted < reply.stats.drafted
    assert not reply.stats.exact


@pytest.mark.parametrize("instruction_set", [found.name for found in kernel_sets()])
def test_experts_give_the_same_bits_from_every_instruction_set(open_backend, written, monkeypatch, instruction_set):
    wanted = one_at_a_time(open_backend(written("qwen3moe")), TEXT[:120])[-1]
    monkeypatch.setenv("EDGESPEC_ISA", instruction_set)
    backend = open_backend(written("qwen3moe"))
    assert backend.kernels == instruction_set
    assert np.array_equal(backend.feed(TEXT[:120]), wanted)  # some expert gets more than a tile of tokens


def test_experts_of_an_uncovered_type_are_not_called_exact(load, written, caplog):
    assert not load(written("qwen3moe", "MXFP4")).generate("Aphids.", max_tokens=3).stats.exact
    assert "may change the output" in caplog.text


@pytest.mark.parametrize("family", ["qwen35", "mamba"])
def test_a_recurrent_model_scores_options_as_one_token_at_a_time_would(load, open_backend, written, family):
    options = [TEXT[30:33], TEXT[40:42]]
    scorer, plain = load(written(family), draft="none").scorer(), open_backend(written(family))
    for option in options:
        rows = [prefill(plain, TEXT[:20] + option[:depth]).copy() for depth in range(len(option) + 1)]
        assert np.array_equal(scorer.check(TEXT[:20], option), rows)
        total = sum(float(log_softmax(row)[token]) for row, token in zip(rows, option, strict=False))
        assert scorer.choose(TEXT[:20], [option]) == [pytest.approx(total)]
