"""Multi-token prediction: Gemma 4's assistant, and a head inside a Qwen3.5. All are tiny, with random weights."""

import contextlib
import functools
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from edgespec import InputError
from edgespec.backends.base import FIRST_CAPACITY, prefill
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_drafter

from support.backends import backend_at
from support.drafting import (
    SAMPLINGS,
    accepted_and_rejected,
    left_the_trunk,
    record_kept_paths,
    start_rounds,
    tokens_of,
)
from support.tiny_families import PAIRS, write_gemma4, write_gemma4_assistant, write_qwen35

TEXT = np.random.default_rng(5).integers(3, 260, FIRST_CAPACITY + 20).tolist()
REFERENCE = json.loads((Path(__file__).parent / "reference" / "drafts.json").read_text())


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return functools.cache(lambda kind, weights="Q4_0": PAIRS[kind](tmp_path_factory.mktemp("heads"), weights))


@pytest.fixture
def open_pair(home):
    def opened(model, assistant, stock=False):
        verifier = closer.enter_context(contextlib.closing(backend_at(home, model, stock=stock)))
        return verifier, load_drafter(closer, LoadConfig(), assistant or "mtp", verifier)

    with contextlib.ExitStack() as closer:
        yield opened


def guesses(verifier, heads, length, depth=3):
    """The heads' logits along the text, from where the verifier stands."""
    if verifier.tokens != TEXT[:length]:
        prefill(verifier, TEXT[:length])
    return np.stack([heads.logits_after(TEXT[: length + 1 + step]).copy() for step in range(depth)])


@pytest.mark.parametrize("stock", [False, True], ids=["ours", "stock"])
@pytest.mark.parametrize("source", REFERENCE["drafts"])
def test_their_drafts_are_the_references(open_pair, written, source, stock):
    verifier, heads = open_pair(*written(source.partition(": ")[2], "F32"), stock)
    for length, wanted in enumerate(REFERENCE["drafts"][source], REFERENCE["first_length"]):
        context = REFERENCE["text"][: length + 1]
        prefill(verifier, context[:-1])
        for _ in wanted:
            context.append(int(heads.logits_after(context).argmax()))
        assert context[length + 1 :] == wanted


@pytest.mark.parametrize("kind", ["assistant", "inner"])
@pytest.mark.parametrize(("sampling", "k"), [("greedy", 3), ("seeded", None), ("penalised", 8)])
def test_their_drafts_are_accepted_and_rejected_and_change_no_token(open_pair, home, written, kind, sampling, k):
    with contextlib.closing(backend_at(home, written(kind)[0])) as alone:
        wanted = tokens_of(start_rounds(alone, None, TEXT[:20], 80, SAMPLINGS[sampling]))
    verifier, heads = open_pair(*written(kind))
    paths = record_kept_paths(verifier)
    rounds = list(start_rounds(verifier, heads, TEXT[:20], 80, SAMPLINGS[sampling], k=k))
    assert tokens_of(rounds) == wanted
    assert min(accepted_and_rejected([one for one in rounds if one.source == "drafter"])) > 3
    assert left_the_trunk(paths) == (k is None and kind == "assistant")
    assert verifier.inexact_reason == ""


@pytest.mark.parametrize("kind", ["assistant", "inner"])
def test_guesses_do_not_depend_on_how_the_verifier_got_there(open_pair, written, kind):
    wanted = guesses(*open_pair(*written(kind)), 33)
    verifier, heads = open_pair(*written(kind))
    guesses(verifier, heads, 40)
    guesses(verifier, heads, 30)
    if verifier.can_branch:
        verifier.verify([TEXT[30], 7, TEXT[31], 8, TEXT[32], 9], [-1, 0, 0, 2, 2, 4])
        verifier.keep([0, 2, 4])
    else:
        verifier.verify([*TEXT[30:33], 7, 8], range(-1, 4))
        verifier.keep(range(3))
    heads.logits_after([*TEXT[:34], 7, 8])  # another branch of the draft
    assert np.array_equal(guesses(verifier, heads, 33), wanted)
    assert np.array_equal(heads.logits_after(TEXT[:35]), wanted[1])


def test_a_saved_state_holds_what_an_inner_head_reads(open_pair, written):
    first, (verifier, heads) = open_pair(*written("inner")), open_pair(*written("inner"))
    prefill(first[0], TEXT[:30])
    verifier.restore(first[0].save(), TEXT[:30])
    assert np.array_equal(guesses(verifier, heads, 33), guesses(*first, 33))


@pytest.mark.parametrize("kind", ["assistant", "inner"])
def test_they_follow_a_cache_that_grows(open_pair, written, kind):
    growing, roomy = open_pair(*written(kind)), open_pair(*written(kind))
    roomy[0].reserve(len(TEXT))
    for length in (FIRST_CAPACITY - 2, FIRST_CAPACITY, FIRST_CAPACITY + 9):
        assert np.array_equal(guesses(*growing, length), guesses(*roomy, length))


@pytest.mark.parametrize("kind", ["assistant", "tied assistant", "inner", "inner with experts"])
def test_on_our_cache_and_packed_weights_they_agree_with_stock_kernels(open_pair, written, kind):
    wanted = guesses(*open_pair(*written(kind, "F16"), stock=True), 90)
    for _ in ("from the file", "from its packed copy"):
        logits = guesses(*open_pair(*written(kind, "F16")), 90)
        assert np.linalg.norm(logits - wanted) / np.linalg.norm(wanted) < 0.02


@pytest.mark.parametrize("kind", ["assistant", "inner"])
def test_either_may_be_closed_first(open_pair, written, kind):
    verifier, heads = open_pair(*written(kind))
    wanted = prefill(verifier, TEXT[:20]).copy()
    heads.close()
    assert np.array_equal(prefill(verifier, TEXT[:20]), wanted)
    verifier, heads = open_pair(*written(kind))
    verifier.close()
    heads.close()


def test_heads_that_dont_fit_are_refused(open_pair, written, tiny, tmp_path):
    gemma, assistant = written("assistant")
    wider = write_gemma4_assistant(tmp_path / "wider.gguf", gemma, hidden=128)
    for pair, message in [
        ((tiny(), assistant), "gemma4-assistant and llama"),
        ((gemma, wider), "another size .hidden state: 128, not 64"),
        ((assistant, None), "give it to --draft"),
        ((write_gemma4(tmp_path / "gemma.gguf"), None), "no multi-token-prediction heads"),
        ((write_qwen35(tmp_path / "qwen.gguf"), None), "no multi-token-prediction heads"),
    ]:
        with pytest.raises(InputError, match=message):
            open_pair(*pair)


@pytest.mark.parametrize("kind", ["assistant", "inner with experts"])
def test_replies_take_turns_on_an_engine_with_heads_up_to_its_context(load, written, kind):
    model, assistant = written(kind)
    prompts, options = ("Aphids.", "Thrips on leaves."), {"temperature": 0.7, "seed": 2}
    plain, engine = load(model, draft="none", context=96), load(model, draft=assistant or "mtp", k=3, context=96)
    replies = [engine.generate(prompt, **options) for prompt in prompts]
    list(itertools.zip_longest(*replies))
    for prompt, reply in zip(prompts, replies, strict=True):
        assert reply.tokens == plain.generate(prompt, **options).tokens
        assert (reply.finish_reason, reply.stats.exact) == ("length", True)
        assert 0 < reply.stats.accepted < reply.stats.drafted
