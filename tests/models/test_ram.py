"""A model too large for memory is refused before it is loaded."""

import os
import shutil
import sys

import pytest

from edgespec.models import loader, ram

from support.commands import call, finish, start

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1_000_000_000, 1_000_000_000))
from edgespec.cli import main
sys.exit(main())
"""


@pytest.fixture
def sized(tiny, tmp_path):
    """A model that is followed by a hole, which takes no disk."""

    def made(name, size):
        os.truncate(path := shutil.copy(tiny(), tmp_path / name), size)
        return path

    return made


@pytest.fixture
def container(tmp_path, monkeypatch):
    """One with 1 GB, in which nothing may be loaded."""
    (limit := tmp_path / "sys/fs/cgroup/memory.max").parent.mkdir(parents=True)
    limit.write_text("1000000000\n")
    monkeypatch.setenv("EDGESPEC_SYSFS", str(tmp_path / "sys"))
    monkeypatch.setattr(loader, "load_backend", lambda *_, **__: pytest.fail("it was loaded"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's limits")
class TestRefusal:
    @pytest.mark.parametrize(
        "command", [["run", "Hi"], ["report", "Aphids."], ["redact", "Ann"], ["bench"], ["pair"]], ids=" ".join
    )
    def test_a_command_gives_both_numbers(self, sized, container, command):
        model = sized("large.gguf", 2_000_000_000)
        result = call(*command, *([] if command == ["pair"] else ["-m"]), model, "--offline")
        assert result.is_refusal(1), result
        assert "large.gguf needs about 2.33 GB of memory, and this device has 1.00 GB" in result.err

    def test_the_drafter_counts_too(self, sized, container):
        result = call("run", "Hi", "-m", sized("a.gguf", 595_000_000), "--draft", sized("b.gguf", 300_000_000))
        assert "a.gguf with b.gguf needs about 1.11 GB" in result.err
        assert "--draft memory" in result.err

    def test_an_onnx_models_weights_count(self, tiny_onnx, tmp_path, container):
        folder = shutil.copytree(tiny_onnx(), tmp_path / "large")
        os.truncate(folder / "model.onnx.data", 2_000_000_000)
        assert "needs about 2.33 GB" in call("run", "Hi", "-m", folder).err

    def test_a_limit_on_the_process_counts(self, sized):
        result = finish(start("run", "Hi", "-m", sized("large.gguf", 900_000_000), entry=("-c", CAPPED)))
        assert result.is_refusal(1), result
        assert "limit leaves" in result.err


def test_a_model_that_fits_only_once_others_give_way_runs_with_a_warning(tiny, monkeypatch):
    monkeypatch.setattr(ram, "memory_bytes", lambda: (10**9, 50_000_000))
    result = call("run", "Hi", "-m", tiny(), "--threads", 1, "--max-tokens", 1)
    assert (result.status, "only 50 MB is free" in result.err) == (0, True)
