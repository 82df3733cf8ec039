"""All the C code under AddressSanitizer and UBSan: alone, inside llama.cpp and inside ONNX Runtime."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from test_kernel_sets import CHECKOUT, VECTOR_SETS, build_check_program, verdicts

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not VECTOR_SETS, reason="needs Linux and vector kernels")


@pytest.fixture(scope="module")
def check_program(tmp_path_factory):
    # Sets that this CPU can't run would only lengthen the build.
    unused = {"avx2", "avxvnni", "avx512"} - {kernels.name for kernels in VECTOR_SETS}
    settings = ["-DEDGESPEC_SANITIZE=ON", *(f"-Dcan_build_{name}=OFF" for name in unused)]
    return build_check_program(tmp_path_factory.mktemp("sanitized"), "gcc", *settings, flags="-O1")


def run_odd_shapes(*arguments):
    # Python isn't built with the sanitizer, which has to be loaded first, and has to find C++'s exceptions.
    asked = (["gcc", f"-print-file-name={name}"] for name in ("libasan.so", "libstdc++.so"))
    folders = [CHECKOUT, CHECKOUT / "tests", CHECKOUT / "tests/store"]
    environment = {
        "LD_PRELOAD": " ".join(subprocess.check_output(command, text=True).strip() for command in asked),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python never frees everything
        "OMP_WAIT_POLICY": "passive",  # there may be more threads than cores
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
    }
    command = [sys.executable, Path(__file__).with_name("odd_shapes.py"), *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_kernels_are_clean_on_odd_shapes(check_program):
    assert verdicts(check_program, "60") == {kernels.name: "ok" for kernels in VECTOR_SETS}


def test_the_hook_and_the_operators_are_clean_on_odd_models(check_program, tmp_path):
    result = run_odd_shapes(check_program.parent, tmp_path, 0)
    assert (result.returncode, result.stdout, result.stderr) == (0, "clean\n", "")


def test_an_overrun_would_be_seen(check_program):
    assert "heap-buffer-overflow" in run_odd_shapes(check_program.parent).stderr
