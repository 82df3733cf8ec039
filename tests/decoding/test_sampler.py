"""Sampled tokens follow the verifier's distribution. Seeds are fixed, so each statistic is the same in every run."""

import collections
import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from edgespec import EdgespecError
from edgespec.backends.base import prefill
from edgespec.backends.llama.backend import LlamaBackend
from edgespec.decoding.sampler import Sampler, Sampling
from edgespec.kernels.library import chosen_set

from support.tiny_models import byte_ids

LOGITS = (1.5 * np.random.default_rng(0).standard_normal(24)).astype(np.float32)
PROMPT, REPLY = [int(LOGITS.argmax())] * 3, [6, 7, 7, 7, 12, 21]
DRAWS = 4000
PLAUSIBLE, IMPOSSIBLE = 1e-3, 1e-6


def penalised(logits, reply, repeat_penalty=1.0, presence_penalty=0.0, frequency_penalty=0.0):
    scores = [float(logit) for logit in logits]
    for token, count in collections.Counter(reply).items():
        scores[token] = scores[token] / repeat_penalty if scores[token] > 0 else scores[token] * repeat_penalty
        scores[token] -= presence_penalty + count * frequency_penalty
    return scores


def distribution(logits, reply=(), *, temperature, top_k=0, top_p=1.0, min_p=0.0, **penalties):
    """Each token's chance, by the textbook: penalties, temperature, min-p, top-k, then top-p."""
    scores = penalised(logits, reply, **penalties)
    weights = [math.exp((score - max(scores)) / temperature) for score in scores]
    ranked = sorted((token for token, weight in enumerate(weights) if weight >= min_p), key=lambda t: -weights[t])
    ranked = ranked[: top_k or None]
    kept, needed = {}, top_p * sum(weights[token] for token in ranked)
    for token in ranked:
        kept[token] = weights[token]
        if sum(kept.values()) >= needed:
            break
    return {token: weight / sum(kept.values()) for token, weight in kept.items()}


def p_value(draws, chances):
    """Pearson's chi-square test, with the rarest outcomes pooled until five are expected."""
    counts = collections.Counter(draws)
    assert counts.keys() <= chances.keys()
    observed, expected = [0], [0.0]
    for outcome in sorted(chances, key=chances.get):
        if expected[-1] >= 5:
            observed.append(0)
            expected.append(0.0)
        observed[-1] += counts[outcome]
        expected[-1] += chances[outcome] * len(draws)
    result = stats.chisquare(observed, expected)
    print(f"{len(draws)} draws: chi-square {result.statistic:.1f}, {len(observed) - 1} d.f., p {result.pvalue:.2g}")
    return result.pvalue


def draw(seed, context=PROMPT + REPLY, **settings):
    return Sampler(Sampling(seed=seed, **settings), len(PROMPT)).pick(LOGITS, context)


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 1.0},
        {"temperature": 0.4},
        {"temperature": 3.0},
        {"temperature": 1.0, "top_k": 5},
        {"temperature": 1.5, "top_p": 0.7},
        {"temperature": 0.8, "min_p": 0.1},
        {"temperature": 2.0, "top_k": 12, "top_p": 0.8, "min_p": 0.15},
        {"temperature": 1.0, "repeat_penalty": 1.8, "presence_penalty": 0.4, "frequency_penalty": -0.3},
    ],
    ids=str,
)
def test_picks_over_seeds_follow_the_distribution(settings):
    draws = [draw(seed, **settings) for seed in range(DRAWS)]
    assert p_value(draws, distribution(LOGITS, REPLY, **settings)) > PLAUSIBLE


def test_the_test_notices_a_temperature_that_is_a_fifth_too_high():
    draws = [draw(seed, temperature=1.2) for seed in range(DRAWS)]
    assert p_value(draws, distribution(LOGITS, temperature=1.0)) < IMPOSSIBLE


