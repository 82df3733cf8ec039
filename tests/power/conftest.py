import pytest
from sysfs_trees import Tree


@pytest.fixture
def tree(tmp_path, monkeypatch):
    (root := tmp_path / "sys").mkdir()
    monkeypatch.setenv("EDGESPEC_SYSFS", str(root))
    return Tree(root)
