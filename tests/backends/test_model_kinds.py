"""Models and devices that are out of the ordinary: windows, recurrent state, and no kernels of ours."""

import contextlib

import numpy as np
import pytest

from edgespec import EdgespecError, InputError
from edgespec.backends import calibration, check
from edgespec.backends.base import prefill
from edgespec.backends.llama import backend as llama
from edgespec.backends.llama.backend import LlamaBackend
from edgespec.kernels import library

from support.backends import backend_at
from support.drafting import (
    SAMPLINGS,
    accepted_and_rejected,
    left_the_trunk,
    record_kept_paths,
    start_rounds,
    tokens_of,
)
from support.tiny_families import write_lfm2
from support.tiny_models import base_tokens, byte_ids, write_tiny_mamba

NOTE = "Block 4: aphids on 12 of 50 leaves, two ladybirds."
SYSTEM = "You write short pest reports for a farm manager, in plain words."


@pytest.fixture
def open_backend(home):
    with contextlib.ExitStack() as closer:
        yield lambda path: closer.enter_context(contextlib.closing(backend_at(home, path)))


@pytest.fixture(scope="module")
def mamba(tmp_path_factory):
    return write_tiny_mamba(tmp_path_factory.mktemp("mamba") / "mamba.gguf")


def test_the_windowed_model_sees_its_window_and_no_further(open_backend, tiny):
    backend, text = open_backend(tiny(window=8)), byte_ids(NOTE)
    wanted = prefill(backend, text).copy()
    assert np.array_equal(prefill(backend, [200, *text[1:]]), wanted)
    assert not np.allclose(prefill(backend, [*text[:-5], 200, *text[-4:]]), wanted, atol=0.1)


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
@pytest.mark.parametrize("k", [12, None], ids=["runs", "trees"])
def test_drafts_rejected_past_a_sliding_window_change_nothing(open_backend, tiny, k, sampling):
    verifier, drafter = open_backend(tiny(window=8)), open_backend(tiny(window=8, weights="Q8_0"))
    wanted = tokens_of(start_rounds(verifier, None, byte_ids(NOTE), 280, sampling))
    paths = record_kept_paths(verifier)
    rounds = list(start_rounds(verifier, drafter, byte_ids(NOTE), 280, sampling, k=k))
    assert tokens_of(rounds) == wanted
    assert min(accepted_and_rejected(rounds)) > 10
    assert left_the_trunk(paths) == (k is None)


def test_recurrent_state_that_has_no_way_back_decodes_plainly_and_says_why(load, tmp_path, tiny, caplog, monkeypatch):
    monkeypatch.setattr(llama, "SNAPSHOTS", 0)  # as for an architecture that llama.cpp can't roll back
    model = write_lfm2(tmp_path / "lfm2.gguf", window=8)
    reply = load(model, draft=tiny(), k=3).generate(NOTE, max_tokens=30)
    assert "recurrent state beside a sliding window" in caplog.text
    assert (reply.stats.drafted, reply.stats.completion_tokens) == (0, 30)
    assert reply.tokens == load(model, draft="none").generate(NOTE, max_tokens=30).tokens
    with pytest.raises(InputError, match="recurrent"):
        load(draft=model)


def test_a_recurrent_model_starts_each_reply_afresh(load, mamba):
    engine = load(mamba)
    first = engine.generate(NOTE, system=SYSTEM, max_tokens=30).tokens
    assert engine.generate("Block 5: clean.", max_tokens=30).tokens != first
    assert engine.generate(NOTE, system=SYSTEM, max_tokens=30).tokens == first


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_rewind_that_fails_raises(open_backend, mamba, tiny, monkeypatch, recurrent):
    backend = open_backend(mamba if recurrent else tiny())
    backend.feed(byte_ids(NOTE))
    monkeypatch.setattr(llama.llama, "llama_memory_seq_rm", lambda *_: False)
    with pytest.raises(EdgespecError, match="can't be rewound"):
        backend.rewind(5)
    assert backend.tokens == byte_ids(NOTE)


def test_the_scheduler_is_told_that_a_rejected_draft_costs_a_recurrent_model_a_second_pass(home, mamba, monkeypatch):
    monkeypatch.setattr(calibration, "time_widths", lambda *_: [1.0] * 8)
    with contextlib.closing(backend_at(home, mamba)) as backend:
        assert calibration.pass_seconds(backend) == [1.0] + [2.0] * 7


