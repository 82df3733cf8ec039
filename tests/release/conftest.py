"""The test_released_* files know only the public interface, so they also pass with version 0.1.0 installed:

PATH/TO/0.1.0/bin/pytest -o pythonpath=tests --confcutdir tests/release tests/release --ignore-glob "*test_stored_*"
"""

import json

import pytest
from sample_models import write_model

from support.commands import call


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGESPEC_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="package")
def verifier(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "verifier.gguf", layers=2)


@pytest.fixture(scope="package")
def drafter(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "drafter.gguf", layers=1)


@pytest.fixture
def model(verifier):
    return "-m", verifier, "--threads", 1, "--offline"


@pytest.fixture(scope="package")
def diagnosis(tmp_path_factory, verifier, drafter):
    """What `doctor --json` says of a laptop on its battery."""
    root = tmp_path_factory.mktemp("laptop")
    battery = root / "class/power_supply/BAT0"
    battery.mkdir(parents=True)
    for name, reading in {"type": "Battery", "status": "Discharging", "capacity": "24", "present": "1"}.items():
        (battery / name).write_text(reading)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGESPEC_SYSFS", str(root))
        patch.setenv("EDGESPEC_HOME", str(root / "home"))
        result = call("doctor", "--model", verifier, "--draft", drafter, "--threads", 1, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)
