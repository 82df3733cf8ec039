"""A drafter's view of a long prompt."""

import pytest

from edgespec.drafters.window import RECENT_TOKENS

SYSTEM, LONG = "Answer at length. " * 4, "".join(f"{number * 7919 % 1000} " for number in range(350))


@pytest.mark.parametrize("options", [{}, {"temperature": 0.9, "seed": 3, "repeat_penalty": 1.3}], ids=str)
def test_it_reads_the_system_prompt_and_the_end_and_guesses_with_the_verifiers_noise(load, tiny, options):
    # This model ignores all but the last token, so as its own drafter it is right whatever it is shown.
    model = tiny(successors=((5, 6),))
    engine = load(model, draft=model, k=1)
    reply = engine.generate(LONG, system=SYSTEM, max_tokens=40, **options)
    assert reply.tokens == load(model, draft="none").generate(LONG, system=SYSTEM, max_tokens=40, **options).tokens
    assert reply.stats.accepted >= 0.9 * reply.stats.drafted > 10
    shown, whole = engine.core.drafter.backend.tokens, engine.core.verifier.tokens
    assert RECENT_TOKENS < len(shown) - len(SYSTEM) < 2 * RECENT_TOKENS < len(whole)
    assert shown[:60] == whole[:60]
    assert shown[-RECENT_TOKENS:-45] in [whole[end - RECENT_TOKENS + 45 : end] for end in range(len(whole))]
