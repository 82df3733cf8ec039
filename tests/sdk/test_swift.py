"""The module map, and the Swift example where there is a compiler for it."""

import shutil
import subprocess

import pytest

import edgespec

from support.sdk import CHECKOUT, README_NOTE, lacking


def test_the_header_imports_as_a_module_that_links_its_library(sdk, tmp_path):
    """Swift reads the module map through clang."""
    if not shutil.which("clang"):
        lacking("clang")
    source = "#pragma clang module import CEdgespec\nvoid stop(edgespec_job *job) { edgespec_cancel(job); }\n"
    modules = ["-fmodules", f"-fmodules-cache-path={tmp_path}", f"-I{sdk}/include"]
    command = ["clang", "-Werror", *modules, "-S", "-emit-llvm", "-xc", "-", "-o", "-"]
    assert '!"edgespec"' in subprocess.check_output(command, input=source, text=True)


@pytest.mark.skipif(not shutil.which("swiftc"), reason="needs Swift, which Debian has only from release 13")
def test_the_example_prints_a_report_or_the_cause(sdk, tiny, load, tmp_path):
    program, linking = tmp_path / "report", ["-L", sdk / "lib", "-Xlinker", "-rpath", "-Xlinker", sdk / "lib"]
    source = CHECKOUT / "examples/swift/main.swift"
    subprocess.run(
        ["swiftc", "-warnings-as-errors", source, "-I", sdk / "include", *linking, "-o", program], check=True
    )
    wanted = edgespec.write_report(load(), note := f"{README_NOTE} 🍇")
    flags = "".join(f"Check {flag.field}: {flag.reason}\n" for flag in wanted.flags)
    assert subprocess.check_output([program, tiny(), note], text=True) == f"{wanted.text}\n{flags}"
    for arguments, cause in (([tiny(), " "], "empty"), ([tmp_path / "gone.gguf", note], "gone.gguf")):
        ended = subprocess.run([program, *arguments], capture_output=True, text=True)
        assert (ended.returncode, ended.stdout, cause in ended.stderr) == (1, "", True)
