import errno
import shutil
from pathlib import Path

import huggingface_hub
import pytest

from edgespec.errors import EdgespecError, InputError
from edgespec.formats.gguf import summarize_gguf
from edgespec.store import ModelStore
from edgespec.store.catalogue import catalogue

from support.mock_hub import COMMIT, hub_fixture  # noqa: F401
from support.tiny_checkpoints import tiny_config, write_checkpoint
from support.tiny_models import write_tiny_gguf


@pytest.fixture
def store(home):
    return ModelStore(home)


@pytest.fixture
def ggufs(hub, tmp_path):
    files = {
        f"Tiny-{kind}.gguf": write_tiny_gguf(tmp_path / "a.gguf", weights=kind).read_bytes()
        for kind in ("Q4_0", "Q8_0", "BF16")
    }
    lookalikes = dict.fromkeys(["Tiny-Q4_0_4_4.gguf", "mmproj-Q8_0.gguf"], b"other")
    hub.repositories["Acme/Tiny"] = files | lookalikes | {"old/tiny.gguf": files["Tiny-Q8_0.gguf"]}
    return hub.repositories["Acme/Tiny"]


def assert_fails(store, home, model, kind, cause):
    with pytest.raises(EdgespecError, match=cause) as raised:
        store.pull(model)
    assert type(raised.value) is kind
    assert "\n" not in str(raised.value)
    assert {path.name for path in home.rglob("*") if path.is_file()} <= {"lock"}


@pytest.mark.parametrize(("shards", "lists_sizes"), [(1, True), (3, False)])
def test_a_catalogue_model_is_pulled_once_and_its_checkpoint_is_not_kept(
    store, home, hub, tmp_path, shards, lists_sizes
):
    folder = write_checkpoint(tmp_path / "tiny", shards=shards)
    (folder / "pytorch_model.bin").write_bytes(b"not needed")
    hub.publish_folder(catalogue()["smollm2-135m"].repository, folder)
    hub.lists_sizes = lists_sizes
    latest = {}
    path = store.resolve("SmolLM2-135M", progress=lambda stage, *counts: latest.update({stage: counts}))

    summarize_gguf(path)
    assert [(model.name, model.revision) for model in store.installed()] == [("smollm2-135m:q4_0", COMMIT)]
    assert [stage.split()[0] for stage in latest] == ["Downloading"] * shards + ["Converting"]
    assert all(done == total > 0 for done, total in latest.values())
    assert "pytorch_model.bin" not in hub.downloads
    assert not [*home.rglob("*.safetensors"), *tmp_path.glob("hub-cache/**/*.safetensors")]
    hub.stop()
    assert store.resolve("smollm2-135m:Q4_0") == store.pull("smollm2-135m").path == path


def test_the_users_own_cache_is_used_and_left_alone(store, hub, tmp_path, ggufs):
    hub.publish_folder("acme/checkpoint", write_checkpoint(tmp_path / "tiny"))
    for repository, file in (("acme/checkpoint", "model.safetensors"), ("Acme/Tiny", "Tiny-Q4_0.gguf")):
        cached = Path(huggingface_hub.hf_hub_download(repository, file, revision=COMMIT))
        store.pull(repository)
        store.remove(repository)
        assert hub.downloads.count(file) == 1
        assert cached.read_bytes() == hub.repositories[repository][file]


@pytest.mark.parametrize(
    ("model", "name", "file"),
    [
        ("Acme/Tiny", "Acme/Tiny:q4_0", "Tiny-Q4_0.gguf"),
        ("Acme/Tiny:Q8_0", "Acme/Tiny:q8_0", "Tiny-Q8_0.gguf"),
        ("Acme/Tiny/old/tiny.gguf", "Acme/Tiny/old/tiny.gguf:q8_0", "old/tiny.gguf"),
    ],
)
def test_a_gguf_file_is_picked_from_a_repository(store, hub, ggufs, model, name, file):
    installed = store.pull(model)
    assert (installed.name, installed.path.read_bytes(), hub.downloads) == (name, ggufs[file], [file])
    assert store.resolve(model, offline=True) == store.resolve(name.lower(), offline=True) == installed.path
    assert store.remove(name) == [installed]


def test_without_q4_0_another_quantization_is_taken(store, ggufs):
    del ggufs["Tiny-Q4_0.gguf"]
    assert store.pull("Acme/Tiny").name == "Acme/Tiny:q8_0"


