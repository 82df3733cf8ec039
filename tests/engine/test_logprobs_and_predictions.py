"""Log-probabilities, which drafts must not change; and a predicted reply, which must not change the reply."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from edgespec import InputError
from edgespec.backends.base import prefill
from edgespec.decoding.logprobs import score
from edgespec.drafters.memory.drafter import MemoryDrafter, PastTexts
from edgespec.drafters.memory.prediction import Prediction

PROMPT = "Name a pest."
OPTIONS = {
    "greedy": {},
    "penalised": {"temperature": 0.7, "seed": 3, "repeat_penalty": 1.3},
    "schema": {"schema": {"type": "object", "properties": {"pest": {"type": "string"}}, "required": ["pest"]}},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_log_probabilities_are_the_verifiers_own_whatever_is_drafted(load, fair_drafter, options):
    plain_engine = load(draft="none")
    plain = plain_engine.generate(PROMPT, max_tokens=40, logprobs=4, **options)
    assert [one.token for one in plain.logprobs] == plain.tokens
    for k in (1, 5):
        drafted = load(draft=fair_drafter, k=k).generate(PROMPT, max_tokens=40, logprobs=4, **options)
        assert (drafted.logprobs, drafted.stats.accepted > 0) == (plain.logprobs, True)
    scorer = plain_engine.scorer()
    context = scorer.encoder.chat([{"role": "user", "content": PROMPT}])
    for one in plain.logprobs:
        expected = log_softmax(prefill(scorer.backend, context).astype(float))
        assert one.logprob == pytest.approx(expected[one.token])
        assert [top.logprob for top in one.top] == pytest.approx(np.sort(expected)[:-5:-1])
        context.append(one.token)


def test_ties_go_by_token_and_an_impossible_token_has_a_number():
    scores = score(np.array([1, -np.inf, 2, 1, 1], np.float32), 3, 20)
    assert [token for token, _ in scores] == [3, 2, 0, 3, 4, 1]
    assert scores[-1][1] == -9999


@pytest.mark.parametrize("option", [{"logprobs": 21}, {"logprobs": True}, {"prediction": 5}], ids=str)
def test_a_bad_option_is_named(load, option):
    with pytest.raises(InputError, match=next(iter(option))):
        load().generate(PROMPT, **option)


def guesses(predicted, reply):
    """Memory's best guess before each token of the reply, and the tally at its end."""
    context, made = [900, 901], []
    prediction = Prediction(predicted, context)
    recall = MemoryDrafter(context, PastTexts(), prediction).look_up
    for token in reply:
        recall([*context, 77, 78])  # a draft that is rejected must not move it
        made.append(next((match.token for match in recall(list(context))), None))
        context.append(token)
    return made, prediction.tally(len(reply))


def test_a_prediction_keeps_its_place_among_rows_that_repeat():
    table = [token for row in range(100, 108) for token in (*range(20), row)]
    assert guesses(table, table) == (table, (len(table), 0))


@pytest.mark.parametrize(
    ("edited", "missed", "tally"),
    [([500], 2, (39, 1)), ([], 1, (38, 2)), ([500, 501, 502, 20], 4, (39, 1))],
    ids=["swapped", "cut", "inserted"],
)
def test_a_prediction_is_picked_up_after_an_edit(edited, missed, tally):
    reply = [*range(20), *edited, *range(21, 40)]
    made, counted = guesses(list(range(40)), reply)
    assert (sum(guess != token for guess, token in zip(made, reply, strict=True)), counted) == (missed, tally)


@given(predicted=st.lists(st.integers(0, 4), max_size=30), reply=st.lists(st.integers(0, 5), max_size=30))
def test_each_predicted_token_is_counted_once(predicted, reply):
    accepted, rejected = guesses(predicted, reply)[1]
    assert accepted + rejected == len(predicted)
    assert accepted <= min(len(reply), len(predicted))