@pytest.mark.parametrize("neighbour", ["position", "seed"])
def test_neighbouring_draws_are_independent(neighbour):
    def pair(index):
        if neighbour == "seed":
            return [draw(2 * index + step, temperature=1.0) for step in (0, 1)]
        return [draw(0, range(2 * index + step), temperature=1.0) for step in (0, 1)]

    single = distribution(LOGITS, temperature=1.0)
    joint = {(first, second): single[first] * single[second] for first in single for second in single}
    assert p_value([tuple(pair(index)) for index in range(DRAWS)], joint) > PLAUSIBLE


@given(
    reply=st.lists(st.integers(0, len(LOGITS) - 1), max_size=40),
    repeat_penalty=st.sampled_from([0.5, 1.0, 1.3, 4.0]),
    presence_penalty=st.sampled_from([-1.0, 0.0, 0.7]),
    frequency_penalty=st.sampled_from([-0.4, 0.0, 0.9]),
    shift=st.sampled_from([0, -5]),
)
def test_penalties_count_the_reply_and_not_the_prompt(reply, shift, **penalties):
    logits = LOGITS + shift
    picked = Sampler(Sampling(**penalties), len(PROMPT)).pick(logits, PROMPT + reply)
    assert picked == np.argmax(penalised(LOGITS + shift, reply, **penalties))
    assert np.array_equal(logits, LOGITS + shift)


@pytest.mark.parametrize("narrowest", [{"top_k": 1}, {"top_p": 0.0}, {"min_p": 1.0}, {"temperature": 1e-300}], ids=str)
def test_the_narrowest_filters_are_greedy(narrowest):
    assert {draw(seed, **{"temperature": 5.0} | narrowest) for seed in range(50)} == {LOGITS.argmax()}


def test_a_drafters_first_guess_is_the_pick_that_its_logits_would_give():
    for seed in range(100):
        sampler = Sampler(Sampling(temperature=1.0, top_p=0.9, presence_penalty=1.0, seed=seed), len(PROMPT))
        assert sampler.rank(LOGITS, PROMPT + REPLY, 3)[0][0] == sampler.pick(LOGITS, PROMPT + REPLY)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_logits_that_are_not_numbers_raise_in_the_verifier_and_silence_the_drafter(value):
    sampler, logits = Sampler(Sampling(temperature=1.0), 0), np.append(LOGITS, np.float32(value))
    with pytest.raises(EdgespecError, match="damaged"):
        sampler.pick(logits, [])
    assert sampler.rank(logits, [], 3) == []


def sequence_chances(path, prompt, length, **settings):
    with contextlib.closing(LlamaBackend(path, kernels=chosen_set(), threads=1, context=64)) as backend:
        chances = {(): 1.0}
        for _ in range(length):
            chances = {
                (*reply, token): chance * step
                for reply, chance in chances.items()
                for token, step in distribution(prefill(backend, [*prompt, *reply]), **settings).items()
            }
    return chances


def test_drafted_replies_follow_the_verifiers_joint_distribution(load, tiny, fair_drafter):
    engine, settings = load(draft=fair_drafter, k=2, memory=False, context=64), {"temperature": 1.0, "top_k": 4}
    # The second and third tokens are drafted; the last of a reply never is.
    replies = [engine.generate("Aphids", raw=True, max_tokens=4, seed=seed, **settings) for seed in range(2000)]
    draws = [tuple(reply.tokens[:3]) for reply in replies]
    accepted = collections.Counter(reply.stats.accepted for reply in replies)
    print("replies by the number of drafted tokens accepted:", dict(accepted))
    assert min(accepted[count] for count in (0, 1, 2)) > 20

    prompt = byte_ids("Aphids")
    assert p_value(draws, sequence_chances(tiny(), prompt, 3, **settings)) > PLAUSIBLE
    assert p_value(draws, sequence_chances(tiny(), prompt, 3, temperature=0.7, top_k=4)) < IMPOSSIBLE
