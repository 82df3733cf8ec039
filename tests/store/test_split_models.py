import functools
from pathlib import Path
from unittest import mock

import gguf
import huggingface_hub
import pytest

from edgespec.errors import InputError
from edgespec.store import ModelStore

from support.mock_hub import COMMIT, hub_fixture  # noqa: F401
from support.tiny_models import write_tiny_gguf


def write_split(folder, **options):
    """By the gguf package's own splitter."""
    folder.mkdir()
    with mock.patch.object(gguf, "GGUFWriter", functools.partial(gguf.GGUFWriter, **options)):
        write_tiny_gguf(folder / "Tiny-Q4_0.gguf")
    return sorted(folder.iterdir())


def contents(path):
    """Without the order of the tensors, and a key that llama.cpp sets in whatever it writes."""
    reader, passed = gguf.GGUFReader(path), ("GGUF.kv_count", "general.quantization_version")
    keys = {name: field.contents() for name, field in reader.fields.items() if name not in passed}
    return keys, {one.name: (one.tensor_type, one.shape.tolist(), one.data.tobytes()) for one in reader.tensors}


@pytest.fixture
def parts(tmp_path):
    return write_split(tmp_path / "split", split_max_tensors=8)


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_imported_parts_are_joined_into_the_file_that_was_split(home, tmp_path, tiny, small_first_shard):
    parts = write_split(tmp_path / "split", split_max_tensors=8, small_first_shard=small_first_shard)
    installed = ModelStore(home).pull(str(parts[-1]))
    assert len(parts) == 3 + small_first_shard
    assert (installed.name, contents(installed.path)) == ("tiny-q4_0:q4_0", contents(tiny()))
    assert all(part.exists() for part in parts)
    assert ModelStore(home).pull(str(parts[0])) == installed


@pytest.mark.parametrize("model", ["Acme/Big", "Acme/Big/Q4_0/Tiny-Q4_0-00002-of-00003.gguf"])
def test_parts_are_pulled_from_the_hub_or_the_users_cache(home, hub, parts, tiny, model):
    files = hub.repositories["Acme/Big"] = {f"Q4_0/{part.name}": part.read_bytes() for part in parts}
    cached = Path(huggingface_hub.hf_hub_download("Acme/Big", next(iter(files)), revision=COMMIT))
    assert contents(ModelStore(home).pull(model).path) == contents(tiny())
    assert hub.downloads == list(files)
    assert cached.read_bytes() == parts[0].read_bytes()
    assert len(list(home.rglob("*.gguf"))) == 1


def test_any_part_is_used_in_place(load, parts):
    expected = load().generate("hi", max_tokens=20).tokens
    reply = load(parts[1]).generate("hi", max_tokens=20)
    assert (reply.tokens, reply.stats.exact) == (expected, True)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda parts: parts[2].unlink(), "00003-of-00003.gguf is missing"),
        (lambda parts: parts[1].write_bytes(parts[1].read_bytes()[:-99]), "00002-of-00003.gguf is truncated"),
        (lambda parts: parts[1].write_bytes(parts[2].read_bytes()), "is not part 2"),
    ],
)
def test_a_bad_part_is_named(home, parts, spoil, cause):
    spoil(parts)
    for action in (ModelStore(home).resolve, ModelStore(home).pull):
        with pytest.raises(InputError, match=cause):
            action(str(parts[0]))


def test_a_renamed_part(home, parts):
    with pytest.raises(InputError, match="must be named NAME-00001-of-00003"):
        ModelStore(home).resolve(str(parts[0].rename(parts[0].with_name("model.gguf"))))


def test_parts_of_different_splits_are_not_joined(home, parts, tmp_path):
    parts[2].write_bytes(write_split(tmp_path / "other", split_max_tensors=7)[2].read_bytes())
    with pytest.raises(InputError, match="can't join the parts"):
        ModelStore(home).pull(str(parts[0]))
    assert not ModelStore(home).installed()
