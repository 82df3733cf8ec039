"""The stored layout: each model is a GGUF file or an ONNX folder, and a record that vouches for it."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

from edgespec.home import replacing
from edgespec.store.recipes import ONNX_QUANTS

# Names the folder, so that versions with different layouts never read each other's files.
FORMAT_VERSION = 1


class InstalledModel(NamedTuple):
    name: str  # NAME:QUANT
    path: Path
    bytes: int
    source: str  # A hub repository, or the path that it was imported from.
    revision: str  # The repository's commit, or a digest of the imported files' sizes and times.


class Shelf:
    def __init__(self, home: Path) -> None:
        self.folder = home / "models" / f"v{FORMAT_VERSION}"

    def path_of(self, name: str) -> Path:
        # Names hold neither + nor @, so two names never share a file.
        return self.folder / f"{name.lower().replace('/', '+').replace(':', '@')}{_suffix(name)}"

    def models(self) -> list[InstalledModel]:
        """Every model whose file is there at its recorded size."""
        return [model for model in self.recorded() if _size(model.path) == model.bytes]

    def recorded(self) -> list[InstalledModel]:
        """Every model that has a record, whatever became of its file."""
        records = (_read_record(path) for path in sorted(self.folder.glob("*.json")))
        return [record for record in records if record]

    def add(self, finished: Path, name: str, source: str, revision: str) -> InstalledModel:
        """Move in a checked and synced file. The rename comes last, so a crash leaves at most a record."""
        model = InstalledModel(name, self.path_of(name), _size(finished) or 0, source, revision)
        _delete(model.path)
        with replacing(model.path.with_suffix(".json")) as scratch:
            fields = {"name": name, "bytes": model.bytes, "source": source, "revision": revision}
            scratch.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
        finished.replace(model.path)
        return model

    def discard(self, model: InstalledModel) -> None:
        _delete(model.path)
        model.path.with_suffix(".json").unlink(missing_ok=True)

    def sweep(self) -> None:
        """Delete what a crash inside `add` left. Only for the holder of the store's lock."""
        for path in self.folder.glob(".*.partial"):
            path.unlink(missing_ok=True)


def _read_record(path: Path) -> InstalledModel | None:
    try:
        fields = json.loads(path.read_bytes())
        name, source, revision = (str(fields[key]) for key in ("name", "source", "revision"))
        return InstalledModel(name, path.with_suffix(_suffix(name)), int(fields["bytes"]), source, revision)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _suffix(name: str) -> str:
    return ".onnx" if name.rpartition(":")[2] in ONNX_QUANTS else ".gguf"


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _size(path: Path) -> int | None:
    try:
        # File managers leave hidden files in a folder.
        return sum(file.stat().st_size for file in (path.glob("[!.]*") if path.is_dir() else [path]))
    except OSError:
        return None
