"""Calibration on a clock that only the passes move."""

import time

import pytest

from edgespec.backends.calibration import VERIFIER_SECONDS, WIDTHS, time_widths


@pytest.mark.parametrize("first", [0.001, 0.05, 0.25, 0.6])
def test_it_stops_in_time_and_estimates_the_widths_that_it_left_out(monkeypatch, first):
    def cost(width):
        return first * max(1, width / 4.4)

    passes = []
    monkeypatch.setattr(time, "perf_counter", lambda: sum(map(cost, passes)))
    seconds = time_widths(passes.append, WIDTHS, 32, VERIFIER_SECONDS)
    assert time.perf_counter() <= VERIFIER_SECONDS
    assert seconds == pytest.approx([cost(width) for width in range(1, 33)], rel=0.11)
    assert (set(passes) == set(WIDTHS)) == (first < 0.1)
