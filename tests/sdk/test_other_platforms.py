"""The SDK for 64-bit ARM under qemu, and as much of the phones' builds as can be made without their toolchains."""

import importlib.util
import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

import edgespec

from support.sdk import ARM_SYSTEM, CHECKOUT, README_NOTE, Host, compile_app, lacking, moved_sdk

SOURCES = sorted((CHECKOUT / "sdk/src").glob("*.c"))


@pytest.fixture(scope="module")
def arm_host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm")
    sdk = moved_sdk("EDGESPEC_TEST_ARM_SDK", folder)
    if not shutil.which("qemu-aarch64"):
        lacking("qemu-aarch64")
    program = compile_app("tests/sdk/host.c", sdk, folder, "aarch64-linux-gnu-gcc")
    return lambda cpu: [shutil.which("qemu-aarch64"), "-cpu", cpu, "-L", ARM_SYSTEM, program]


@pytest.mark.parametrize(("cpu", "kernels"), [("cortex-a53", "armv8"), ("cortex-a76", "neon")])
def test_arm_writes_this_machines_tokens_and_report_under_emulation(
    arm_host, tiny, fair_drafter, load, home, cpu, kernels
):
    engine = load(draft="none")
    with Host(arm_host(cpu), home) as host:
        host.open(tiny(), draft=fair_drafter, k=3)
        reply = host.result("generate", prompt=README_NOTE, max_tokens=40)
        assert reply["tokens"] == engine.generate(README_NOTE, max_tokens=40).tokens
        stats = reply["stats"]
        assert (stats["kernels"], stats["exact"]) == (kernels, True)
        assert 0 < stats["accepted"] < stats["drafted"]
        if kernels == "armv8":
            wanted = edgespec.write_report(engine, README_NOTE).as_json()
            assert host.result("report", note=README_NOTE) == json.loads(json.dumps(wanted))
        host.call("close")


def test_the_library_builds_for_apples_arm_cores_without_processes(tmp_path):
    """Against macOS's headers, which zig has. Those of iOS come only with Xcode."""
    if not importlib.util.find_spec("ziglang"):
        lacking("the ziglang package")
    flags = ["-Wall", "-Wextra", "-Werror", "-DEDGESPEC_NO_PROCESSES", '-DINTERPRETER_LIBRARY="interpreter"']
    sources = [file for file in SOURCES if file.stem != "interpreter"]
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos", "-shared", "-fno-sanitize=undefined"]
    subprocess.run(
        [*zig, f"-I{CHECKOUT}/sdk/include", *flags, *sources, "-o", tmp_path / "libedgespec.dylib"], check=True
    )
    library = (tmp_path / "libedgespec.dylib").read_bytes()
    assert (b"_edgespec_open\0" in library, b"_sendmsg\0" in library, b"posix_spawn" in library) == (True, True, False)


def test_clang_builds_the_phones_form_of_the_sources_without_warnings():
    if not shutil.which("clang"):
        lacking("clang")
    flags = ["-D_GNU_SOURCE=1", "-DEDGESPEC_NO_PROCESSES", '-DINTERPRETER_LIBRARY="interpreter"', "-fsyntax-only"]
    headers = [f"-I{CHECKOUT}/sdk/include", f"-isystem{sysconfig.get_path('include')}"]
    subprocess.run(["clang", "-Wall", "-Wextra", "-Wshadow", "-Werror", *flags, *headers, *SOURCES], check=True)
