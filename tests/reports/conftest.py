import pytest
from office import Office
from scripted_author import Model


@pytest.fixture
def office(tmp_path, monkeypatch):
    (tmp_path / "office").mkdir()
    monkeypatch.chdir(tmp_path / "office")
    return Office(monkeypatch)


@pytest.fixture
def model(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    return Model(monkeypatch)
