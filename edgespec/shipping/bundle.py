"""Making a bundle: a runtime in an archive, a small home with the models and draft memory, and templates."""

import json
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from edgespec.drafters.memory.store import MemoryStore
from edgespec.errors import EdgespecError, InputError
from edgespec.formats.onnx_folder import is_onnx
from edgespec.models.config import LoadConfig
from edgespec.models.resolve import auto_drafter, find_drafter, find_verifier
from edgespec.models.trained_heads import TrainedHeads
from edgespec.reports.template_file import load_template
from edgespec.shipping.build_cache import BuildCache
from edgespec.shipping.checksums import copy_files
from edgespec.shipping.manifest import HOME, MANIFEST, TEMPLATES, Manifest
from edgespec.shipping.output import filling
from edgespec.shipping.platforms import Platform
from edgespec.shipping.runtime import build_runtime
from edgespec.shipping.toolchain import GLIBC_MINOR, Toolchain
from edgespec.store import ModelStore, default_drafter
from edgespec.store.installed import InstalledModels
from edgespec.system.home import cache_folder
from edgespec.system.progress import Progress, no_progress


def make_bundle(folder: Path, platform: Platform, config: LoadConfig, templates: Sequence[str]) -> Manifest:
    """Of `config`, it takes the model, the drafter, the home, and whether to have draft memory."""
    with filling(folder, MANIFEST) as scratch:
        names = _add_templates(scratch / TEMPLATES, templates)
        model, draft = _add_models(scratch / HOME, config)
        texts = MemoryStore(config.home).taught() if config.memory else []
        if texts:
            MemoryStore(scratch / HOME).teach(texts)
        manifest = Manifest(platform.name, model, draft, names, len(texts))
        (scratch / MANIFEST).write_text(json.dumps(manifest.as_json(), indent=2) + "\n")

        has_onnx = any(is_onnx(one.path) for one in InstalledModels(scratch / HOME).models())
        write_runtime(
            scratch / "runtime.tar.gz", platform, ["server", *["onnx"] * has_onnx], config.progress or no_progress
        )
        script = Path(__file__).with_name("install.sh").read_text().replace("@PLATFORM@", platform.name)
        (scratch / "install").write_bytes(script.replace("@GLIBC@", f"2.{GLIBC_MINOR}").encode())
        for path in scratch.rglob("*"):  # another user may install it
            path.chmod(0o755 if path.is_dir() or path.name == "install" else 0o644)
    return manifest


def _add_templates(folder: Path, chosen: Sequence[str]) -> list[str]:
    templates = list(map(load_template, chosen))
    names = [template.name for template in templates]
    if len(set(map(str.lower, names))) < len(names):  # a memory stick ignores case
        raise InputError(f"two of the templates have one name: {', '.join(names)}")
    for template in templates:
        folder.mkdir(exist_ok=True)
        (folder / f"{template.name}.toml").write_bytes(template.source.encode())
    return names


def _add_models(home: Path, config: LoadConfig) -> tuple[str, str]:
    """Return the board's -m and --draft. A pairing isn't followed, as it holds only for the CPU that it was made on."""
    verifier, draft = find_verifier(config), config.draft_name
    model = _add_model(home, verifier, config)
    if draft == "auto":
        source = auto_drafter(config, verifier, [])
    else:
        source = "memory" if draft == "none" else find_drafter(config, draft, verifier)
    if source in TrainedHeads(config.home).all():
        copy_files(Path(source), home / Path(source).relative_to(config.home))
        draft = "auto"
    elif isinstance(source, Path):
        name = _add_model(home, source, config)
        # Where it can, `auto` stays, as it leaves out a drafter that the board has no room for.
        draft = draft if draft == "auto" and name.partition(":")[0] == default_drafter(model) else name
    shutil.rmtree(cache_folder(home), ignore_errors=True)
    (InstalledModels(home).folder / "lock").unlink(missing_ok=True)
    return model, draft


def _add_model(home: Path, path: Path, config: LoadConfig) -> str:
    """Return its name in `home`."""
    progress = config.progress or no_progress
    stored = next((one for one in InstalledModels(config.home).models() if one.path == path), None)
    if stored is None:
        return ModelStore(home).pull(str(path), progress).name
    progress(f"Copying {stored.name}", 0, 0)
    copies = InstalledModels(home)
    for part in (path, path.with_suffix(".json")):
        copy_files(part, copies.folder / part.name)
    copies.recheck()
    if not copies.is_intact(stored._replace(path=copies.folder / path.name)):
        raise EdgespecError(
            f"the copy of {stored.name} is damaged; check the original with: edgespec pull {stored.name}"
        )
    return stored.name


def write_runtime(archive: Path, platform: Platform, parts: Sequence[str], progress: Progress) -> None:
    """An archive keeps the modes and names that a memory stick would lose."""

    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if entry.isdir() or entry.name.startswith("./bin/") else 0o644
        # With no time, since a board's clock may be years behind.
        return entry.replace(mode=mode, uid=0, gid=0, uname="", gname="", mtime=1, deep=False)

    with tempfile.TemporaryDirectory() as scratch:
        build_runtime(runtime := Path(scratch, "runtime"), Toolchain(platform, BuildCache(progress)), parts)
        progress("Packing the program", 0, 0)
        with tarfile.open(archive, "w:gz", compresslevel=2, format=tarfile.GNU_FORMAT) as files:
            files.add(runtime, ".", filter=anonymous)
