"""EAGLE-3 heads, tiny and with random weights, against the same arithmetic in numpy."""

import contextlib
import functools

import gguf
import numpy as np
import pytest

from edgespec import InputError
from edgespec.backends.base import FIRST_CAPACITY, prefill
from edgespec.decoding.sampler import Sampler
from edgespec.drafters.base import DraftRequest
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_drafter
from edgespec.models.trained_heads import TrainedHeads

from support.backends import backend_at
from support.drafting import GREEDY, SAMPLINGS, left_the_trunk, record_kept_paths, start_rounds, tokens_of
from support.tiny_eagle import write_eagle
from support.tiny_models import base_tokens

TOKENS = len(base_tokens())
TEXT = np.random.default_rng(5).integers(3, 260, FIRST_CAPACITY + 20).tolist()
SOME_TOKENS = list(range(250, 20, -3))
SLIM = {"vocabulary": SOME_TOKENS, "norm_before_fc": True, "norm_before_residual": True}
REQUEST = DraftRequest(Sampler(GREEDY, 0).rank)


@pytest.fixture
def head(tmp_path):
    return functools.partial(write_eagle, tmp_path / "head.gguf", tokens=TOKENS)


@pytest.fixture
def open_pair(home, tiny):
    def opened(path, threads=1, **model):
        backend = backend_at(home, tiny(layers=4, **model), threads=threads)
        verifier = closer.enter_context(contextlib.closing(backend))
        return verifier, load_drafter(closer, LoadConfig(), path, verifier)

    with contextlib.ExitStack() as closer:
        yield opened


def weights_of(path):
    return {one.name.removesuffix(".weight"): one.data for one in gguf.GGUFReader(path).tensors}


def normalized(x, gain):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gain


def layer(w, name, inputs, residual, base):
    def heads(role):
        return (inputs @ w[f"{name}.attn_{role}"].T).reshape(len(inputs), -1, 16)

    def rotated(x):
        angles = np.arange(len(x))[:, None, None] * base ** -np.arange(0, 1, 1 / 8) / w.get(f"{name}.rope_freqs", 1)
        return (np.ascontiguousarray(x, float).view(complex) * np.exp(1j * angles)).view(float)

    queries, keys, values = rotated(heads("q")), rotated(heads("k")).repeat(2, 1), heads("v").repeat(2, 1)
    shares = np.tril(np.exp(np.einsum("qhd,khd->hqk", queries, keys) / 4))
    mixed = np.einsum("hqk,khd->qhd", shares / shares.sum(2, keepdims=True), values).reshape(len(inputs), -1)
    x = residual + mixed @ w[f"{name}.attn_output"].T
    gate, up = (normalized(x, w[f"{name}.ffn_norm"]) @ w[f"{name}.ffn_{role}"].T for role in ("gate", "up"))
    return x + (gate / (1 + np.exp(-gate)) * up) @ w[f"{name}.ffn_down"].T


def reference_logits(model, head, options, context, known):
    """After `context`, when the verifier has read its first `known` tokens."""
    theirs, w, taps = weights_of(model), weights_of(head), []
    x = theirs["token_embd"][context[:known]]
    for index in range(3):
        x = layer(theirs, f"blk.{index}", normalized(x, theirs[f"blk.{index}.attn_norm"]), x, 1e4)
        taps.append(x)
    features = np.hstack(taps)
    states = (normalized(features, w["enc.output_norm"]) if options.get("norm_before_fc") else features) @ w["fc"].T
    while len(states) < len(context):
        embedded = w.get("token_embd", theirs["token_embd"])[context[1 : len(states) + 1]]
        inputs = normalized(embedded, w["blk.0.attn_norm"]), normalized(states, w["blk.0.attn_norm_2"])
        residual = inputs[1] if options.get("norm_before_residual") else states
        states = np.vstack([states, layer(w, "blk.0", np.hstack(inputs), residual, 5000.0)[-1]])
    vocabulary, logits = w.get("d2t", np.arange(TOKENS)), np.full(TOKENS, -np.inf)
    logits[vocabulary] = w.get("output", theirs["output"][vocabulary]) @ normalized(states[-1], w["output_norm"])
    return logits


@pytest.mark.parametrize(
    "options", [SLIM, {}, {"own_rows": True}, {"own_rows": True, "vocabulary": SOME_TOKENS}], ids=str
)
def test_its_logits_are_the_references_at_each_depth(open_pair, head, options):
    path = head(**options)
    verifier, drafter = open_pair(path, weights="F32", head="F32")
    for known in (1, 140, 70):
        prefill(verifier, TEXT[:known])
        for depth in (3, 0, 1):
            context = TEXT[: known + 1 + depth]
            wanted = reference_logits(verifier.path, path, options, context, known)
            np.testing.assert_allclose(drafter.logits_after(context), wanted, atol=0.03)


