"""`edgespec.load` and `Engine.generate`, as a program uses them."""

import itertools
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import edgespec
from edgespec import EdgespecError, InputError
from edgespec.backends.llama.backend import DEFAULT_CONTEXT, LlamaBackend

from support.tiny_models import base_tokens

NOTE = "Block 4: aphids on 12 of 50 leaves, two ladybirds."
SAMPLINGS = {
    "greedy": {},
    "seeded": {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.02, "seed": 5},
    "penalised": {"repeat_penalty": 1.3, "presence_penalty": 0.2, "frequency_penalty": 0.1},
}


def digits(count):
    """A raw prompt of exactly this many tokens."""
    return "".join(map(str, np.random.default_rng(count).integers(10, size=count)))


@pytest.fixture
def drafting(load, fair_drafter):
    return load(draft=fair_drafter, k=3)


@pytest.fixture
def plain(load):
    engine = load(draft="none", memory=False)
    return lambda prompt, count, **options: engine.generate(prompt, max_tokens=count, **options).tokens


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
@pytest.mark.parametrize(("k", "threads"), [(1, 1), (3, 2), (7, 1), (31, 1), ("auto", 1), ("auto", 2)])
def test_tokens_are_those_of_plain_decoding_cold_or_reused(load, fair_drafter, plain, clock, k, threads, sampling):
    engine, prompt = load(draft=fair_drafter, k=k, threads=threads), NOTE * 12
    cold, reused = (engine.generate(prompt, max_tokens=60, **sampling) for _ in range(2))
    assert cold.tokens == reused.tokens == plain(prompt, 60, **sampling)
    assert (cold.stats.cached_tokens, reused.stats.cached_tokens) == (0, cold.stats.prompt_tokens - 1)
    assert cold.stats.exact
    assert 0 < cold.stats.accepted < cold.stats.drafted


def test_auto_beats_every_fixed_k_and_owes_that_to_trees(load, fair_drafter, clock):
    def seconds(k, trees=True):
        engine = load(draft=fair_drafter, k=k, memory=False)
        engine.core.verifier.can_branch &= trees
        replies = (engine.generate(digits(length), raw=True, max_tokens=100) for length in (10, 20, 30))
        return sum(reply.stats.decode_seconds for reply in replies)

    with_trees = seconds("auto")
    assert with_trees < 0.92 * seconds("auto", trees=False)
    assert with_trees < min(seconds(k) for k in (0, 2, 4, 8))


def test_the_statistics_add_up(drafting):
    stats = drafting.generate(digits(30), raw=True, max_tokens=50).stats
    assert (stats.prompt_tokens, stats.completion_tokens, stats.seed) == (30, 50, None)
    assert stats.completion_tokens == 1 + stats.rounds + stats.accepted
    assert stats.rounds == sum(stats.k_counts.values())
    assert stats.drafted == sum(k * rounds for k, rounds in stats.k_counts.items())


def test_a_reply_can_be_streamed_again_and_says_where_each_piece_came_from(drafting):
    reply = drafting.generate(NOTE, max_tokens=80)
    pieces = list(reply)
    assert list(reply) == pieces
    assert "".join(pieces) == reply.text
    assert {piece.origin for piece in pieces} == {"drafted", "corrected", "verifier"}


def test_a_reply_without_a_seed_reports_the_one_that_repeats_it(drafting):
    first, second = (drafting.generate(NOTE, max_tokens=30, temperature=2.0) for _ in range(2))
    assert first.tokens != second.tokens
    assert drafting.generate(NOTE, max_tokens=30, temperature=2.0, seed=first.stats.seed).tokens == first.tokens


def test_text_and_a_system_option_mean_the_same_as_messages(plain):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": NOTE}]
    assert plain(NOTE, 20, system="Be brief.") == plain(messages, 20) != plain(NOTE, 20)


def test_a_bad_drafter_gives_exactly_the_tokens_asked_for(load, tiny, plain):
    engine, wanted = load(draft=tiny(seed=9), k=7, memory=False), plain(NOTE, 20)
    replies = [engine.generate(NOTE, max_tokens=cap) for cap in range(1, 21)]
    assert [reply.tokens for reply in replies] == [wanted[:cap] for cap in range(1, 21)]
    assert {reply.finish_reason for reply in replies} == {"length"}
    assert replies[-1].stats.drafted > 5 * replies[-1].stats.accepted


