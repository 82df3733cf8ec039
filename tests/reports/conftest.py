import pytest
from office import Office


@pytest.fixture
def office(tmp_path, monkeypatch):
    (tmp_path / "office").mkdir()
    monkeypatch.chdir(tmp_path / "office")
    return Office(monkeypatch)
