"""The core inside someone's app. The phones here are Linux processes under an app's rules. The notes are invented."""

import importlib.util
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import edgespec
from edgespec import Cancelled, EdgespecError, InputError
from edgespec.backends.llama import library as llama_library
from edgespec.backends.llama.backend import LlamaBackend
from edgespec.backends.llama.bindings import import_llama_cpp
from edgespec.kernels.library import chosen_set, library_path
from edgespec.store import ModelStore
from edgespec.system import native

from support.commands import finish, start
from support.phone_host import PACKAGES

TESTS = Path(__file__).parents[1]
NOTE = "2025-06-12 blk 7 Chard, 20 vines. LH 18/lf. VMB on 3 vines. No PM. Recheck 7d"
LLAMA_PACKAGE = Path(importlib.util.find_spec("llama_cpp").origin).parent
LLAMA_LIBRARIES = Path(llama_library.llama._lib._name).parent

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """As an app holds them: without their libraries, and llama_cpp in an archive."""
    folder = tmp_path_factory.mktemp("packages")
    shutil.copytree(TESTS.parent / "edgespec", folder / "edgespec", ignore=shutil.ignore_patterns("*.so"))
    with zipfile.ZipFile(folder / "packages.zip", "w") as archive:
        for file in LLAMA_PACKAGE.glob("*.py"):
            archive.write(file, f"llama_cpp/{file.name}")
    # An installed edgespec's library must be out of reach too, so these stand in for site-packages.
    for name in PACKAGES - {"edgespec", "llama_cpp"}:
        for path in LLAMA_PACKAGE.parent.glob(f"{name}*"):
            (folder / path.name).symlink_to(path)
    return f"{folder}{os.pathsep}{folder / 'packages.zip'}"


def gather_libraries(folder, layout="{stem}.so"):
    for file in (library_path(), *(LLAMA_LIBRARIES / f"lib{n}.so" for n in ("llama", "ggml", "ggml-base", "ggml-cpu"))):
        copy = folder / layout.format(stem=file.stem)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    return folder


def side_load(tmp_path, *models):
    """Make a home as another machine would, and move it. Return it and the models' names."""
    names = [ModelStore(tmp_path / "elsewhere").pull(str(model)).name for model in models]
    return (tmp_path / "elsewhere").rename(tmp_path / "app storage"), names


def run_app(packages, platform, options, **variables):
    command = [
        sys.executable,
        "-B",
        "-S",
        TESTS / "support/phone_host.py",
        platform,
        json.dumps(options, default=str),
        NOTE,
    ]
    variables |= {"PYTHONPATH": packages, "EDGESPEC_SYSFS": os.environ["EDGESPEC_SYSFS"]}
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)


def outcome(process):
    assert (process.returncode, process.stderr) == (0, "")
    result = json.loads(process.stdout)
    assert (result["refused"], result["new_signals"]) == ([], 0)
    assert (result["kernels"], result["exact"], result["mode"]) == (chosen_set().name, True, "saver")
    return result


@on_linux
@pytest.mark.parametrize(
    ("platform", "layout", "is_named"),
    [("android", "{stem}.so", True), ("android", "{stem}.so", False), ("ios", "{stem}.framework/{stem}", True)],
    ids=["android", "android by bare names", "ios"],
)
def test_an_app_drafts_a_report(packages, tmp_path, tiny, fair_drafter, load, platform, layout, is_named):
    libraries = gather_libraries(tmp_path / "libraries", layout)
    home, (model, draft) = side_load(tmp_path, tiny(), fair_drafter)
    options = {"model": model, "draft": draft, "k": 3, "threads": 1, "home": home, "remember": True}
    if is_named:
        result = outcome(run_app(packages, platform, options | {"libraries": libraries}))
    else:
        for file in LLAMA_LIBRARIES.glob("libggml*.so.?"):  # this build's libraries ask for each other by these names
            (libraries / file.name).symlink_to(file.stem)
        result = outcome(run_app(packages, platform, options, LD_LIBRARY_PATH=str(libraries)))

    assert result["report"] == edgespec.write_report(load(draft="none"), NOTE).as_json()
    assert result["report"]["record"]["block"] == "7"
    assert "0199" not in result["redacted"]
    assert result["millimetres"] == 350
    assert result["drafted"] > 0
    assert [Path(path).is_relative_to(libraries) for path in result["libraries"]] == [True] * 5
    schema, missing_model = result["errors"]
    assert "needs the llguidance package" in schema
    assert "smollm2-1.7b:q4_0 is not installed" in missing_model