@pytest.mark.parametrize(
    ("context", "length", "advice"), [(64, 64, "raise"), (64, 90, "raise"), (None, 2100, "shorten")]
)
def test_a_prompt_too_long_for_the_context_is_refused_with_both_numbers(load, context, length, advice):
    with pytest.raises(InputError, match=f"{length} tokens.* {context or 2048}.*{advice}"):
        load(context=context).generate(digits(length), raw=True)


@pytest.mark.parametrize(("context", "room"), [(16, 15), (64, 1), (64, 2), (256, 2), (256, 40)])
def test_a_reply_goes_on_to_the_end_of_the_context(load, fair_drafter, plain, context, room):
    prompt = digits(context - room)
    reply = load(draft=fair_drafter, k=31, context=context).generate(prompt, raw=True, max_tokens=500)
    assert (reply.tokens, reply.finish_reason) == (plain(prompt, room, raw=True), "length")


@pytest.mark.parametrize("length", [20, 60])
def test_a_drafter_with_a_shorter_context_stops_and_the_reply_goes_on(load, tiny, plain, length):
    reply = load(draft=tiny(context=40), k=3).generate(digits(length), raw=True, max_tokens=50)
    assert reply.tokens == plain(digits(length), 50, raw=True)
    assert reply.stats.accepted > 0 or length > 40


@pytest.mark.parametrize("length", [DEFAULT_CONTEXT - 20, DEFAULT_CONTEXT + 300], ids=["in the reply", "in the prompt"])
def test_the_context_grows_when_a_request_needs_more(load, tiny, length):
    model, options = tiny(context=8192), {"raw": True, "max_tokens": 60}
    reply = load(model, draft=tiny(context=8192, weights="Q8_0"), k=5).generate(digits(length), **options)
    assert reply.tokens == load(model, draft="none", context=4096).generate(digits(length), **options).tokens
    assert reply.stats.exact
    assert 0 < reply.stats.accepted < reply.stats.drafted


def test_a_long_context_makes_no_array_of_context_by_vocabulary(load, tiny):
    model, prompt = tiny(context=8192, layers=1, vocab_padding=8000), digits(8000)
    tracemalloc.start()
    try:
        stats = load(model, draft="memory", k=3, context=8192).generate(prompt, raw=True, max_tokens=8).stats
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert stats.completion_tokens == 8
    assert peak < 4 * 8000 * (8000 + len(base_tokens())) / 10


def test_a_reply_cancelled_from_another_thread_mid_round_leaves_the_engine_as_new(drafting, plain, monkeypatch):
    reply, verify, passes = drafting.generate(NOTE, max_tokens=500), LlamaBackend.verify, itertools.count(1)

    def verify_while_cancelled(backend, tokens, parents):
        if next(passes) == 5:
            canceller = threading.Thread(target=reply.cancel)
            canceller.start()
            canceller.join()
        return verify(backend, tokens, parents)

    monkeypatch.setattr(LlamaBackend, "verify", verify_while_cancelled)
    assert (reply.finish_reason, reply.stats.rounds) == ("cancelled", 5)
    wanted = plain(NOTE, 60)
    assert reply.tokens == wanted[: len(reply.tokens)]
    assert drafting.generate(NOTE, max_tokens=60).tokens == wanted


