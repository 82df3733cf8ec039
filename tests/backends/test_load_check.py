"""When two sets of kernels count as agreeing."""

import numpy as np
import pytest

from edgespec.backends.check import disagreement


@pytest.mark.parametrize(("upset_rows", "agrees"), [([], True), ([0], True), ([0, 3], True), ([1, 2, 3, 4], False)])
def test_an_unstable_row_is_forgiven_and_a_fault_in_most_is_not(upset_rows, agrees):
    dice = np.random.default_rng(0)
    wanted = dice.normal(size=(5, 500))
    logits = wanted + dice.normal(scale=0.05, size=wanted.shape)
    logits[upset_rows] = dice.normal(size=(len(upset_rows), 500))
    assert (not disagreement(logits, wanted)) == agrees
