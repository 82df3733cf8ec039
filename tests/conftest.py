import contextlib
import functools
import os
import signal
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

import edgespec
from edgespec.store import ModelStore

from support.tiny_models import write_tiny_gguf

# Real models outlive a test run, so that they are downloaded and converted once.
REAL_MODELS_HOME = Path(os.environ.get("EDGESPEC_TEST_MODELS") or platformdirs.user_cache_path("edgespec-tests"))

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for tests that import ONNX Runtime themselves
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job, and so its children, would ignore it

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True, scope="session")
def no_sensors(tmp_path_factory):
    """Or a laptop's battery and heat would change the mode that every test runs in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGESPEC_SYSFS", str(tmp_path_factory.mktemp("sysfs")))
        yield


@pytest.fixture(autouse=True, scope="session")
def no_other_programs(tmp_path_factory):
    """Or the models that a developer's own Ollama holds would be in every list."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgespec.store.model_store.held_models", list)
        patch.setenv("OLLAMA_MODELS", str(tmp_path_factory.mktemp("ollama")))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    monkeypatch.setenv("EDGESPEC_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def real_model():
    return ModelStore(REAL_MODELS_HOME).resolve


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`write_tiny_gguf` without its path. The files are shared between tests, so don't change them."""

    @functools.cache
    def written(**options):
        return write_tiny_gguf(tmp_path_factory.mktemp("tiny") / "tiny.gguf", **options)

    return written


@pytest.fixture(scope="session")
def tiny_onnx(tmp_path_factory):
    """`write_tiny_onnx` without its folder. These are shared too. They have the vocabulary of `tiny()`."""
    from support.tiny_onnx import write_tiny_onnx

    @functools.cache
    def written(quant="int4", **options):
        return write_tiny_onnx(tmp_path_factory.mktemp("tiny") / "tiny", quant, **options)

    return written


@pytest.fixture(scope="session")
def fair_drafter(tiny):
    """The weights of `tiny()` less finely rounded, so it guesses many of that model's tokens and misses many."""
    return tiny(weights="Q8_0")


@pytest.fixture
def clock(monkeypatch):
    from support.clock import VirtualClock

    return VirtualClock(monkeypatch)


@pytest.fixture
def load(tiny):
    """`edgespec.load`, by default of `tiny()` on one thread. Engines are closed after the test."""
    with contextlib.ExitStack() as closer:
        yield lambda model=None, **options: closer.enter_context(
            edgespec.load(model or tiny(), **{"threads": 1, "offline": True} | options)
        )
