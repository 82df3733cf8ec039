"""The load check finds a single wrong kernel. One build, from a copy of the source, holds all the faults."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from planted_faults import FAULTS, plant
from test_kernel_sets import CHECKOUT, VECTOR_SETS, build_check_program, copy_source

pytestmark = pytest.mark.skipif(not VECTOR_SETS, reason="needs vector kernels")


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    plant(copy_source(folder / "source"))
    one_set = ["-Dcan_build_avx512=OFF", "-Dcan_build_avxvnni=OFF"]
    build_check_program(folder / "build", "cc", *one_set, flags="-Og -Wno-error", source=folder / "source")
    command = [sys.executable, Path(__file__).with_name("planted_faults.py"), folder / "build", folder]
    paths = os.pathsep.join(map(str, [CHECKOUT, CHECKOUT / "tests"]))
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}))


def test_with_no_fault_switched_on_every_model_passes(verdicts):
    assert set(verdicts["none"].values()) == {""}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_turns_our_kernels_or_their_trees_off_and_is_named(verdicts, fault):
    for model, cause in FAULTS[fault].verdicts.items():
        assert cause.lower() in verdicts[fault][model].lower(), model
        assert "kernels failed" not in verdicts[fault][model], "the comparison with reference.c found it first"