@pytest.mark.parametrize("step", ["feed", "verify", "keep"])
def test_an_interrupt_in_mid_round_leaves_the_engine_as_new(drafting, plain, monkeypatch, step):
    reply, original, calls = drafting.generate(NOTE, max_tokens=500), getattr(LlamaBackend, step), itertools.count(1)

    def interrupted(*arguments):
        result = original(*arguments)
        if next(calls) == 6:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(LlamaBackend, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        list(reply)
    assert reply.finish_reason == "cancelled"
    assert drafting.generate(NOTE, max_tokens=60).tokens == plain(NOTE, 60)


def test_a_reply_cancelled_before_it_starts_is_empty(drafting):
    reply = drafting.generate(NOTE)
    reply.cancel()
    assert (reply.text, reply.tokens, reply.finish_reason) == ("", [], "cancelled")


def test_a_reply_that_never_ran_still_names_the_kernels(drafting):
    reply, finished = drafting.generate(NOTE), drafting.generate(NOTE, max_tokens=1).stats
    reply.cancel()
    assert (reply.stats.kernels, reply.stats.exact) == (finished.kernels, True)


def test_cancelling_a_finished_reply_changes_nothing(drafting):
    reply = drafting.generate(NOTE, max_tokens=5)
    text = reply.text
    reply.cancel()
    assert (reply.text, reply.finish_reason) == (text, "length")


def test_replies_read_in_turns_do_not_disturb_each_other(drafting, plain):
    prompts = [NOTE, NOTE + " Rain.", "Block 9: clean."]
    replies = [drafting.generate(prompt, max_tokens=40) for prompt in prompts]
    assert len(list(itertools.zip_longest(*replies))) > 10
    assert [reply.tokens for reply in replies] == [plain(prompt, 40) for prompt in prompts]


def test_threads_can_share_an_engine_and_a_reply(drafting, plain):
    prompts = [f"{NOTE} Row {row}." for row in range(6)]
    shared = drafting.generate(NOTE, max_tokens=100)
    with ThreadPoolExecutor(4) as pool:
        texts = [pool.submit(lambda: shared.text) for _ in range(2)]
        tokens = list(pool.map(lambda prompt: drafting.generate(prompt, max_tokens=30).tokens, prompts))
    assert tokens == [plain(prompt, 30) for prompt in prompts]
    assert [text.result() for text in texts] == [drafting.generate(NOTE, max_tokens=100).text] * 2


def test_closing_cancels_unfinished_replies_and_refuses_new_ones(drafting):
    finished, started, waiting = (drafting.generate(NOTE, max_tokens=cap) for cap in (5, 500, 500))
    text, first = finished.text, next(iter(started))
    drafting.close()
    drafting.close()
    assert (finished.text, finished.finish_reason) == (text, "length")
    assert (started.finish_reason, waiting.finish_reason) == ("cancelled", "cancelled")
    assert started.text.startswith(first)
    with pytest.raises(EdgespecError, match="closed"):
        drafting.generate(NOTE)


@pytest.mark.parametrize(
    "options",
    [
        {"max_tokens": 0},
        {"max_tokens": 2.5},
        {"max_tokens": True},
        {"temperature": -1},
        {"temperature": float("nan")},
        {"temperature": 10**400},
        {"temperature": "hot"},
        {"top_k": -2},
        {"top_p": 1.5},
        {"min_p": None},
        {"repeat_penalty": 0},
        {"presence_penalty": float("inf")},
        {"seed": 2**64},
        {"seed": "1"},
        {"stop": [""]},
        {"stop": [3]},
        {"stop": 3},
        {"system": 3},
        {"thinking": 1},
        {"thinking": False, "raw": True},
        {"thinking": "hard"},
        {"system": "Be brief.", "raw": True},
    ],
    ids=lambda options: str(options)[:40],
)
def test_a_nonsense_option_raises_at_once_and_is_named(load, options):
    with pytest.raises(InputError, match=next(iter(options))):
        load(draft="none").generate(NOTE, **options)


def test_numpy_numbers_are_numbers(plain):
    options = {"temperature": np.float32(0.5), "top_k": np.int64(9), "seed": np.int32(-3)}
    assert plain(NOTE, np.int8(20), **options) == plain(NOTE, 20, temperature=0.5, top_k=9, seed=-3)


@pytest.mark.parametrize(
    ("prompt", "raw"),
    [
        (None, False),
        (b"note", False),
        ([], False),
        (["note"], False),
        ([{"role": "user"}], False),
        ([{"role": "wizard", "content": "note"}], False),
        ([{"role": "user", "content": None}], False),
        ("half a pair \ud83d", False),
        ("", True),
        ([{"role": "user", "content": "note"}], True),
    ],
    ids=ascii,
)
def test_a_nonsense_prompt_raises_at_once(load, prompt, raw):
    with pytest.raises(InputError, match=r"prompt|message"):
        load(draft="none").generate(prompt, raw=raw)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 32},
        {"k": "many"},
        {"k": 3, "draft": "none"},
        {"draft": None},
        {"threads": 0},
        {"context": 3},
        {"context": 4096},
        {"kernels": "fast"},
        {"backend": "abacus"},
        {"remember": True, "memory": False},
    ],
    ids=str,
)
def test_a_nonsense_load_option_is_named(load, options):
    with pytest.raises(InputError, match=next(iter(options))):
        load(**options)


def test_every_public_name_exists_and_errors_share_a_base():
    assert all(callable(getattr(edgespec, name)) for name in edgespec.__all__)
    assert issubclass(InputError, EdgespecError)
