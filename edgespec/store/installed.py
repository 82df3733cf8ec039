"""The stored layout: each model is a GGUF file or an ONNX folder, and a record that vouches for it."""

import logging
import shutil
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from edgespec.errors import EdgespecError, InputError
from edgespec.formats.gguf import summarize_gguf
from edgespec.store.recipes import ONNX_QUANTS
from edgespec.store.verifications import Verifications, stamp_of
from edgespec.system.checksummed_json import dump_checksummed, load_checksummed
from edgespec.system.disk import sync_folder
from edgespec.system.home import files_in, replacing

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
        self._verifications = Verifications(home)
        self._verdicts: dict[tuple[InstalledModel, bytes], bool] = {}
        self._thorough = False

    def path_of(self, name: str) -> Path:
        # Names hold neither + nor @, so two names never share a file.
        return self.folder / f"{name.lower().replace('/', '+').replace(':', '@')}{_suffix(name)}"

    def models(self) -> list[InstalledModel]:
        """Every model whose file is there at its recorded size."""
        return [model for model in self.recorded() if _size(model.path) == model.bytes]

    def recorded(self) -> list[InstalledModel]:
        """Every model that has a record, whatever became of its file, and every one that has lost its record."""
        files = [one for one in files_in(self.folder) if "@" in one.stem and one.suffix in (".json", ".gguf", ".onnx")]
        records = sorted({path.with_suffix(".json") for path in files})
        return [model for path in records if (model := _described(path) or _undescribed(path))]

    def recheck(self) -> None:
        """Trust no file unread from now on. Rot leaves a file's time alone, but reading it would slow every start."""
        self._verdicts, self._thorough = {}, True

    def is_intact(self, model: InstalledModel) -> bool:
        """Warns once if it isn't. Its files are read unless a load has read these very ones on this machine."""
        checksum = _record(model.path).get("crc32")
        try:
            stamp = stamp_of(_files(model.path), checksum)
        except OSError:  # it is gone
            return False
        if (model, stamp) not in self._verdicts:
            if damage := self._damage(model, checksum, stamp):
                self._verifications.forget(model.path)
                source = f"; it came from {model.source}" if model.source else ""
                log.warning("the installed %s is damaged: %s%s", model.name, damage, source)
            self._verdicts[model, stamp] = not damage
        return self._verdicts[model, stamp]

    def _damage(self, model: InstalledModel, checksum: object, stamp: bytes) -> str:
        if (size := _size(model.path)) != model.bytes:
            return f"it has {size or 0:,} of {model.bytes:,} bytes"
        if not model.source:
            damage = "its record is lost" if self._thorough else _damage_to_header(model.path)
            if not damage:
                log.warning("%s can't be verified, as its record can't be read; pull it again", model.name)
            return damage
        if not self._thorough and self._verifications.holds(model.path, stamp):
            return ""
        try:
            if _crc(model.path) != checksum:
                return "its checksum has changed"
        except PermissionError as error:
            raise EdgespecError(f"can't read {error.filename}: {error.strerror}") from error
        except OSError as error:
            return f"it can't be read ({error.strerror})"
        if not self._thorough:
            self._verifications.keep(model.path, stamp)
        return ""

    def add(self, finished: Path, name: str, source: str, revision: str) -> InstalledModel:
        """Move in a checked and synced model. Wherever a crash falls, a GGUF file that was there still runs."""
        model = InstalledModel(name, self.path_of(name), _size(finished) or 0, source, revision)
        fields = {"name": name, "bytes": model.bytes, "source": source, "revision": revision, "crc32": _crc(finished)}
        record = model.path.with_suffix(".json")
        with replacing(record, mode=0o666) as scratch:  # whoever may run the model has to verify it
            scratch.write_bytes(dump_checksummed(fields))
            if model.path.exists():
                record.unlink(missing_ok=True)  # it would condemn the new file
                if model.path.is_dir():
                    model.path.replace(finished.with_name("replaced"))
                finished.replace(model.path)
        if finished.exists():  # a new model comes last, so a crash leaves at most a record
            finished.replace(model.path)
        sync_folder(self.folder)
        return model

    def discard(self, model: InstalledModel) -> None:
        delete(model.path)
        model.path.with_suffix(".json").unlink(missing_ok=True)
        self._verifications.forget(model.path)

    def sweep(self) -> None:
        """Delete what a crash inside `add` left. Only for the holder of the store's lock."""
        for path in self.folder.glob(".*.partial"):
            path.unlink(missing_ok=True)


def _record(path: Path) -> dict[str, Any]:
    try:
        return load_checksummed(path.with_suffix(".json").read_bytes())
    except OSError:
        return {}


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
    return [one for one in files_in(path) if not one.name.startswith(".")] if path.is_dir() else [path]


def _size(path: Path) -> int | None:
    try:
        return sum(file.stat().st_size for file in _files(path))
    except OSError:
        return None


def _crc(path: Path) -> int:
    crc = 0
    for file in _files(path):
        with file.open("rb") as content:
            while piece := content.read(_PIECE_BYTES):
                crc = zlib.crc32(piece, crc)
    return crc
