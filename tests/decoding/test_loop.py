"""The loop, on a back end whose logits depend on its whole cache, so that any wrong rewind changes the output."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgespec.backends.base import MAX_WIDTH, shared_length
from edgespec.decoding.sampler import Sampler
from edgespec.drafters.base import DraftRequest
from edgespec.drafters.model import ModelDrafter

from support.drafting import (
    GREEDY,
    SAMPLINGS,
    accepted_and_rejected,
    left_the_trunk,
    record_kept_paths,
    start_rounds,
    tokens_of,
)

VOCABULARY = 40
PROMPT = [5, 9, 2, 30, 11, 5, 9, 17, 21, 3]


def noise(tokens, salt):
    return np.random.default_rng([salt, len(tokens), *tokens]).standard_normal(VOCABULARY, dtype=np.float32)


def truth(tokens):
    return 2 * noise(tokens, 0)


DRAFTERS = {
    "perfect": truth,
    "wrong": lambda tokens: -20 * truth(tokens),
    "random": lambda tokens: 2 * noise(tokens, 1),
    "fair": lambda tokens: truth(tokens) + 0.7 * noise(tokens, 1),
}


class FakeBackend:
    batch_size, max_width = 4, MAX_WIDTH
    path = profile = None
    widths, plain_reason = (), ""

    def __init__(self, logits_after=truth, *, context_limit=1000, can_branch=False, can_rewind=True):
        self.logits_after, self.context_limit = logits_after, context_limit
        self.can_branch, self.can_rewind = can_branch, can_rewind
        self.tokenizer = SimpleNamespace(size=VOCABULARY)
        self.tokens, self.fed = [], 0

    def reserve(self, length):
        assert length <= self.context_limit

    def feed(self, tokens):
        assert 0 < len(tokens) <= min(self.batch_size, self.context_limit - len(self.tokens))
        self.tokens.extend(tokens)
        self.fed += len(tokens)
        return self.logits_after(self.tokens)

    def verify(self, tokens, parents):
        assert len(tokens) <= min(MAX_WIDTH, self.context_limit - len(self.tokens))
        assert self.can_branch or list(parents) == list(range(-1, len(tokens) - 1))
        self.parents, self.branches = parents, []
        for token, parent in zip(tokens, parents, strict=True):
            self.branches.append([*(self.branches[parent] if parent >= 0 else self.tokens), token])
        return np.stack([self.logits_after(branch) for branch in self.branches])

    def keep(self, rows):
        assert [self.parents[row] for row in rows] == [-1, *rows[:-1]]
        self.tokens = self.branches[rows[-1]]

    def rewind(self, length):
        assert length <= len(self.tokens)
        assert self.can_rewind or length in (0, len(self.tokens))
        del self.tokens[length:]


def expected(prompt, count, sampling=GREEDY):
    context, sampler = list(prompt), Sampler(sampling, len(prompt))
    for _ in range(count):
        context.append(sampler.pick(truth(context), context))
    return context[len(prompt) :]


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
@pytest.mark.parametrize(("k", "trees"), [(1, False), (3, False), (7, False), (None, False), (None, True)])
@pytest.mark.parametrize("drafter", DRAFTERS)
def test_drafts_never_change_the_tokens(drafter, k, trees, sampling):
    verifier = FakeBackend(can_branch=trees)
    rounds = list(start_rounds(verifier, FakeBackend(DRAFTERS[drafter]), PROMPT, 60, sampling, k=k))
    assert tokens_of(rounds) == expected(PROMPT, 60, sampling)
    assert verifier.fed == len(PROMPT)
    accepted, rejected = accepted_and_rejected(rounds)
    assert accepted > 10 or drafter in ("wrong", "random")
    assert rejected > 0 or drafter == "perfect"


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
def test_a_runner_up_in_a_tree_can_be_accepted(sampling):
    verifier = FakeBackend(can_branch=True)
    paths = record_kept_paths(verifier)
    rounds = start_rounds(verifier, FakeBackend(DRAFTERS["fair"]), PROMPT, 80, sampling)
    assert tokens_of(rounds) == expected(PROMPT, 80, sampling)
    assert left_the_trunk(paths)


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
def test_siblings_are_expanded_in_one_pass_of_a_drafter_that_takes_trees(sampling):
    steps = {}
    for trees in (True, False):
        drafter = FakeBackend(DRAFTERS["fair"], can_branch=trees)
        rounds = list(start_rounds(FakeBackend(can_branch=True), drafter, PROMPT, 80, sampling))
        assert tokens_of(rounds) == expected(PROMPT, 80, sampling)
        steps[trees] = sum(one.steps for one in rounds)
    assert steps[True] < 0.8 * steps[False]


@given(st.lists(st.lists(st.integers(0, 2), max_size=12), min_size=1, max_size=5), st.booleans(), st.integers(0, 9))
def test_nodes_expanded_together_get_the_guesses_that_each_gets_alone(paths, trees, held):
    drafter, rank = ModelDrafter(FakeBackend(can_branch=trees)), Sampler(GREEDY, 0).rank
    drafter.logits_after([*PROMPT[:held], 0])
    contexts = [PROMPT + path for path in paths]
    assert drafter.expand(contexts, DraftRequest(rank)) == [rank(truth(context), context) for context in contexts]
    assert drafter.lag([*contexts[0], 1]) == 1


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
def test_a_perfect_drafter_shares_the_verifiers_noise_and_penalties(sampling):
    rounds = list(start_rounds(FakeBackend(), FakeBackend(), PROMPT, 81, sampling, k=3))
    accepted, rejected = accepted_and_rejected(rounds)
    assert accepted > 3 * rejected  # memory may still overrule it


def test_a_fixed_k_drafts_that_many_until_the_cap_is_near():
    rounds = list(start_rounds(FakeBackend(), FakeBackend(DRAFTERS["wrong"]), PROMPT, 30, k=5))
    assert {one.drafted for one in rounds[1:-5]} == {5}
    assert rounds[0].drafted == 0


def test_each_token_says_where_it_came_from():
    rounds = list(start_rounds(FakeBackend(), FakeBackend(DRAFTERS["fair"]), PROMPT, 60, k=2))
    seen = {tuple(map(one.origin, range(len(one.tokens)))) for one in rounds if one.drafted == 2}
    assert seen == {("corrected",), ("drafted", "corrected"), ("drafted", "drafted", "verifier")}


@pytest.mark.parametrize("drafter", ["wrong", "perfect"])
@pytest.mark.parametrize("k", [7, None])
def test_every_small_cap_gives_exactly_that_many_tokens(drafter, k):
    for cap in range(1, 21):
        rounds = start_rounds(FakeBackend(can_branch=True), FakeBackend(DRAFTERS[drafter]), PROMPT, cap, k=k)
        assert tokens_of(rounds) == expected(PROMPT, cap)


def test_a_useless_drafter_is_soon_left_alone():
    drafter = FakeBackend(DRAFTERS["wrong"])
    calls, feed = [], drafter.feed
    drafter.feed = lambda tokens: (calls.append(len(drafter.tokens)), feed(tokens))[1]
    assert tokens_of(start_rounds(FakeBackend(), drafter, PROMPT, 300, step=0.2)) == expected(PROMPT, 300)
    assert calls
    assert sum(position > 150 for position in calls) < 30


def test_a_slow_drafter_never_reads_the_prompt_of_a_short_reply():
    drafter = FakeBackend()
    assert tokens_of(start_rounds(FakeBackend(), drafter, PROMPT * 20, 20, step=0.9)) == expected(PROMPT * 20, 20)
    assert drafter.fed == 0


@pytest.mark.parametrize(("limit", "is_asked"), [(len(PROMPT) - 2, False), (len(PROMPT) + 9, True)])
def test_generation_goes_on_past_the_drafters_context(limit, is_asked):
    drafter = FakeBackend(context_limit=limit)
    assert tokens_of(start_rounds(FakeBackend(), drafter, PROMPT, 40, k=4)) == expected(PROMPT, 40)
    assert bool(drafter.fed) == is_asked


def test_a_token_that_only_the_drafter_has_is_never_verified():
    def padded(tokens):
        return np.append(truth(tokens), np.float32(9))

    verifier = FakeBackend(lambda tokens: truth(tokens) if max(tokens) < VOCABULARY else pytest.fail("unknown token"))
    rounds = list(start_rounds(verifier, FakeBackend(padded), PROMPT, 30, k=3))
    assert tokens_of(rounds) == expected(PROMPT, 30)
    assert accepted_and_rejected(rounds)[0] > 0


def test_only_the_new_part_of_a_prompt_is_fed():
    verifier = FakeBackend()
    reply = tokens_of(start_rounds(verifier, None, PROMPT, 10))
    follow_up, verifier.fed = [*PROMPT, *reply[:6], 39, 38, 37], 0
    assert tokens_of(start_rounds(verifier, None, follow_up, 10)) == expected(follow_up, 10)
    assert verifier.fed == 3


@pytest.mark.parametrize("can_rewind", [True, False])
def test_replies_can_take_turns_on_one_verifier(can_rewind):
    verifier = FakeBackend(can_branch=can_rewind, can_rewind=can_rewind)
    drafter = FakeBackend(DRAFTERS["fair"]) if can_rewind else None
    prompts = [PROMPT, PROMPT, [*PROMPT[:6], 1, 1]]
    turns = list(itertools.zip_longest(*(start_rounds(verifier, drafter, prompt, 25) for prompt in prompts)))
    for prompt, rounds in zip(prompts, zip(*turns, strict=True), strict=True):
        assert tokens_of(filter(None, rounds)) == expected(prompt, 25)


def test_cancelling_stops_a_prompt_between_batches():
    verifier = FakeBackend()
    assert not list(start_rounds(verifier, None, PROMPT, 10, cancelled=lambda: verifier.fed > 0))
    assert verifier.fed == verifier.batch_size
    assert tokens_of(start_rounds(verifier, None, PROMPT, 10)) == expected(PROMPT, 10)


@settings(max_examples=60)
@given(
    prompt=st.lists(st.integers(0, 3), min_size=1, max_size=20),
    room=st.integers(1, 20),
    k=st.none() | st.integers(1, MAX_WIDTH - 1),
    trees=st.booleans(),
    drafter=st.sampled_from(sorted(DRAFTERS)),
    sampling=st.sampled_from(list(SAMPLINGS.values())),
)
def test_a_reply_fills_the_context_and_no_draft_overflows_it(prompt, room, k, trees, drafter, sampling):
    limit = len(prompt) + room
    verifier = FakeBackend(context_limit=limit, can_branch=trees)
    rounds = start_rounds(verifier, FakeBackend(DRAFTERS[drafter], context_limit=limit), prompt, room, sampling, k=k)
    assert tokens_of(rounds) == expected(prompt, room, sampling)


@pytest.mark.parametrize("shared", [0, 1, 31, 32, 33, 67, 68, 69, 99, 100])
def test_the_shared_prefix_is_found_wherever_two_contexts_part(shared):
    first = list(range(100))
    assert shared_length(first, [*first[:shared], -1, *first[shared + 1 :]]) == shared
    assert shared_length(first, first[:shared]) == shared
