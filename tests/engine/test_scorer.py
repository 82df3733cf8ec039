"""The verifier's probabilities for given texts, against feeding those texts a token at a time."""

import math
import random
import threading

import numpy as np
import pytest

from edgespec import EdgespecError, InputError
from edgespec.backends.base import prefill
from edgespec.engine.scorer import REACH, log_softmax
from edgespec.errors import Cancelled

CONTEXT = list(range(40, 60))


def slowly(backend, option):
    steps = (log_softmax(prefill(backend, CONTEXT + option[:depth]))[token] for depth, token in enumerate(option))
    return sum(map(float, steps))


@pytest.mark.parametrize("branching", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_options_get_their_true_probabilities_unless_they_are_out_of_reach(load, branching, seed):
    scorer, draw = load(draft="none").scorer(), random.Random(seed)
    scorer.backend.can_branch = branching
    length = 14 if seed == 0 else 3
    options = [[draw.randrange(70, 74) for _ in range(draw.randint(length - 1, length))] for _ in range(25)]
    truths = [slowly(scorer.backend, option) for option in options]
    wanted = [truth if truth >= max(truths) - REACH else -math.inf for truth in truths]
    assert -math.inf in wanted
    assert scorer.choose(CONTEXT, options) == pytest.approx(wanted)


@pytest.mark.parametrize("seed", range(4))
def test_a_pick_is_greedy_decoding_held_to_the_options_whatever_the_guess(load, seed):
    scorer, draw = load(draft="none").scorer(), random.Random(seed)
    options = [[*one] for one in {tuple(draw.randrange(70, 73) for _ in range(6)) for _ in range(200)}]
    left, path = options, []
    while len(left) > 1:
        logits = prefill(scorer.backend, CONTEXT + path)
        path.append(max({option[len(path)] for option in left}, key=logits.__getitem__))
        left = [option for option in left if option[: len(path)] == path]
    for guess in ([], left[0], options[0]):
        index, scores = scorer.pick(CONTEXT, options, guess, {})
        assert (options[index], sum(scores)) == (left[0], pytest.approx(slowly(scorer.backend, path)))
    assert options[scorer.pick(CONTEXT, options, [], {path[0]: -1e3})[0]][0] != path[0]


def test_checking_a_draft_gives_the_logits_of_plain_decoding(load):
    scorer, draft = load(draft="none").scorer(), [70, 71, 72]
    wide = scorer.check(CONTEXT, draft)
    for depth in range(4):
        assert np.array_equal(wide[depth], prefill(scorer.backend, CONTEXT + draft[:depth]))


def test_only_what_comes_before_the_last_message_may_be_stored(load):
    scorer = load(draft="none").scorer()
    tokens, prefix = scorer.begin([{"role": "system", "content": "fixed"}, {"role": "user", "content": "secret"}], 0)
    assert b"".join(map(scorer.tokenizer.piece, prefix)) == b"system\nfixed\nuser\n"
    assert tokens[: len(prefix)] == prefix


def test_work_that_cannot_go_on_says_why(load):
    engine, cancel = load(draft="none", context=32), threading.Event()
    scorer = engine.scorer(cancel)
    with pytest.raises(InputError, match="needs a context of 40"):
        scorer.choose(CONTEXT, [CONTEXT])
    cancel.set()
    with pytest.raises(Cancelled):
        scorer.choose(CONTEXT, [[70]])
    engine.close()
    with pytest.raises(EdgespecError, match="closed"):
        engine.scorer().encode("a")
