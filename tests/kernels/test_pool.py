"""The thread pool: alone under ThreadSanitizer, and inside both back ends."""

import contextlib
import os
import platform
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from test_kernel_sets import CHECKOUT, build_check_program, require

from edgespec.backends.base import prefill

from support.backends import backend_at
from support.tiny_families import FAMILIES

SOURCE = CHECKOUT / "edgespec/kernels/src"
TASKS = Path("/proc/self/task")
TEXT = np.random.default_rng(3).integers(3, 260, 150).tolist()
linux = pytest.mark.skipif(not TASKS.is_dir(), reason="reads threads from /proc")


def under_sanitizer(folder, pool_source):
    require("gcc", "setarch")
    (folder / "pool.c").write_text(pool_source)
    sources = folder / "pool.c", Path(__file__).with_name("pool_main.c")
    build = ["gcc", "-O1", "-g", "-fsanitize=thread", f"-I{SOURCE}", f"-I{SOURCE}/ops", *sources, "-o", folder / "pool"]
    subprocess.run(build, check=True)
    # Older sanitizers can't start under the address randomisation of newer kernels.
    return subprocess.run(["setarch", "-R", folder / "pool"], capture_output=True, text=True, timeout=300)


def test_every_part_runs_once_and_nothing_races(tmp_path):
    result = under_sanitizer(tmp_path, (SOURCE / "ops/pool.c").read_text())
    assert (result.returncode, result.stdout, result.stderr) == (0, "ok\n", "")


def test_a_race_would_be_seen(tmp_path):
    source, ordered = (SOURCE / "ops/pool.c").read_text(), "atomic_fetch_add(&pool->finished.value, 1)"
    relaxed = "atomic_fetch_add_explicit(&pool->finished.value, 1, memory_order_relaxed)"
    assert ordered in source
    assert "data race" in under_sanitizer(tmp_path, source.replace(ordered, relaxed)).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the cross compiler is x86's")
def test_mingw_builds_for_windows_without_warnings_or_aligned_spills(tmp_path):
    """Its GCC doesn't align the stack for AVX, so an aligned move of a spilled register would crash."""
    windows = ["-DCMAKE_SYSTEM_NAME=Windows", "-Dcan_build_avx512=OFF", "-Dcan_build_avxvnni=OFF"]
    build_check_program(tmp_path, "x86_64-w64-mingw32-gcc", *windows)
    dump = ["x86_64-w64-mingw32-objdump", "-d", tmp_path / "libedgespec_kernels.dll"]
    lines = [line for line in subprocess.check_output(dump, text=True).splitlines() if "%ymm" in line and "(%r" in line]
    assert lines
    assert not [line for line in lines if "vmovaps" in line or "vmovdqa" in line]


@pytest.mark.parametrize("kind", ["shared norms and rotations", "uncovered weights", "recurrent", "onnx"])
def test_the_thread_count_changes_no_bit_even_in_mid_text(home, tiny, tiny_onnx, tmp_path, kind):
    write = {
        "shared norms and rotations": lambda: tiny(width=512, feed_forward=512, heads=8, kv_heads=8),
        "uncovered weights": lambda: tiny(weights="Q2_K", width=256, feed_forward=256),
        "recurrent": lambda: FAMILIES["lfm2"](tmp_path / "hybrid.gguf", "Q4_0"),
        "onnx": tiny_onnx,
    }
    path, found = write[kind](), []
    for counts in ([1, 1], [4, 2], [3, 7]):
        with contextlib.closing(backend_at(home, path, threads=max(counts))) as backend:
            backend.set_threads(counts[0])
            prefill(backend, TEXT[:128])
            backend.set_threads(counts[1])
            parents = [-1, *(row // 2 if backend.can_branch else row for row in range(21))]
            found.append(backend.verify(TEXT[128:], parents).copy())
            assert (backend.kernels != "stock", backend.threads) == (True, counts[1])
    assert np.array_equal(found[0], found[1])
    assert np.array_equal(found[0], found[2])


def threads():
    time.sleep(0.05)  # a thread that has been joined may still be listed
    return {int(task.name) for task in TASKS.iterdir()}


@linux
@pytest.mark.parametrize("drafter", ["llama", "onnx"])
def test_an_engines_models_share_helpers_that_sleep_when_idle_and_end_with_it(load, tiny, tiny_onnx, drafter):
    options = {"draft": tiny_onnx() if drafter == "onnx" else tiny(seed=1), "k": 3, "threads": 2}
    load(**options).close()  # the first load's check runs stock kernels, on their own threads
    before = threads()
    engine = load(**options)
    assert engine.generate("Mites.", max_tokens=20).stats.drafted
    (helper,) = threads() - before
    assert (TASKS / str(helper) / "stat").read_text().rpartition(")")[2].split()[0] == "S"
    engine.close()
    assert not threads() - before


@linux
@pytest.mark.skipif(not TASKS.is_dir() or len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_helpers_start_on_the_cores_of_the_thread_that_needs_them(home, tiny):
    everywhere = os.sched_getaffinity(0)
    with contextlib.closing(backend_at(home, tiny(), threads=2)) as backend:
        for cpus in ({max(everywhere)}, everywhere):
            backend.free_workers()
            before = threads()
            os.sched_setaffinity(0, cpus)
            prefill(backend, TEXT)
            os.sched_setaffinity(0, everywhere)
            assert [os.sched_getaffinity(helper) for helper in threads() - before] == [cpus]
