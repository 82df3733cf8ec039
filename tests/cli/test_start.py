"""What a command does before any model runs."""

import subprocess

import pytest

from support.commands import finish, start

INTERRUPTING = """
import os, runpy, signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            os.kill(os.getpid(), signal.SIGINT)
sys.meta_path.insert(0, Finder())
runpy.run_module("edgespec", run_name="__main__")
"""
WITHOUT_EXTRAS = """
import sys
class Finder:
    def find_spec(self, name, *_):
        if name in ("onnx", "onnxruntime", "sentencepiece", "tokenizers", "fastapi", "starlette", "uvicorn"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Finder())
from edgespec.__main__ import main
sys.exit(main())
"""


@pytest.mark.parametrize("module", ["edgespec.cli", "click", "edgespec.cli.serve", "numpy", "llama_cpp"])
def test_ctrl_c_during_an_import_is_status_130(tiny, module):
    result = finish(start("run", "hi", "-m", tiny(), entry=("-c", INTERRUPTING.format(module=module))))
    assert (result.status, result.out, result.err.strip()) == (130, "", "")


@pytest.mark.parametrize("command", [("run", "hi"), ("report", "Two aphids."), ("redact",)])
def test_a_silent_pipe_is_named(command):
    with start(*command, "--offline", stdin=subprocess.PIPE) as process:
        line = process.stderr.readline()
        process.kill()
    assert b"waiting for piped input" in line


def test_a_missing_extra_is_named(tiny_onnx):
    for command, extra in ((["serve"], "server"), (["run", "hi", "-m", tiny_onnx()], "onnx")):
        result = finish(start(*command, "--offline", entry=("-c", WITHOUT_EXTRAS)))
        assert result.is_refusal(1), result.err
        assert f"edgespec[{extra}]" in result.err


def test_a_gguf_model_needs_no_extra(tiny):
    result = finish(start("run", "hi", "-m", tiny(), "--max-tokens", 2, "--threads", 1, entry=("-c", WITHOUT_EXTRAS)))
    assert (result.status, result.err) == (0, "")


def test_the_packages_that_the_manual_lists_for_termux_are_enough_for_a_report(tiny):
    program = """
import sys
sys.path.insert(0, "tests")
from support import phone_host
phone_host.PACKAGES |= {"click", "filelock", "rich", "markdown_it", "mdurl", "pygments"}
phone_host.hide_other_packages()
from edgespec.__main__ import main
sys.exit(main())
"""
    result = finish(start("report", "blk 7, VMB on 3 vines", "-m", tiny(), "--threads", 1, entry=("-c", program)))
    assert (result.status, result.err) == (0, "")
