"""Every instruction set gives the plain C reference's bits, with every compiler that we support."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from edgespec.kernels.library import REFERENCE, kernel_sets, library

CHECKOUT = Path(__file__).parents[2]
ARM = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
# qemu refuses an instruction that the core lacks. Before version 8 only its `max` has i8mm.
ARM_CORES = {"cortex-a53": ["armv8"], "cortex-a76": ["neon", "armv8"], "max": ["i8mm", "neon", "armv8"]}
VECTOR_SETS = [found for found in kernel_sets() if found.name != REFERENCE]

# All that the kernels may call: ISO C, and what Android from API 24 and iOS have too. getauxval is for Linux alone.
PORTABLE_CALLS = {
    *("calloc", "free", "malloc", "realloc", "snprintf"),
    *("bcmp", "memcmp", "memcpy", "memmove", "memset", "strcmp", "strlen", "strncmp", "strstr"),
    *("expf", "fmaf", "fmaxf", "fminf", "ilogbf", "ldexpf", "lrintf", "sqrtf", "tanhf"),
    *("cosf", "sinf", "sincosf"),  # GCC joins the first two into the third
    *("getauxval", "madvise", "mmap", "munmap", "sysconf"),
    *("clock_gettime", "pthread_create", "pthread_join", "pthread_sigmask", "sched_yield", "sigfillset"),
    *(f"pthread_attr_{name}" for name in ("init", "setstacksize", "destroy")),
    *(f"pthread_cond_{name}" for name in ("init", "wait", "signal", "destroy")),
    *(f"pthread_mutex_{name}" for name in ("init", "lock", "unlock", "destroy")),
}


def require(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


def build_check_program(folder, compiler, *settings, flags="", source=CHECKOUT):
    require("cmake", compiler)
    configure = ["cmake", "-S", source, "-B", folder, "-DEDGESPEC_CHECK_PROGRAM=ON", f"-DCMAKE_C_COMPILER={compiler}"]
    for command in (
        [*configure, f"-DCMAKE_C_FLAGS=-O2 -Werror {flags}", *settings],
        ["cmake", "--build", folder, "--parallel", "2"],
    ):
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    return folder / "check_kernels"


def copy_source(folder):
    """All that a build needs. Returns the copy of the kernels' own folder."""
    for part in ("edgespec/kernels/src", "tests/kernels"):
        shutil.copytree(CHECKOUT / part, folder / part)
    shutil.copy(CHECKOUT / "CMakeLists.txt", folder)
    return folder / "edgespec/kernels/src"


def verdicts(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert not result.stderr
    return dict(line.split(": ") for line in result.stdout.splitlines())


@pytest.mark.parametrize("kernels", VECTOR_SETS, ids=lambda found: found.name)
def test_the_installed_kernels_match_the_reference(kernels):
    assert library().es_check(kernels.address, 100) is None


def unportable_calls(library):
    """Names with two underscores are the compiler's own doing."""
    require("nm")
    listed = subprocess.run(["nm", "--dynamic", "--undefined-only", library], capture_output=True, text=True).stdout
    calls = {line.split()[1].partition("@")[0] for line in listed.splitlines() if line.split()[0] == "U"}
    assert "mmap" in calls
    return {name for name in calls - PORTABLE_CALLS if not name.startswith("__")}


def test_clang_builds_the_same_kernels_without_warnings(tmp_path):
    found = verdicts(build_check_program(tmp_path, "clang"), "40")
    assert found == {kernels.name: "ok" for kernels in VECTOR_SETS}
    assert not unportable_calls(tmp_path / "libedgespec_kernels.so")


@pytest.mark.parametrize("compiler", ["aarch64-linux-gnu-gcc", "clang"])
def test_each_arm_core_gets_its_kernels_which_match_the_reference_under_emulation(tmp_path, compiler):
    require("qemu-aarch64", "aarch64-linux-gnu-gcc")
    program = build_check_program(tmp_path, compiler, *ARM, "-DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu")
    for cpu, sets in ARM_CORES.items():
        # Only a core's fastest set is checked at length, since it is the one that runs there.
        assert list(verdicts("qemu-aarch64", "-cpu", cpu, program, "1").items()) == [(name, "ok") for name in sets]
        assert verdicts("qemu-aarch64", "-cpu", cpu, program, "25", sets[0]) == {sets[0]: "ok"}
    assert not unportable_calls(tmp_path / "libedgespec_kernels.so")


@pytest.mark.skipif(platform.machine() != "x86_64" or not VECTOR_SETS, reason="needs an x86-64 CPU with AVX2")
def test_the_check_finds_a_wrong_kernel_and_older_cpus_get_only_what_they_can_run(tmp_path):
    require("qemu-x86_64")
    source = tmp_path / "source"
    # Summing twice as many products in 16 bits overflows only on extreme values.
    header = copy_source(source) / "simd/avx2.h"
    assert "128 >> bits" in header.read_text()
    header.write_text(header.read_text().replace("128 >> bits", "(bits == 4 ? 8 : 256 >> bits)"))
    program = build_check_program(
        tmp_path / "build", "cc", "-Dcan_build_avx512=OFF", "-Dcan_build_avxvnni=OFF", source=source
    )

    assert verdicts(program, "40")["avx2"] != "ok"
    assert verdicts("qemu-x86_64", "-cpu", "max,-avx2", program, "1") == {}