@pytest.mark.parametrize(
    ("offered", "model", "taken"),
    [
        (["BF16", "UD-Q4_K_XL", "draft-Q4_0"], "Acme/Tiny", "UD-Q4_K_XL"),
        (["F16", "IQ4_XS", "eagle3-Q8_0"], "Acme/Tiny", "IQ4_XS"),
        (["Q4_0", "UD-Q4_K_XL"], "Acme/Tiny:UD-Q4_K_XL", "UD-Q4_K_XL"),
        (["Q4_K_M", "UD-Q4_K_M"], "Acme/Tiny", "Q4_K_M"),
        (["Q4_K_M", "UD-Q4_K_M"], "Acme/Tiny:UD-Q4_K_M", "UD-Q4_K_M"),
        (["draft-Q4_0"], "Acme/Tiny-Draft", "draft-Q4_0"),
    ],
)
def test_the_model_is_told_from_its_drafters_and_other_quantizations(store, hub, tiny, offered, model, taken):
    hub.repositories[model.partition(":")[0]] = {f"Tiny-{name}.gguf": tiny().read_bytes() for name in offered}
    assert store.pull(model).path == store.resolve(model, offline=True)
    assert hub.downloads == [f"Tiny-{taken}.gguf"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("Acme/Tiny:f16", "has no f16 file"),
        ("Acme/Tiny:q5_0", "several q5_0 files"),
        ("Acme/Tiny:q6_k", "has no file Tiny-Q6_K-00002-of-00002.gguf"),
        ("Acme/Tiny/Tiny-Q4.gguf", "did you mean Tiny-Q4_0.gguf"),
        ("Acme/Tiny/Tiny-Q8_0.gguf:q4_0", "is q8_0, not q4_0"),
        ("Acme/Tiny/cut.gguf", "Acme/Tiny/cut.gguf is truncated"),
        ("Acme/Empty", "neither GGUF files nor"),
        ("Acme/Missing", "nor on the hub"),
    ],
)
def test_what_a_repository_cannot_give_is_named(store, home, hub, ggufs, model, cause):
    ggufs |= dict.fromkeys(["a-q5_0.gguf", "b-q5_0.gguf", "Tiny-Q6_K-00001-of-00002.gguf"], b"other")
    ggufs["cut.gguf"] = ggufs["Tiny-Q4_0.gguf"][:-100]
    hub.repositories["Acme/Empty"] = {"README.md": b"nothing"}
    assert_fails(store, home, model, InputError, cause)


def test_a_gated_repository(store, home, hub, ggufs):
    hub.gated.add("Acme/Tiny")
    assert_fails(store, home, "Acme/Tiny", InputError, f"is gated: accept its terms at {hub.url}/Acme/Tiny.*HF_TOKEN")


def test_hf_token_opens_a_gated_repository_and_is_kept_nowhere(store, home, hub, ggufs, monkeypatch):
    hub.gated.add("Acme/Tiny")
    hub.tokens = {"hf_invented_granted": {"Acme/Tiny"}, "hf_invented_waiting": set()}
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    for token, cause in (("hf_invented_waiting", "has no access yet"), ("hf_invented_revoked", "refused your token")):
        monkeypatch.setenv("HF_TOKEN", token)
        assert_fails(store, home, "Acme/Tiny", InputError, f"^(?!.*hf_invented).*{cause}")
    monkeypatch.setenv("HF_TOKEN", "hf_invented_granted")
    assert store.pull("Acme/Tiny").path.read_bytes() == ggufs["Tiny-Q4_0.gguf"]
    assert not any(b"hf_invented" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_verifier_and_its_assistant_are_told_apart_in_one_repository(store, hub, ggufs):
    names = [f"{start}gemma-4-E2B-it-{kind}.gguf" for start in ("", "mtp-", "mmproj-") for kind in ("Q4_0", "Q8_0")]
    repository = catalogue()["gemma-4-e2b"].repository
    hub.repositories[repository] = dict.fromkeys(names, ggufs["Tiny-Q4_0.gguf"])
    for model in ("gemma-4-e2b", catalogue()["gemma-4-e2b"].drafter, f"{repository}:q8_0"):
        store.pull(model)
    assert hub.downloads == ["gemma-4-E2B-it-Q4_0.gguf", "mtp-gemma-4-E2B-it-Q4_0.gguf", "gemma-4-E2B-it-Q8_0.gguf"]


def test_a_damaged_download(store, home, hub, ggufs):
    hub.corrupts = True
    assert_fails(store, home, "Acme/Tiny", EdgespecError, "checksum")


def test_no_network(store, home, hub, capfd):
    hub.stop()
    assert_fails(store, home, "smollm2-135m", EdgespecError, "check the network")
    assert capfd.readouterr().err == ""


def test_a_disk_that_fills_during_a_download_is_not_blamed_on_the_network(store, ggufs):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(EdgespecError, match="ran out of disk space"):
        store.pull("Acme/Tiny", full_disk)


def test_no_weights_are_fetched_for_a_checkpoint_that_cannot_be_converted(store, home, hub, tmp_path):
    hub.publish_folder("acme/other", write_checkpoint(tmp_path / "tiny", tiny_config(model_type="gemma")))
    assert_fails(store, home, "acme/other", InputError, "gemma")
    assert "model.safetensors" not in hub.downloads


def test_the_space_check_counts_the_checkpoint_and_the_result(store, home, hub, tmp_path, monkeypatch):
    hub.publish_folder("acme/tiny", write_checkpoint(tmp_path / "tiny"))
    usage = shutil.disk_usage(tmp_path)._replace(free=len(hub.repositories["acme/tiny"]["model.safetensors"]))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert_fails(store, home, "acme/tiny", EdgespecError, "not enough disk space")
    assert "model.safetensors" not in hub.downloads
