"""The stored layout: each model is a GGUF file or an ONNX folder, and a record that vouches for it."""

import contextlib
import logging
import shutil
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from edgespec.errors import InputError
from edgespec.formats.gguf import summarize_gguf
from edgespec.store.recipes import ONNX_QUANTS
from edgespec.system.checksummed_json import dump_checksummed, load_checksummed
from edgespec.system.disk import sync_folder
from edgespec.system.home import replacing

log = logging.getLogger("edgespec")

# Names the folder, so that versions with different layouts never read each other's files.
FORMAT_VERSION = 1
_PIECE_BYTES = 1 << 20


class InstalledModel(NamedTuple):
    name: str  # NAME:QUANT
    path: Path
    bytes: int
    source: str  # A hub repository, or the path that it was imported from. Empty if its record was lost.
    revision: str  # The repository's commit, or a digest of the imported files' sizes and times.


class InstalledModels:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / "models" / f"v{FORMAT_VERSION}"
        self._verdicts: dict[tuple[InstalledModel, int | None], bool] = {}
        self._thorough = False

    def path_of(self, name: str) -> Path:
        # Names hold neither + nor @, so two names never share a file.
        return self.folder / f"{name.lower().replace('/', '+').replace(':', '@')}{_suffix(name)}"

    def models(self) -> list[InstalledModel]:
        """Every model whose file is there at its recorded size."""
        return [model for model in self.recorded() if _size(model.path) == model.bytes]

    def recorded(self) -> list[InstalledModel]:
        """Every model that has a record, whatever became of its file, and every one that has lost its record."""
        files = [path for suffix in ("json", "gguf", "onnx") for path in self.folder.glob(f"*@*.{suffix}")]
        records = sorted({path.with_suffix(".json") for path in files})
        return [model for path in records if (model := _described(path) or _undescribed(path))]

    def recheck(self) -> None:
        """Trust no file unread from now on. Rot leaves a file's time alone, but reading it would slow every start."""
        self._verdicts, self._thorough = {}, True

    def is_intact(self, model: InstalledModel) -> bool:
        """Warns once if it isn't. A file is read only if its time has changed."""
        key = model, _time(model.path)
        if key not in self._verdicts:
            damage = _damage(model, self._thorough) if model.path.exists() else None
            if damage:
                source = f"; it came from {model.source}" if model.source else ""
                log.warning("the installed %s is damaged: %s%s", model.name, damage, source)
            self._verdicts[key] = damage == ""
        return self._verdicts[key]

    def add(self, finished: Path, name: str, source: str, revision: str) -> InstalledModel:
        """Move in a checked and synced file. The rename comes last, so a crash leaves at most a record."""
        model = InstalledModel(name, self.path_of(name), _size(finished) or 0, source, revision)
        fields = {"name": name, "bytes": model.bytes, "source": source, "revision": revision}
        fields |= {"crc32": _crc(finished), "time": _time(finished)}
        delete(model.path)
        _write_record(model, fields)
        finished.replace(model.path)
        sync_folder(self.folder)
        return model

    def discard(self, model: InstalledModel) -> None:
        delete(model.path)
        model.path.with_suffix(".json").unlink(missing_ok=True)

    def sweep(self) -> None:
        """Delete what a crash inside `add` left. Only for the holder of the store's lock."""
        for path in self.folder.glob(".*.partial"):
            path.unlink(missing_ok=True)


def _record(path: Path) -> dict[str, Any]:
    try:
        return load_checksummed(path.with_suffix(".json").read_bytes())
    except OSError:
        return {}


def _write_record(model: InstalledModel, fields: dict[str, Any]) -> None:
    with replacing(model.path.with_suffix(".json")) as scratch:
        scratch.write_bytes(dump_checksummed(fields))


def _described(record: Path) -> InstalledModel | None:
    match _record(record):
        case {"name": str(name), "bytes": int(size), "source": str(source), "revision": str(revision)}:
            return InstalledModel(name, record.with_suffix(_suffix(name)), size, source, revision)
    return None


def _undescribed(record: Path) -> InstalledModel | None:
    """Only whole models are moved in, so one whose record has rotted can still serve, far from any network."""
    name = record.stem.replace("+", "/").replace("@", ":")
    path = record.with_suffix(_suffix(name))
    return InstalledModel(name, path, size, "", "") if (size := _size(path)) else None


def _damage(model: InstalledModel, thorough: bool) -> str:
    if (size := _size(model.path)) != model.bytes:
        return f"it has {size or 0:,} of {model.bytes:,} bytes"
    if not model.source:
        return "its record is lost" if thorough else _damage_to_header(model.path)
    fields, time = _record(model.path), _time(model.path)
    if fields.get("time") == time and not thorough:
        return ""
    try:
        if _crc(model.path) != fields.get("crc32"):
            return "its checksum has changed"
    except OSError as error:
        return f"it can't be read ({error.strerror})"
    if fields.get("time") != time and _record(model.path) == fields:  # it was only copied here
        with contextlib.suppress(OSError):
            _write_record(model, fields | {"time": time})
    return ""


def _damage_to_header(path: Path) -> str:
    try:
        if path.is_file():
            summarize_gguf(path)
    except InputError as error:
        return str(error)
    return ""


def _suffix(name: str) -> str:
    return ".onnx" if name.rpartition(":")[2] in ONNX_QUANTS else ".gguf"


def delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _files(path: Path) -> list[Path]:
    # File managers leave hidden files in a folder.
    return sorted(path.glob("[!.]*")) if path.is_dir() else [path]


def _size(path: Path) -> int | None:
    try:
        return sum(file.stat().st_size for file in _files(path))
    except OSError:
        return None


def _time(path: Path) -> int | None:
    try:
        return max((file.stat().st_mtime_ns for file in _files(path)), default=None)
    except OSError:
        return None


def _crc(path: Path) -> int:
    crc = 0
    for file in _files(path):
        with file.open("rb") as content:
            while piece := content.read(_PIECE_BYTES):
                crc = zlib.crc32(piece, crc)
    return crc
