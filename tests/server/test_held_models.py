"""Models in the folders of Ollama, LM Studio and the hub's cache, laid out as those programs do it."""

import json
import shutil

import pytest

from edgespec import InputError
from edgespec.store import ModelStore, other_programs
from edgespec.store.catalogue import catalogue

from support.commands import call

NAMES = {
    "pests:1.7b-instruct-q4_K_M": 0,
    "pests:latest": 1,
    "hf.co/farm/Pests-GGUF:Q4_0": 1,
    "studio/Vines-GGUF:q8_0": 2,
    "farm/Bees-GGUF:q4_k_m": 3,
}
SHORT = {"pests": 1, "vines": 2, "vines@q8_0": 2, "farm/bees-gguf": 3, "farm/Bees-GGUF/bees-Q4_K_M.gguf": 3}


def placed(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


@pytest.fixture(autouse=True)
def folders(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("edgespec.store.model_store.held_models", other_programs.held_models)
    user, ollama = tmp_path / "user", tmp_path / "ollama"
    for name, value in {"HOME": user, "OLLAMA_MODELS": ollama, "HF_HUB_CACHE": tmp_path / "hub"}.items():
        monkeypatch.setenv(name, str(value))

    def manifest(name, **digests):
        layers = [{"mediaType": f"application/vnd.ollama.image.{kind}", "digest": one} for kind, one in digests.items()]
        (path := ollama / "manifests" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"layers": layers}))

    first, second, gone = (f"sha256:{str(number) * 64}" for number in range(3))
    for seed, digest in enumerate([first, second]):
        placed(tiny(seed=seed), ollama / "blobs" / digest.replace(":", "-"))
    library = "registry.ollama.ai/library"
    manifest(f"{library}/pests/1.7b-instruct-q4_K_M", model=first)
    manifest(f"{library}/pests/latest", model=second)
    manifest("hf.co/farm/Pests-GGUF/Q4_0", model=second)
    manifest(f"{library}/tuned/latest", model=first, adapter=second)
    manifest(f"{library}/unfinished/latest", model=gone)
    manifest(f"{library}/climbing/latest", model=f"../blobs/{first.replace(':', '-')}")
    (ollama / "manifests" / library / "pests" / "damaged").write_text("{")
    for name in ("Vines-Q8_0.gguf", "mmproj-Vines-F16.gguf"):
        placed(tiny(seed=2), user / ".lmstudio/models/studio/Vines-GGUF" / name)
    repository = tmp_path / "hub/models--farm--Bees-GGUF"
    for revision, seed in (("aaa", 0), ("bbb", 3)):
        (snapshot := repository / "snapshots" / revision).mkdir(parents=True)
        (snapshot / "bees-Q4_K_M.gguf").symlink_to(placed(tiny(seed=seed), repository / "blobs" / revision))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("bbb")


def test_they_are_listed_and_used_in_place_by_their_own_names(tiny, load, home):
    assert {one["name"] for one in json.loads(call("list", "--json").out)} == NAMES.keys()
    for name, seed in (NAMES | SHORT).items():
        assert load(name, draft="none").core.verifier.path.read_bytes() == tiny(seed=seed).read_bytes()
    assert "another program" in call("pull", "pests").out
    assert not (home / "models").exists()
    assert "belongs to Ollama" in call("rm", "pests").err


def test_an_installed_model_keeps_its_name(tiny, load, tmp_path):
    call("pull", placed(tiny(seed=4), tmp_path / "pests.gguf"))
    assert load("pests", draft="none").core.verifier.path.name == "pests@q4_0.gguf"
    assert load("pests:latest", draft="none").core.verifier.path.name.startswith("sha256-")


def test_a_catalogue_name_finds_its_repositorys_file_but_never_its_drafter(tiny, home, tmp_path):
    folder = tmp_path / "user/.lmstudio/models" / catalogue()["gemma-4-e2b"].repository
    placed(tiny(seed=1), folder / "mtp-gemma-4-E2B-it-Q4_0.gguf")
    with pytest.raises(InputError, match="not installed"):
        ModelStore(home).resolve("gemma-4-e2b", offline=True)
    held = placed(tiny(), folder / "gemma-4-E2B-it-Q4_0.gguf")
    assert ModelStore(home).resolve("gemma-4-e2b", offline=True) == held


def test_the_server_starts_with_one_and_switches_to_another(serve, tiny, load):
    served = serve("pests:1.7b-instruct-q4_K_M", draft="none")
    assert {one["name"] for one in served.http.get("/api/tags").json()["models"]} == NAMES.keys()
    for name in ("pests", "vines"):
        reply = served.chat("Hello", model=name).json()["choices"][0]["message"]["content"]
        assert reply == load(tiny(seed=SHORT[name])).generate("Hello", max_tokens=12).text
