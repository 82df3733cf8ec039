"""The sampler, against a plain statement of what it should do."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edgespec.decoding.sampler import Sampler, Sampling, gumbel_noise

VOCABULARY = 30


def plain_pick(logits, context, reply_start, sampling):
    """The manual's order: penalties, temperature, min-p, top-k, top-p."""
    scores, reply = [float(logit) for logit in logits], context[reply_start:]
    for token in set(reply):
        scores[token] *= 1 / sampling.repeat_penalty if scores[token] > 0 else sampling.repeat_penalty
        scores[token] -= sampling.presence_penalty + sampling.frequency_penalty * reply.count(token)
    ranked = sorted(range(len(scores)), key=lambda token: -scores[token])
    if not sampling.temperature:
        return ranked[0]
    gaps = (np.array(scores) - scores[ranked[0]]) / sampling.temperature
    ranked = [token for token in ranked if np.exp(gaps[token]) >= sampling.min_p][: sampling.top_k or None]
    chances = np.exp(gaps[ranked]) / np.exp(gaps[ranked]).sum()
    kept = [token for at, token in enumerate(ranked) if not at or chances[:at].sum() < sampling.top_p]
    return kept[np.argmax(gaps[kept] + gumbel_noise(sampling.seed, len(context), np.array(kept)))]


@settings(max_examples=150)
@given(
    source=st.integers(0, 2**32),
    context=st.lists(st.integers(0, VOCABULARY - 1), min_size=1, max_size=20),
    reply_start=st.integers(1, 10),
    sampling=st.builds(
        Sampling,
        temperature=st.sampled_from([0, 0.01, 0.7, 1, 100]),
        top_k=st.integers(0, VOCABULARY + 1),
        top_p=st.sampled_from([0, 0.3, 0.9, 1]),
        min_p=st.sampled_from([0, 0.05, 0.5, 1]),
        repeat_penalty=st.sampled_from([1, 0.5, 1.5]),
        presence_penalty=st.sampled_from([0, -2, 2]),
        frequency_penalty=st.sampled_from([0, -1, 1]),
        seed=st.integers(-(2**63), 2**64 - 1),
    ),
)
def test_the_sampler_picks_what_the_manual_says(source, context, reply_start, sampling):
    logits = 3 * np.random.default_rng(source).standard_normal(VOCABULARY, dtype=np.float32)
    before = logits.copy()
    assert Sampler(sampling, reply_start).pick(logits, context) == plain_pick(logits, context, reply_start, sampling)
    assert np.array_equal(logits, before)
