"""The folder that a build fills, and the cache of its steps."""

import pytest

from edgespec import EdgespecError, InputError
from edgespec.shipping.build_cache import BuildCache, run
from edgespec.shipping.checksums import files_in
from edgespec.shipping.output import filling


def fill(folder, *names, then=bool):
    with filling(folder, "mark") as scratch:
        for name in ("mark", *names):
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(name)
        then()


def fail(*_):
    run("compiling", "sh", "-c", "echo no such header; exit 3")


def test_a_build_replaces_an_earlier_one_and_a_failed_one_changes_nothing(tmp_path):
    with pytest.raises(EdgespecError, match="compiling failed with status 3:\nno such header"):
        fill(tmp_path / "out", then=fail)
    assert not (tmp_path / "out").exists()
    fill(tmp_path / "out", "lib/old", "gone")
    (tmp_path / "out/.DS_Store").touch()
    fill(tmp_path / "out", "lib/new")
    with pytest.raises(EdgespecError):
        fill(tmp_path / "out", "lib/newer", then=fail)
    assert files_in(tmp_path / "out") == [".DS_Store", "SHA256SUMS", "lib/new", "mark"]


@pytest.mark.parametrize("name", ["notes.txt", "lib/mine.so", "lib/.env"])
@pytest.mark.parametrize("was_built", [False, True])
def test_a_users_files_are_never_replaced(tmp_path, name, was_built):
    if was_built:
        fill(tmp_path, "lib/old")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    if "/." in name:
        fill(tmp_path, "lib/new")
    else:
        with pytest.raises(InputError, match=f"no earlier build made, such as {name}"):
            fill(tmp_path, "lib/new")
    assert (tmp_path / name).read_text() == "mine"
    with pytest.raises(InputError, match="is a file"):
        fill(tmp_path / name)


def test_a_step_is_done_again_only_if_it_failed_or_its_inputs_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGESPEC_BUILD_CACHE", str(tmp_path))
    made = []
    with pytest.raises(EdgespecError):
        BuildCache().step("llama", 1, "", lambda folder: [(folder / "half").touch(), fail()])
    folders = [BuildCache().step("llama", inputs, "", made.append) for inputs in (1, 1, 2)]
    assert made == folders[1:]
    assert not (folders[0] / "half").exists()
