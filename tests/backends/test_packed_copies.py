import dataclasses
import shutil

import pytest

from edgespec import InputError
from edgespec.backends import loader, packed_copies
from edgespec.cli import main
from edgespec.kernels.library import REFERENCE, chosen_set, kernel_sets
from edgespec.system.cache import cached_files

VECTOR_SETS = [found.name for found in kernel_sets() if found.name != REFERENCE]
pytestmark = pytest.mark.skipif(not VECTOR_SETS, reason="only vector kernels pack weights")


@pytest.fixture(autouse=True)
def copies_of_tiny_models(monkeypatch):
    monkeypatch.setattr(packed_copies, "MIN_MODEL_BYTES", 0)


@pytest.fixture
def run(load):
    """Return a reply's tokens, and whether the engine had to pack the weights itself."""

    def reply(model=None):
        with load(model, k=3) as engine:
            packed_now = bool(engine.core.verifier.packed_matrices())
            return engine.generate("the thing in the tin", max_tokens=30).tokens, packed_now

    return reply


@pytest.mark.parametrize("weights", ["Q4_0", "Q6_K", "IQ4_XS", "F16"])
def test_a_second_start_uses_the_copy_and_writes_the_same_tokens(run, tiny, home, weights):
    model = tiny(width=256, feed_forward=256, weights=weights)
    tokens, packed_now = run(model)
    assert packed_now
    assert run(model) == (tokens, False)
    assert [status.st_mode & 0o777 for status in cached_files(home, "packed").values()] == [0o600]


@pytest.mark.real_models
def test_a_head_that_is_also_the_embedding_table_is_read_from_its_panels(run, real_model):
    tokens, _ = run(real_model("smollm2-135m"))
    assert run(real_model("smollm2-135m")) == (tokens, False)


@pytest.mark.parametrize("damage", ["one bit", "cut short"])
def test_a_damaged_copy_is_rebuilt(run, home, damage):
    tokens, _ = run()
    (copy,) = cached_files(home, "packed")
    data = bytearray(copy.read_bytes())
    data[len(data) * 3 // 4] ^= 1
    copy.write_bytes(data if damage == "one bit" else data[:5000])
    assert run() == (tokens, True)
    assert run() == (tokens, False)


def test_a_changed_model_replaces_its_copy(run, tiny, tmp_path, home):
    model = shutil.copy(tiny(), tmp_path / "model.gguf")
    old_tokens, _ = run(model)
    shutil.copy(tiny(seed=5), model)
    new_tokens, packed_now = run(model)
    assert packed_now
    assert new_tokens != old_tokens
    assert len(cached_files(home, "packed")) == 1


def test_other_kernels_dont_read_the_copy(run, monkeypatch):
    """The other set is this CPU's own under a new name, as many CPUs run only one."""
    tokens, _ = run()
    for kernels in (dataclasses.replace(chosen_set(), name="other"), chosen_set()):
        monkeypatch.setattr(loader, "chosen_set", lambda kernels=kernels: kernels)
        assert run() == (tokens, True)


def test_two_builds_that_pack_alike_share_a_copy(run, monkeypatch):
    tokens, _ = run()
    with monkeypatch.context() as patch:
        patch.setattr("edgespec.backends.llama.backend.build_id", lambda: "an app's")
        assert [run(), run()] == [(tokens, True), (tokens, False)]
    assert run() == (tokens, False)


def test_a_model_that_stock_kernels_also_read_gets_no_copy(run, tiny, home):
    run(tiny(width=256, feed_forward=256, weights="Q2_K"))
    assert not cached_files(home, "packed")


def test_copies_can_be_turned_off_and_stay_off_a_nearly_full_disk(run, home, monkeypatch):
    monkeypatch.setenv("EDGESPEC_PACKED_GB", "lots")
    with pytest.raises(InputError, match="EDGESPEC_PACKED_GB"):
        run()
    monkeypatch.setenv("EDGESPEC_PACKED_GB", "0")
    run()
    monkeypatch.delenv("EDGESPEC_PACKED_GB")
    usage = shutil.disk_usage(home)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage._replace(free=200_000))
    run()
    assert not cached_files(home, "packed")


@pytest.mark.parametrize("command", [["rm", "tiny"], ["memory", "clear"]], ids=" ".join)
def test_removing_the_model_or_clearing_memory_deletes_the_copy(run, tiny, home, command):
    assert main(["pull", str(tiny())]) == 0
    run("tiny")
    assert cached_files(home, "packed")
    assert main(command) == 0
    assert not cached_files(home, "packed")


def test_copies_go_when_space_is_short_and_come_back_when_it_is_not(run, home, monkeypatch):
    tokens, _ = run()
    usage = shutil.disk_usage(home)
    for free, copies in ((1_900_000_000, 0), (2_100_000_000, 1)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        assert run() == (tokens, True)
        assert len(cached_files(home, "packed")) == copies
