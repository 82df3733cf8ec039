"""Brings a model into the store, from the hub or from disk."""

import contextlib
import ctypes
import re
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from edgespec.backends.config import importing_backend
from edgespec.errors import InputError
from edgespec.formats.checkpoint import DESCRIPTION_FILES, SHARD_INDEX, SINGLE_FILE, Checkpoint
from edgespec.formats.gguf import IS_AN_ADAPTER
from edgespec.formats.onnx_folder import OnnxFolder
from edgespec.store.catalogue import catalogue
from edgespec.store.hub import Repository
from edgespec.store.installed import InstalledModel
from edgespec.store.parts import COMPANION, checked_parts, part_names
from edgespec.store.recipes import COPIED_ONNX, DEFAULT_QUANT, ONNX_QUANTS, QUANTS, stated_quant
from edgespec.store.references import NamedModel, suggestion
from edgespec.store.workspace import Workspace
from edgespec.system.progress import Progress, no_progress

if TYPE_CHECKING:
    from edgespec.store.convert.gguf import GgufExport
    from edgespec.store.convert.onnx.export import OnnxExport

_COPY_CHUNK_BYTES = 2**23
# A file with one of these words in its name is a companion too, unless the whole repository is named for it.
_SIDE_FILE = re.compile(r"(?<![a-z])(draft|dflash|dspark|eagle3|imatrix(?=\.gguf))(?![a-z])")


def pull_from_hub(
    model: NamedModel, repository: Repository, workspace: Workspace, progress: Progress
) -> InstalledModel:
    if not any(file.lower().endswith(".gguf") for file in repository.files):
        _refuse_adapter(repository.name, repository.files)
    if model.quant in ONNX_QUANTS:
        if SINGLE_FILE not in repository.files and SHARD_INDEX not in repository.files:
            raise InputError(
                f"{repository.name} holds no safetensors checkpoint to convert; "
                "if it holds an ONNX export, download that and give its folder as the model"
            )
        return _convert_from_hub(repository, model, workspace, progress)
    if model.hub_file:
        file, quant = model.hub_file, None
    elif offered := _pick_gguf(repository, model):
        file, quant = offered
    else:
        return _convert_from_hub(repository, model, workspace, progress)

    if file not in repository.files or ".." in PurePosixPath(file).parts or file.startswith("/"):
        raise InputError(f"{repository.name} has no file {file}{suggestion(file, repository.files)}")
    files, folder = part_names(file), workspace.folder / "parts"
    joined = sum(map(repository.size, files)) if len(files) > 1 else 0
    workspace.require_space(sum(map(repository.bytes_left, files)) + joined, str(model))
    for one in files:
        _fetch(repository, one, folder, progress)
    parts = checked_parts(folder / file, f"{repository.name}/{file}")
    stated = stated_quant(parts[0])
    if model.hub_file and model.quant not in (None, stated):
        raise InputError(f"{model.name} is {stated}, not {model.quant}")
    finished = _as_one_file(parts, workspace, progress) if len(parts) > 1 or parts[0].is_symlink() else parts[0]
    return workspace.install(finished, f"{model.name}:{quant or stated}", repository.name, repository.revision)


def _refuse_adapter(label: str, files: Collection[str]) -> None:
    if "adapter_config.json" in files and SINGLE_FILE not in files and SHARD_INDEX not in files:
        raise InputError(f"{label} {IS_AN_ADAPTER}")


def _as_one_file(parts: list[Path], workspace: Workspace, progress: Progress) -> Path:
    """A copy in the workspace. Split files are joined, since only a single file gets a packed copy."""
    first, joined = parts[0], workspace.folder / "joined.gguf"
    if len(parts) == 1:
        return _copy(first, workspace, f"Copying {first.name}", progress)
    with importing_backend():
        from edgespec.backends.llama.library import last_error, llama

    progress(f"Joining the {len(parts)} parts of {first.name}", 0, 0)
    settings = llama.llama_model_quantize_default_params()
    settings.only_copy = True
    if llama.llama_model_quantize(bytes(first), bytes(joined), ctypes.byref(settings)):
        raise InputError(f"can't join the parts of {first.name}: {last_error()}")
    return joined


def import_local(
    path: Path, model: NamedModel, revision: str, workspace: Workspace, progress: Progress
) -> InstalledModel:
    """Copy a GGUF file or an ONNX model, or convert a checkpoint folder."""
    if model.quant == COPIED_ONNX:
        finished = _copy_onnx(path, str(model), workspace, progress)
    elif path.is_dir():
        _refuse_adapter(str(path), [file.name for file in path.iterdir()])
        quant = model.quant or DEFAULT_QUANT
        conversion = _export_for(quant)(Checkpoint(path), model.name, quant)
        workspace.require_space(conversion.output_bytes, str(model))
        finished = workspace.folder / f"converted{conversion.suffix}"
        conversion.write(finished, progress)
    else:
        parts = checked_parts(path)
        workspace.require_space(sum(part.stat().st_size for part in parts), str(model))
        finished = _as_one_file(parts, workspace, progress)
    return workspace.install(finished, str(model), str(path), revision)