def test_an_uncovered_weight_type_runs_but_is_not_called_exact(load, tiny, caplog):
    path = tiny(weights="Q2_K", width=256, feed_forward=256)
    for _ in ("checked", "from the calibration"):
        caplog.clear()
        with load(path, draft=path, k=3) as engine:
            stats = engine.generate(NOTE, max_tokens=20).stats
        assert (stats.exact, stats.completion_tokens) == (False, 20)
        assert stats.accepted > 0
        assert "may change the output" in caplog.text


def test_a_covered_model_is_exact_and_gets_no_notice(load, caplog):
    stats = load().generate(NOTE, max_tokens=5).stats
    assert (stats.exact, stats.kernels) == (True, library.chosen_set().name)
    assert caplog.text == ""


def test_stock_kernels_draft_but_are_not_called_exact(load, fair_drafter, caplog):
    stats = load(kernels="stock", draft=fair_drafter, k=3).generate(NOTE, max_tokens=40).stats
    assert (stats.exact, stats.kernels) == (False, "stock")
    assert 0 < stats.accepted < stats.drafted
    assert caplog.text == ""


@pytest.mark.parametrize("fault", ["missing", "damaged", "self-check", "layout", "logits"])
def test_kernels_that_fail_give_way_to_stock_ones(load, monkeypatch, tmp_path, caplog, fault):
    if fault in ("missing", "damaged"):
        monkeypatch.setattr(library, "library", library.library.__wrapped__)  # past its cache
        monkeypatch.setattr(library, "__file__", str(tmp_path / "library.py"))
        if fault == "damaged":
            (tmp_path / "libedgespec_kernels.so").write_text("not a library")
        else:
            monkeypatch.setattr(library, "sys", type("Sys", (), {"platform": "linux", "path": []}))
    elif fault == "self-check":
        monkeypatch.setattr(library.library(), "es_check", lambda *_: b"Q4_0")
    elif fault == "layout":
        monkeypatch.setattr(library.library(), "es_layout_matches", lambda *_: False)
    else:
        sample_logits = check.sample_logits
        monkeypatch.setattr(check, "sample_logits", lambda backend: -sample_logits(backend))
    reply = load(draft="none").generate(NOTE, max_tokens=10)
    assert (reply.stats.kernels, reply.stats.exact) == ("stock", False)
    assert "runs on stock kernels" in caplog.text
    assert reply.tokens == load(draft="none", kernels="stock").generate(NOTE, max_tokens=10).tokens


def test_an_unknown_instruction_set_is_refused(load, monkeypatch):
    monkeypatch.setenv("EDGESPEC_ISA", "mmx")
    with pytest.raises(InputError, match=r"mmx.*reference"):
        load()


@pytest.mark.parametrize(("verifier_padding", "drafter_padding"), [(0, 300), (300, 0)])
def test_one_vocabulary_padded_to_two_sizes_pairs(load, tiny, verifier_padding, drafter_padding):
    verifier, drafter = tiny(vocab_padding=verifier_padding), tiny(vocab_padding=drafter_padding)
    options = {"max_tokens": 100, "temperature": 2.0, "seed": 1, "repeat_penalty": 1.1}  # hot enough to pick padding
    reply = load(verifier, draft=drafter, k=3).generate(NOTE, **options)
    assert reply.tokens == load(verifier, draft="none").generate(NOTE, **options).tokens
    assert reply.stats.accepted > 0
    assert (max(reply.tokens) >= len(base_tokens())) == bool(verifier_padding)


def test_heads_that_we_dont_cover_get_stock_attention_and_the_stock_cache_layout(open_backend, load, tiny, caplog):
    model = tiny(width=96, heads=4, kv_heads=4, weights="F16", head="F16")  # heads of 24
    ours, tokens = open_backend(model), list(range(3, 80))
    with contextlib.closing(LlamaBackend(model, kernels=None, threads=1, context=None)) as stock:
        assert np.allclose(ours.feed(tokens), stock.feed(tokens), atol=0.15)
    assert not ours.can_branch

    stats = load(model).generate("the tin", max_tokens=5).stats
    assert (stats.exact, stats.kernels) == (False, ours.kernels)
    assert "attention heads" in caplog.text
