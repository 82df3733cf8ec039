"""Finds the GGUF file or ONNX folder for a MODEL argument, and keeps the installed models.

Finding an installed model is on the start-up path, so whatever a pull needs is imported only then.
"""

import contextlib
import itertools
import logging
import os
import zlib
from pathlib import Path

from edgespec.errors import EdgespecError, InputError, NotInstalled, UnknownModel
from edgespec.formats.onnx_folder import is_onnx
from edgespec.store.catalogue import catalogue
from edgespec.store.installed import InstalledModel, InstalledModels
from edgespec.store.other_programs import HeldModel, held_models
from edgespec.store.parts import check_writes_text, checked_parts, model_files
from edgespec.store.recipes import COPIED_ONNX, DEFAULT_QUANT, ONNX_BITS, ONNX_QUANTS, QUANTS, stated_quant
from edgespec.store.references import (
    LocalModel,
    NamedModel,
    name_for_path,
    parse_model,
    parse_name,
    suggestion,
)
from edgespec.system.packages import needing_packages
from edgespec.system.progress import Progress, no_progress

log = logging.getLogger("edgespec")

_SOURCE_SUFFIXES = (".json", ".jinja", ".safetensors", ".model", ".onnx", ".data", ".onnx_data")


class ModelStore:
    def __init__(self, home: Path) -> None:
        self._installed = InstalledModels(home)

    def resolve(
        self, model: str, *, offline: bool = False, progress: Progress | None = None, quant: str = DEFAULT_QUANT
    ) -> Path:
        """A model on disk is used in place; a missing one is pulled, unless `offline`.

        `quant` is for a MODEL that names none, and so decides between a GGUF file and an ONNX folder.
        """
        reference = parse_model(model)
        if isinstance(reference, NamedModel):
            held = self._held_for(reference, quant)
            return held or self._named(reference, quant, offline, progress or no_progress).path
        if reference.is_checkpoint:
            return self._local(reference, quant, progress or no_progress).path
        if (own := self._stored_at(reference.path)) and not self._installed.is_intact(own):
            raise InputError(f"{reference.path} is damaged; pull {own.name} again")
        return reference.path if is_onnx(reference.path) else checked_parts(reference.path)[0]

    def pull(
        self, model: str, progress: Progress | None = None, quant: str = DEFAULT_QUANT, *, replace: bool = False
    ) -> InstalledModel:
        """Install a model, unless it is there already and whole. A GGUF file or an ONNX model on disk is copied.

        With `replace`, the hub is asked for a newer one, and one on disk takes its name from whichever has it.
        """
        reference = parse_model(model)
        self._installed.recheck()
        if isinstance(reference, NamedModel):
            pulled = self._named(reference, quant, False, progress or no_progress, update=replace)
        else:
            pulled = self._local(reference, quant, progress or no_progress, replace=replace)
            self._settle_namesakes(pulled, replace)
        check_writes_text(pulled.path, pulled.name)  # an earlier release may have installed it
        return pulled

    def installed(self) -> list[InstalledModel]:
        """Raises EdgespecError if the home can't be read."""
        return self._installed.models()

    def usable(self) -> list[InstalledModel]:
        """The same, for work that goes on without the home."""
        with contextlib.suppress(EdgespecError):
            return self.installed()
        return []

    def held_elsewhere(self) -> list[HeldModel]:
        """Other programs' models, under those of their names that mean nothing else here."""
        ours: set[str] = set()
        with contextlib.suppress(EdgespecError):
            ours = {name.lower() for one in self._installed.recorded() for name in (one.name, _split(one).name)}

        def is_free(name: str) -> bool:
            return name.lower() not in ours and name.lower().partition(":")[0] not in catalogue()

        held = (one for one in held_models() if is_free(one.names[0]))
        return [one._replace(names=list(filter(is_free, one.names))) for one in held]

    def locate(self, model: str) -> str:
        """The path of another program's model of this name, or else the argument as it is."""
        wanted = model.lower()
        if wanted.partition(":")[0] in catalogue() or os.path.exists(model):  # noqa: PTH110  (Path's own may raise)
            return model
        return next((str(one.path) for one in self.held_elsewhere() if wanted in map(str.lower, one.names)), model)

    def remove(self, model: str) -> list[InstalledModel]:
        """Delete NAME:QUANT, or every quantization of NAME, and return what was deleted."""
        if held := next((one for one in self.held_elsewhere() if model.lower() in map(str.lower, one.names)), None):
            raise InputError(f"{model} belongs to {held.program}, so edgespec doesn't delete it")
        named, recorded = parse_name(model), self._installed.recorded()
        doomed = [one for one in recorded if _answers_to(one, named)]
        if not doomed:
            raise InputError(f"{named} is not installed{suggestion(str(named), (one.name for one in recorded))}")
        for one in doomed:
            self._discard(one)
        return doomed

    def _discard(self, model: InstalledModel) -> None:
        from edgespec.backends.packed_copies import PackedCopies

        try:
            self._installed.discard(model)
        except OSError as error:
            raise EdgespecError(f"can't delete {model.path}: {error.strerror}") from error
        PackedCopies(self._installed.home).remove(model.path)

    def _stored_at(self, path: Path) -> InstalledModel | None:
        with contextlib.suppress(OSError):
            if path.parent.samefile(self._installed.folder):
                return next((one for one in self._installed.recorded() if one.path.name == path.name), None)
        return None

    def _held_for(self, model: NamedModel, quant: str) -> Path | None:
        """Another program's copy of a catalogue model's file, unless the model is installed."""
        entry, model = catalogue().get(model.name), NamedModel(model.name, model.quant or quant)
        if not entry or entry.companion or self._find(model):
            return None
        wanted = f"{entry.repository}:{model.quant}".lower()
        held = next((one for one in held_models() if wanted in map(str.lower, one.names)), None)
        return checked_parts(held.path)[0] if held else None

    def _named(
        self, model: NamedModel, quant: str, offline: bool, progress: Progress, *, update: bool = False
    ) -> InstalledModel:
        if model.name in catalogue() or (model.repository and quant in ONNX_QUANTS):
            model = NamedModel(model.name, model.quant or quant)
        if found := self._find(model, quant):
            if not update:
                return found
            if model.repository is None:
                raise InputError(f"{model} was imported; to replace it, give the new file or folder")
            model = model if model.hub_file else _split(found)
        if (repository_name := model.repository) is None:
            names = [one.name if model.quant else _split(one).name for one in self.installed()]
            hint = suggestion(str(model), [*catalogue(), *names])
            raise UnknownModel(f"unknown model {model}{hint or '; the catalogue has ' + ', '.join(catalogue())}")
        # A hub repository may offer quantizations that are unknown here.
        known = (*QUANTS, *ONNX_BITS)
        if (
            (model.name in catalogue() or quant in ONNX_QUANTS)
            and model.quant
            and model.quant.removeprefix("ud-") not in known
        ):
            usual = tuple(ONNX_BITS) if quant in ONNX_QUANTS else (DEFAULT_QUANT, "q4_k_m", "q8_0")
            hint = suggestion(model.quant, known) or f"; try {', '.join(usual)}"
            raise InputError(f"unknown quantization {model.quant}{hint}")
        if offline:
            raise NotInstalled(f"{model} is not installed, and offline mode is on; run: edgespec pull {model}")

        with needing_packages(f"{model} is not installed in {self._installed.folder}, and fetching it"):
            from edgespec.store.hub import Repository
            from edgespec.store.pulling import pull_from_hub
            from edgespec.store.workspace import open_workspace

            with open_workspace(self._installed, progress) as workspace:
                found = self._find(model)  # another process may have pulled it while this one waited
                if found and not update:
                    return found
                repository = Repository(repository_name, workspace.downloads)
                if found and found.revision == repository.revision != "main":
                    return found
                return pull_from_hub(model, repository, workspace, progress)

    def _find(self, model: NamedModel, preferred: str = DEFAULT_QUANT) -> InstalledModel | None:
        by_quant = {_split(one).quant: one for one in self._installed.recorded() if _answers_to(one, model)}
        if model.repository and not model.quant:  # its GGUF file can be fetched
            by_quant = {quant: one for quant, one in by_quant.items() if quant not in ONNX_QUANTS}
        order = (preferred, *(ONNX_QUANTS if preferred in ONNX_QUANTS else QUANTS), *by_quant)
        return next(filter(self._installed.is_intact, (by_quant[quant] for quant in order if quant in by_quant)), None)

    def _local(self, local: LocalModel, quant: str, progress: Progress, *, replace: bool = False) -> InstalledModel:
        path = local.path
        if local.is_checkpoint:
            path, quant = path.resolve(), local.quant or quant
        elif is_onnx(path):
            quant = COPIED_ONNX
        else:
            path = checked_parts(path)[0]
            quant = stated_quant(path)
        revision = _revision_on_disk(path)

        def up_to_date() -> InstalledModel | None:
            found = self._find(NamedModel(self._import_name(path, replace), quant))
            return found if found and (found.source, found.revision) == (str(path), revision) else None

        if found := up_to_date():
            return found

        with needing_packages(f"importing {path}"):
            from edgespec.store.pulling import import_local
            from edgespec.store.workspace import open_workspace

            with open_workspace(self._installed, progress) as workspace:
                model = NamedModel(self._import_name(path, replace), quant)
                return up_to_date() or import_local(path, model, revision, workspace, progress)

    def _import_name(self, path: Path, replace: bool) -> str:
        """The name that `path` already has, or one that hides no other model. To `replace`, its plainest."""
        known = [] if replace else [one for one in self._installed.recorded() if one.source]
        if own := [_split(one).name for one in known if one.source == str(path)]:
            return min(own)
        taken, plain = {*catalogue(), *(_split(one).name for one in known)}, name_for_path(path)
        names = itertools.chain([plain], (f"{plain}-{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in taken)

    def _settle_namesakes(self, imported: InstalledModel, replace: bool) -> None:
        """Its plain name may still lead to an older model, from another place or in another quantization."""
        name = self._import_name(Path(imported.source), replace=True)
        for one in self._installed.recorded():
            if _split(one).name == name and (one.source, one.revision) != (imported.source, imported.revision):
                if replace:
                    self._discard(one)
                else:
                    log.warning("%s is an earlier model, and stays; add --replace to put this in its place", one.name)


def _split(model: InstalledModel) -> NamedModel:
    name, _, quant = model.name.rpartition(":")
    return NamedModel(name, quant)


def _answers_to(model: InstalledModel, wanted: NamedModel) -> bool:
    name, quant = _split(model)
    return name.lower() == wanted.name.lower() and wanted.quant in (None, quant)


def _revision_on_disk(path: Path) -> str:
    """Changes when the file, or one of the checkpoint's files, does."""
    try:
        files = [path] if path.is_dir() or is_onnx(path) else model_files(path)
        if path.is_dir():
            files = sorted(file for file in (*path.iterdir(), *path.glob("onnx/*")) if file.suffix in _SOURCE_SUFFIXES)
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    except OSError as error:
        raise InputError(f"can't read {error.filename}: {error.strerror}") from error
    return f"{zlib.crc32(ascii(stamps).encode()):08x}"