def _export_for(quant: str) -> "type[GgufExport | OnnxExport]":
    with importing_backend():
        if quant in ONNX_QUANTS:
            from edgespec.store.convert.onnx.export import OnnxExport

            return OnnxExport
        from edgespec.store.convert.gguf import GgufExport

        return GgufExport


def _copy_onnx(path: Path, name: str, workspace: Workspace, progress: Progress) -> Path:
    with importing_backend():
        from edgespec.backends.ort.graph import Graph

    source, folder = OnnxFolder.at(path), workspace.folder / "copied.onnx"
    files = {file.name: file for file in (source.graph, *source.describing_files())} | Graph(source.graph).weight_files
    if nested := next((location for location in files if Path(location).name != location), None):
        raise InputError(f"{path} keeps weights in another folder ({nested}), so it can only be used where it is")
    workspace.require_space(sum(file.stat().st_size for file in files.values()), name)
    folder.mkdir()
    for location, file in files.items():
        shown = progress if file.stat().st_size > _COPY_CHUNK_BYTES else no_progress
        _copy(file, workspace, f"Copying {location}", shown).replace(folder / location)
    return folder


def _pick_gguf(repository: Repository, model: NamedModel) -> tuple[str, str | None] | None:
    """The GGUF file to take and the quantization in its name; None if there is a checkpoint to convert."""
    quant, entry = model.quant, catalogue().get(model.name)
    files = [file for file in repository.files if file.lower().endswith(".gguf") and part_names(file)[0] == file]
    if entry and entry.companion:
        files = [file for file in files if file.startswith(entry.companion)]
    else:
        own_words = set(_SIDE_FILE.findall(repository.name.lower()))
        files = [
            one for one in files if not COMPANION.search(one) and own_words >= set(_SIDE_FILE.findall(one.lower()))
        ]
    for wanted in [quant] if quant else QUANTS:
        named = re.compile(rf"(?:^|[-._]){wanted}(?:$|[-.])", re.IGNORECASE)
        matching = [file for file in files if named.search(PurePosixPath(file).name)]
        matching = [file for file in matching if len(part_names(file)) == 1] or matching
        matching = [file for file in matching if f"ud-{wanted}" not in file.lower()] or matching
        if len(matching) > 1:
            raise InputError(
                f"{repository.name} has several {wanted} files; name one, as in {repository.name}/{matching[0]}"
            )
        if matching:
            return matching[0], wanted
    if SINGLE_FILE in repository.files or SHARD_INDEX in repository.files:
        return None
    if len(files) == 1 and quant is None:
        return files[0], None
    if files:
        raise InputError(
            f"{repository.name} has no {quant or DEFAULT_QUANT} file; "
            f"name one of its {len(files)} GGUF files, as in {repository.name}/{files[0]}"
        )
    raise InputError(f"{repository.name} holds neither GGUF files nor a safetensors checkpoint")


def _convert_from_hub(
    repository: Repository, model: NamedModel, workspace: Workspace, progress: Progress
) -> InstalledModel:
    folder = workspace.folder / "checkpoint"
    folder.mkdir()
    quant = model.quant or DEFAULT_QUANT
    name, export = f"{model.name}:{quant}", _export_for(quant)
    if "config.json" in repository.files:
        _fetch(repository, "config.json", folder, no_progress)
    export.architecture(Checkpoint(folder), model.name, quant)
    for file in repository.files:
        if file in DESCRIPTION_FILES and file != "config.json":
            _fetch(repository, file, folder, no_progress)
    conversion = export(Checkpoint(folder), model.name, quant)

    to_download = sum(repository.bytes_left(file) for file in conversion.weight_files if not repository.cached(file))
    workspace.require_space(to_download + conversion.output_bytes, name)
    for file in conversion.weight_files:
        _fetch(repository, file, folder, progress)
    finished = workspace.folder / f"converted{conversion.suffix}"
    conversion.write(finished, progress)
    return workspace.install(finished, name, repository.name, repository.revision)


def _fetch(repository: Repository, file: str, folder: Path, progress: Progress) -> None:
    cached = repository.cached(file)
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    if cached is None:
        downloaded = repository.download(file, progress)
        if file not in DESCRIPTION_FILES:  # Weights needn't be fetched again if a later step is cut short.
            with contextlib.suppress(OSError):
                (folder / file).hardlink_to(downloaded)
                return
        downloaded.replace(folder / file)
        return
    try:
        (folder / file).symlink_to(cached.absolute())
    except OSError:  # Memory cards and some Windows accounts have no symbolic links.
        shutil.copyfile(cached, folder / file)


def _copy(source: Path, workspace: Workspace, stage: str, progress: Progress) -> Path:
    copy, total = workspace.folder / "copied.gguf", source.stat().st_size
    with source.open("rb") as reader, copy.open("wb") as writer:
        while chunk := reader.read(_COPY_CHUNK_BYTES):
            writer.write(chunk)
            progress(stage, writer.tell(), total)
    return copy