@on_linux
@pytest.mark.real_models
def test_an_android_app_drafts_a_real_report(packages, tmp_path, real_model):
    home, (model,) = side_load(tmp_path, real_model("smollm2-135m"))
    options = {"model": model, "k": 3, "threads": 1, "home": home, "libraries": gather_libraries(tmp_path / "libs")}
    record = outcome(run_app(packages, "android", options))["report"]["record"]
    assert [record[key] for key in ("date", "block", "vines_checked")] == ["2025-06-12", "7", 20]
    assert [entry["pest"] for entry in record["findings"]] == ["leafhopper", "mealybug", "powdery mildew"]


@on_linux
def test_an_app_that_lacks_one_of_llama_cpps_libraries_is_told_which(packages, tmp_path, tiny):
    libraries = gather_libraries(tmp_path / "libraries")
    (libraries / "libggml-cpu.so").unlink()
    process = run_app(packages, "android", {"model": tiny(), "home": tmp_path, "libraries": libraries})
    assert "EdgespecError: llama.cpp's library can't be loaded: libggml-cpu.so" in process.stderr


def test_an_app_that_carries_an_older_llama_cpp_python_is_told_so(monkeypatch):
    monkeypatch.setattr("llama_cpp.__version__", "0.3.32")
    with pytest.raises(EdgespecError, match=r"0\.3\.32 is too old"):
        import_llama_cpp()


def test_the_stand_in_for_a_phone_refuses_what_it_should(tmp_path):
    program = """
import contextlib, os, signal, socket, sqlite3, subprocess, sys
sys.path.insert(0, "tests")
from support.phone_host import Phone
phone, outside = Phone("android", sys.argv[1] + "/home"), sys.argv[1] + "/outside"
for attempt in (
    lambda: subprocess.run([sys.executable, "-V"]), socket.socket, lambda: signal.signal(signal.SIGINT, print),
    lambda: open(outside, "w"), lambda: os.mkdir(outside), lambda: sqlite3.connect(outside),
):
    with contextlib.suppress(PermissionError):
        attempt()
print(*phone.refused)
import llguidance
"""
    result = finish(start(tmp_path, entry=("-B", "-c", program)))
    assert result.out == "subprocess.Popen socket.__new__ signal open os.mkdir sqlite3.connect\n"
    assert "No module named 'llguidance'" in result.err


def test_a_library_folder_that_cannot_be_used_is_refused(load, tmp_path):
    load()
    for folder, cause in ((3, "a folder's path"), (tmp_path / "missing", "holds neither"), (tmp_path, "holds neither")):
        with pytest.raises(InputError, match=cause):
            load(libraries=folder)
    shutil.copy(library_path(), tmp_path)
    with pytest.raises(InputError, match="already loaded"):
        load(libraries=tmp_path)


def test_a_library_inside_an_apps_archive_has_the_checksum_of_its_bytes(tmp_path):
    with zipfile.ZipFile(tmp_path / "base.apk", "w") as app:
        app.writestr("lib/arm64-v8a/libone.so", b"code")
    assert native.checksum(tmp_path / "base.apk!/lib/arm64-v8a/libone.so") == zlib.crc32(b"code")


def mapped_files():
    return Path("/proc/self/maps").read_text()


@on_linux
def test_suspending_frees_the_models_and_resuming_gives_the_same_tokens(load, tiny, fair_drafter, tmp_path):
    files = [shutil.copy(model, tmp_path / name) for model, name in ((tiny(), "a.gguf"), (fair_drafter, "b.gguf"))]
    engine = load(files[0], draft=files[1], k=3)
    engine.push_power_state(low_power=True)
    before = engine.generate(NOTE, max_tokens=40)
    assert before.tokens
    assert all(str(file) in mapped_files() for file in files)
    for _ in range(2):
        engine.suspend()
    assert not any(str(file) in mapped_files() for file in files)
    for refused in (lambda: engine.generate(NOTE), lambda: edgespec.write_report(engine, NOTE)):
        with pytest.raises(Cancelled, match="suspended"):
            refused()
    for _ in range(2):
        engine.resume()
    after = engine.generate(NOTE, max_tokens=40)
    assert (after.tokens, after.stats.power_mode) == (before.tokens, "saver")
    assert after.stats.accepted > before.stats.accepted  # it still knows its last reply


