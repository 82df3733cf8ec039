"""GGUF models that Ollama, LM Studio or the hub's cache already hold. They are only ever read, where they lie."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edgespec.store.parts import COMPANION, without_part_number
from edgespec.store.recipes import DEFAULT_QUANT

_OLLAMA_SERVICE_FOLDERS = ("/usr/share/ollama/.ollama/models", "/var/lib/ollama/models")
_OLLAMA_LAYER = "application/vnd.ollama.image."
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_QUANT = re.compile(r"[-._]((?:ud-)?(?:i?q\d|bf16|f16|f32|mxfp4)\w*)\.gguf\Z")
# Vision projectors and importance matrices lie beside the models, as do a split model's later parts.
_NO_MODEL = re.compile(r"mmproj|imatrix|-(?!00001)\d{5}-of-\d{5}\.gguf\Z")


class HeldModel(NamedTuple):
    names: Sequence[str]  # the one that is listed, then shorter ones that its program takes too
    path: Path
    program: str


def held_models() -> list[HeldModel]:
    """Those in the default quantization come first, as a name that gives none means the first that it fits."""
    found = [*_ollamas(), *_lm_studios(), *_hub_caches()]
    by_name = {one.names[0].lower(): one for one in reversed(found) if os.path.isfile(one.path)}  # noqa: PTH113
    return sorted(by_name.values(), key=lambda one: (not one.names[0].endswith(DEFAULT_QUANT), one.names[0]))


def _user(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises for a user without a home)


def _files(folder: Path, pattern: str) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(folder.glob(pattern))
    return []


def _json(path: Path) -> object:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        return json.loads(path.read_bytes()) if path.is_file() else None
    return None


def _ollamas() -> Iterator[HeldModel]:
    chosen = os.environ.get("OLLAMA_MODELS")
    for folder in map(_user, [chosen] if chosen else ["~/.ollama/models", *_OLLAMA_SERVICE_FOLDERS]):
        for manifest in _files(folder, "manifests/*/*/*/*"):
            digests: dict[str, str] = {}
            match _json(manifest):
                case {"layers": [*layers]}:
                    typed = (one for one in layers if isinstance(one, dict))
                    digests = {str(one.get("mediaType")): str(one.get("digest")) for one in typed}
            # Without its adapter, it would be another model.
            if (
                _DIGEST.fullmatch(digest := digests.get(f"{_OLLAMA_LAYER}model", ""))
                and f"{_OLLAMA_LAYER}adapter" not in digests
            ):
                *parts, tag = manifest.parts[-4:]
                name = "/".join(parts).removeprefix("registry.ollama.ai/library/").removeprefix("registry.ollama.ai/")
                names = [f"{name}:{tag}", *[name] * (tag == "latest")]
                yield HeldModel(names, folder / "blobs" / digest.replace(":", "-"), "Ollama")


def _lm_studios() -> Iterator[HeldModel]:
    for home in map(_user, ("~/.lmstudio", "~/.cache/lm-studio")):
        match _json(home / "settings.json"):
            case {"downloadsFolder": str(chosen)} if chosen:
                folder = _user(chosen)
            case _:
                folder = home / "models"
        for repository in _files(folder, "*/*"):
            key = repository.name.lower().removesuffix("-gguf")
            for names, path in _in_repository("/".join(repository.parts[-2:]), repository):
                keyed = [f"{key}@{names[0].partition(':')[2]}"] if ":" in names[0] else []
                yield HeldModel([*names, *keyed, key], path, "LM Studio")


def _hub_caches() -> Iterator[HeldModel]:
    # As huggingface_hub finds it, which is too slow to import at every start.
    home = os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    for repository in _files(_user(os.environ.get("HF_HUB_CACHE") or f"{home}/hub"), "models--*--*"):
        name, latest = repository.name.removeprefix("models--").replace("--", "/", 1), ""
        with contextlib.suppress(OSError, ValueError):
            latest = (repository / "refs" / "main").read_text(encoding="ascii").strip()
        for snapshot in sorted(_files(repository, "snapshots/*"), key=lambda one: one.name != latest):
            yield from (HeldModel(*found, "the hub's cache") for found in _in_repository(name, snapshot))


def _in_repository(name: str, folder: Path) -> Iterator[tuple[list[str], Path]]:
    files = [path for path in _files(folder, "**/*.gguf") if not _NO_MODEL.search(path.name.lower())]
    # A repository may hold a drafter beside the model, in the same quantization.
    quants = ["" if _is_drafter(path.relative_to(folder)) else _quant_in(path.name) for path in files]
    for path, quant in zip(files, quants, strict=True):
        in_full = f"{name}/{path.relative_to(folder).as_posix()}"
        if quant and quants.count(quant) == 1:
            yield [f"{name}:{quant}", in_full, name], path
        else:
            yield [in_full, *[name] * (len(files) == 1)], path


def _is_drafter(file: Path) -> bool:
    return "draft" in file.name.lower() or bool(COMPANION.search(file.as_posix()))


def _quant_in(name: str) -> str:
    return found[1] if (found := _QUANT.search(without_part_number(name).lower())) else ""
