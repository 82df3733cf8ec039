"""What the load check makes of logits, and of real files. tests/kernels plants faults in the kernels themselves."""

import contextlib

import numpy as np
import pytest

from edgespec.backends.check import disagreement
from edgespec.backends.config import BackendConfig
from edgespec.backends.loader import load_backend
from edgespec.kernels import node_check


@pytest.fixture
def pair():
    """Two sets of logits that differ by rounding."""
    dice = np.random.default_rng(0)
    wanted = dice.normal(size=(3, 4, 500))
    return wanted + dice.normal(scale=0.1, size=wanted.shape), wanted


@pytest.mark.parametrize("row", [1, 2, 3])
def test_one_wrong_row_in_every_sample_fails(pair, row):
    logits, wanted = pair
    logits[:, row] = logits[:, row, ::-1]
    assert "spread" in disagreement(logits, wanted)


def test_logits_of_the_wrong_size_fail_though_they_correlate(pair):
    assert "spread" in disagreement(2 * pair[0], pair[1])


def test_the_first_token_and_an_unstable_sample_may_differ(pair):
    logits, wanted = pair
    logits[:, 0], logits[0] = -logits[:, 0], -logits[0]
    assert disagreement(logits, wanted) == ""


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("sides", [[0], [1], [0, 1]])
def test_one_value_that_is_not_finite_fails_wherever_it_is(pair, value, sides):
    for side in sides:
        pair[side][2, 0, 7] = value
    assert "not finite" in disagreement(*pair)


def test_a_model_may_rule_out_some_tokens_but_not_all(pair):
    for logits in pair:
        logits[..., 7] = -np.inf
    assert disagreement(*pair) == ""
    assert "not finite" in disagreement(*np.full((2, 3, 4, 500), -np.inf))


def test_ctrl_c_during_the_check_of_a_node_is_not_lost(load, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(node_check, "_require_close", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load()


def test_only_the_first_load_is_checked(load, monkeypatch):
    load().close()
    monkeypatch.delattr(node_check, "_Oracle")
    assert load().generate("mites", max_tokens=2).stats.exact


@pytest.mark.real_models
@pytest.mark.parametrize("name", ["135m:q4_0", "135m:q8_0", "135m:q4_k_m", "135m:int4", "360m:q4_0"])
def test_real_files_pass(real_model, home, monkeypatch, name):
    monkeypatch.setenv("EDGESPEC_PACKED_GB", "0")
    config = BackendConfig(home, stock=False, threads=1, context=None)
    with contextlib.closing(load_backend(real_model(f"smollm2-{name}"), config, pytest.fail)) as backend:
        assert (backend.profile.checked, backend.inexact_reason, backend.can_branch) == (True, "", True)