def test_nodes_expanded_together_take_one_run_and_get_the_guesses_that_each_gets_alone(open_pair, head, monkeypatch):
    verifier, drafter = open_pair(head(weights="Q4_0", **SLIM), threads=2)
    prefill(verifier, TEXT[:40])
    contexts = [TEXT[:41] + branch for branch in ([7, 8], [9], [7, 10], [11])]
    alone = []
    for context in contexts:
        drafter.reset()
        alone += drafter.expand([context], REQUEST)
    assert drafter.joint_width(contexts) is None
    drafter.expand([[*TEXT[:41], 7]], REQUEST)
    assert drafter.joint_width(contexts) == 4
    runs, run = [], drafter._run
    monkeypatch.setattr(drafter, "_run", lambda tokens, *rest: (runs.append(tokens), run(tokens, *rest)))
    assert drafter.expand(contexts, REQUEST) == alone
    assert runs == [[8, 9, 10, 11]]


def test_a_tree_that_outgrows_its_cells_starts_again(open_pair, head):
    verifier, drafter = open_pair(head(**SLIM))
    prefill(verifier, TEXT[:10])
    first = drafter.logits_after([*TEXT[:11], 3, 4]).copy()
    for token in range(5, 200):
        drafter.logits_after([*TEXT[:11], token, 4])
    np.testing.assert_array_equal(drafter.logits_after([*TEXT[:11], 3, 4]), first)


def test_it_follows_the_verifier_through_a_tree_a_saved_state_and_a_larger_cache(open_pair, head):
    path, length = head(**SLIM), FIRST_CAPACITY - 2
    verifier, drafter = open_pair(path)
    prefill(verifier, TEXT[: length + 6])
    wanted = drafter.logits_after(TEXT[: length + 8]).copy()

    verifier, drafter = open_pair(path)
    prefill(verifier, TEXT[: length - 3])
    verifier.verify([TEXT[length - 3], 9, TEXT[length - 2], 9, TEXT[length - 1]], [-1, 0, 0, 1, 2])
    verifier.keep([0, 2, 4])
    state = verifier.save()
    verifier, drafter = open_pair(path)
    verifier.restore(state, TEXT[:length])
    drafter.logits_after(TEXT[: length + 1])
    prefill(verifier, TEXT[: length + 6])
    np.testing.assert_array_equal(drafter.logits_after(TEXT[: length + 8]), wanted)


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
def test_the_tokens_are_the_verifiers_own(open_pair, head, home, tiny, sampling):
    with contextlib.closing(backend_at(home, tiny(layers=4))) as untapped:
        wanted = tokens_of(start_rounds(untapped, None, TEXT[:200], 650, sampling))
    verifier, drafter = open_pair(head(weights="Q4_0"), threads=2)
    paths = record_kept_paths(verifier)
    rounds = list(start_rounds(verifier, drafter, TEXT[:200], 650, sampling, step=1e-5))
    assert tokens_of(rounds) == wanted
    assert sum(one.steps for one in rounds) > 20
    assert left_the_trunk(paths)


def test_a_stored_prefix_is_kept_apart_for_each_head(load, tiny, head, tmp_path):
    def reply(draft):
        with load(tiny(layers=4), draft=draft, k=0 if draft == "none" else 3) as engine:
            finished = engine.generate("Go.", system="Answer at length. " * 5, max_tokens=30)
            return "".join(finished), finished.stats.cached_tokens > 0, finished.stats.drafted > 0

    text, first = reply("none")[0], str(head())
    other = str(write_eagle(tmp_path / "other.gguf", tokens=TOKENS, **SLIM))
    assert [reply(draft) for draft in (first, first, other)] == [(text, hit, True) for hit in (False, True, False)]


def test_auto_takes_the_head_that_was_trained_for_this_verifier(load, tiny, home):
    path = TrainedHeads(home).path_for(tiny(layers=4))
    path.parent.mkdir(parents=True)
    write_eagle(path, tokens=TOKENS)
    assert load(tiny(layers=4)).core.drafter.source == path
    assert load(tiny(layers=4, seed=1)).core.drafter is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"width": 128}, "made for a model 128 wide, not 64"),
        ({"vocab_size": 999}, "vocabulary of 999 tokens"),
        ({"target_layers": [1, 2, 4]}, r"reads layers \[1, 2, 4\]"),
        ({"target_layers": None}, "no valid target_layers"),
        ({"vocabulary": [1, TOKENS]}, "d2t names tokens"),
        ({"vocabulary": [-1]}, "d2t names tokens"),
        ({"feed_forward_length": 64}, "ffn_gate.weight in it is 128 x 64, not 64 x 64"),
        ({"attention.head_count_kv": 3}, "sizes don't fit"),
        ({"heads": 8, "size": 8}, "heads of size 8"),
        ({"weights": "MXFP4"}, "don't cover the weight type"),
    ],
)
def test_a_head_that_does_not_fit_is_refused_with_the_cause(open_pair, head, options, cause):
    with pytest.raises(InputError, match=f"head.gguf can't draft for tiny.gguf: .*{cause}"):
        open_pair(head(**options))


def test_it_needs_our_kernels_and_a_verifier(load, tiny, head):
    with pytest.raises(InputError, match="only on our kernels"):
        load(tiny(layers=4), draft=str(head()), kernels="stock")
    with pytest.raises(InputError, match="is a draft head"):
        load(head())
