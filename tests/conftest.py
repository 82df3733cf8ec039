import os
from pathlib import Path

import platformdirs
import pytest

from edgespec.store import ModelStore

# Real models outlive a test run, so that they are downloaded and converted once.
REAL_MODELS_HOME = Path(os.environ.get("EDGESPEC_TEST_MODELS") or platformdirs.user_cache_path("edgespec-tests"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    monkeypatch.setenv("EDGESPEC_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def real_model():
    return ModelStore(REAL_MODELS_HOME).resolve