@pytest.mark.parametrize("backend", ["llama", "onnx"])
def test_suspending_cancels_unfinished_replies_for_good(load, tiny, tiny_onnx, backend):
    engine = load(tiny() if backend == "llama" else tiny_onnx())
    schema = {"schema": {"type": "array", "minItems": 30}, "max_tokens": 30}
    wanted = engine.generate(NOTE, **schema).text
    started, waiting = engine.generate(NOTE, **schema), engine.generate(NOTE)
    first = next(iter(started))
    engine.suspend()
    engine.resume()
    assert (started.text, started.finish_reason, waiting.finish_reason) == (first, "cancelled", "cancelled")
    assert engine.generate(NOTE, **schema).text == wanted


@pytest.mark.parametrize("job", [edgespec.write_report, edgespec.redact])
@pytest.mark.parametrize("stopping", ["suspend", "cancel"])
def test_a_job_stopped_in_any_pass_raises_and_can_be_done_again(load, monkeypatch, job, stopping):
    engine, cancel, verify = load(draft="none"), threading.Event(), LlamaBackend.verify
    passes, stop_at = [], None

    def watched(backend, *arguments):
        passes.append(backend)
        if len(passes) == stop_at and stopping == "cancel":
            cancel.set()
        elif len(passes) == stop_at:
            other_thread.submit(engine.suspend)
            assert engine.core.unloading.wait(20)
        return verify(backend, *arguments)

    monkeypatch.setattr(LlamaBackend, "verify", watched)
    wanted, count = job(engine, NOTE), len(passes)
    for stop_at in (1, count // 2, count - 1):  # noqa: B007  (`watched` reads it)
        passes.clear()
        with ThreadPoolExecutor(1) as other_thread, pytest.raises(Cancelled):
            job(engine, NOTE, cancel=cancel)
        assert cancel.is_set() == (stopping == "cancel")
        cancel.clear()
        engine.resume()
    stop_at = None
    assert job(engine, NOTE) == wanted


def test_threads_may_work_while_another_suspends_and_resumes(load, fair_drafter):
    engine, done = load(draft=fair_drafter, k=3), threading.Event()
    wanted = engine.generate(NOTE, max_tokens=60).tokens

    def work():
        while not done.wait(0.001):
            try:
                tokens = engine.generate(NOTE, max_tokens=60).tokens
                assert tokens == wanted[: len(tokens)]
                edgespec.redact(engine, "Ask Ana.")
            except Cancelled:
                continue

    with ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(work) for _ in range(2)]
        try:
            for _, pause in zip(range(12), itertools.cycle((0, 0.005, 0.03))):
                engine.suspend()
                engine.resume()
                done.wait(pause)
        finally:
            done.set()
    assert [worker.exception() for worker in workers] == [None, None]
    assert engine.generate(NOTE, max_tokens=60).tokens == wanted


def test_a_resume_that_fails_can_be_tried_again_and_takes_the_file_as_it_is_then(load, tiny, tmp_path):
    engine = load(file := shutil.copy(tiny(), tmp_path / "model.gguf"))
    assert engine.generate(NOTE, max_tokens=20).tokens
    engine.suspend()
    file.unlink()
    with pytest.raises(InputError, match=r"model\.gguf"):
        engine.resume()
    shutil.copy(tiny(seed=9), file)
    engine.resume()
    assert engine.generate(NOTE, max_tokens=20).tokens == load(tiny(seed=9)).generate(NOTE, max_tokens=20).tokens
    engine.suspend()
    engine.close()
    with pytest.raises(EdgespecError, match="closed"):
        engine.resume()


@pytest.mark.skipif(sys.platform == "win32", reason="calls the C library's raise")
@pytest.mark.parametrize("function", ["llama_model_load_from_file", "llama_init_from_model"])
def test_ctrl_c_while_llama_cpp_is_loading_reaches_the_caller(tiny, function):
    program = """
import ctypes, itertools, operator, signal, sys, edgespec
from edgespec.backends.llama.library import llama

original = getattr(llama, sys.argv[2])
def interrupted(*arguments):
    setattr(llama, sys.argv[2], original)
    calls = [(getattr(ctypes.CDLL(None), "raise"), int(signal.SIGINT)), (original, *arguments)]
    return list(itertools.starmap(operator.call, calls))[1]  # no bytecode runs between the two
setattr(llama, sys.argv[2], interrupted)
try:
    edgespec.load(sys.argv[1], threads=1)
except KeyboardInterrupt:
    print("interrupted;", len(edgespec.load(sys.argv[1], threads=1).generate("hi", max_tokens=3).tokens))
"""
    assert finish(start(tiny(), function, entry=("-c", program))) == (0, "interrupted; 3\n", "")


def test_llama_cpps_log_does_not_pile_up(load):
    engine = load()
    assert engine.generate(NOTE * 12, max_tokens=3).tokens
    assert not llama_library._unread_log
