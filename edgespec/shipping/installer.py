"""The second half of a bundle's `install`, run by the version that it has just unpacked.

Everything is copied and tried before anything is replaced, and then one rename switches the versions.
"""

import contextlib
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

import edgespec
from edgespec.drafters.memory.store import MemoryStore
from edgespec.errors import EdgespecError
from edgespec.models.trained_heads import TrainedHeads
from edgespec.reports.template_file import BUILT_IN, load_template
from edgespec.shipping.build_cache import run
from edgespec.shipping.checksums import copy_files, digest_on_disk, files_in, read_listing
from edgespec.shipping.manifest import HOME, TEMPLATES, Manifest
from edgespec.shipping.service import Service
from edgespec.store.installed import InstalledModels
from edgespec.store.parts import model_bytes
from edgespec.store.workspace import Workspace, open_workspace
from edgespec.system.disk import sync_folder
from edgespec.system.home import bundled_config, home_folder

log = logging.getLogger("edgespec")


class Installer:
    def __init__(self, bundle: Path, prefix: Path, home: Path) -> None:
        self._bundle, self._home, self._version = bundle, home, Path(sys.prefix)
        self._manifest, self._digests = Manifest.read(bundle), read_listing(bundle)
        self._current, self.command = prefix / "lib/edgespec/current", prefix / "bin/edgespec"
        self._service = Service(self.command, home)

    def install(self, with_service: bool) -> None:
        link = Path("../lib/edgespec/current/bin/edgespec")
        if os.path.lexists(self.command) and not (self.command.is_symlink() and self.command.readlink() == link):
            raise EdgespecError(f"{self.command} is there already, and no bundle put it there; use --prefix")
        self._complete_version()
        self._install_models()
        before = self._current.readlink() if self._current.is_symlink() else None
        os.sync()  # or a power cut could leave the link leading to empty files
        _point(self._current, Path("versions", self._version.name))
        _point(self.command, link)
        self._restart_service(before, with_service)
        try:
            if texts := MemoryStore(self._bundle / HOME).taught():
                MemoryStore(self._home).teach(texts, replace=True)
        except EdgespecError as error:
            log.warning("the bundle's draft memory was left out, which can only slow replies: %s", error)

    def _complete_version(self) -> None:
        """Templates and defaults are part of the version, so they change with it."""
        for name in self._manifest.templates:
            self._copy(self._bundle / TEMPLATES / f"{name}.toml", BUILT_IN / f"{name}.toml")
            load_template(name)
        bundled_config().write_text(self._manifest.defaults(), encoding="utf-8")
        run("trying the new command on this home", self._version / "bin/edgespec", "list")

    def _install_models(self) -> None:
        installed, theirs = InstalledModels(self._home), self._bundle / HOME
        models, heads = InstalledModels(theirs).models(), TrainedHeads(theirs).all()
        whole = {one.path for one in installed.models() if one.source and installed.is_intact(one)}
        # The workspace holds one model at a time, and these have to be tried together.
        staging = installed.folder / "from-bundle"
        with open_workspace(installed, lambda stage, *_: click.echo(stage)) as workspace:
            shutil.rmtree(staging, ignore_errors=True)
            try:
                places = {one.path: self._staged(one.path, whole, staging, workspace) for one in models}
                places |= {head: self._staged(head, set(), staging, workspace) for head in heads}
                self._try({one.name: places[one.path] for one in models}, [places[head] for head in heads])
                for one in (one for one in models if places[one.path].parent == staging):
                    workspace.install(places[one.path], one.name, one.source, one.revision)
                for head in heads:
                    (place := self._home / head.relative_to(theirs)).parent.mkdir(parents=True, exist_ok=True)
                    places[head].replace(place)
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def _staged(self, model: Path, whole: set[Path], staging: Path, workspace: Workspace) -> Path:
        """A checked copy, which is the installed one if that is the same."""
        place = self._home / model.relative_to(self._bundle / HOME)
        if place in whole and self._is_copy(model, place):
            return place
        click.echo(f"Copying {model.stem}")
        workspace.require_space(model_bytes(model), model.stem)
        self._copy(model, staging / model.name)
        return staging / model.name

    def _copy(self, original: Path, copy: Path) -> None:
        copy_files(original, copy)
        if not self._is_copy(original, copy):
            raise EdgespecError(f"the copy of {original} differs from the bundle's checksum; a disk may be failing")

    def _is_copy(self, original: Path, copy: Path) -> bool:
        return all(
            (copy / name).is_file()
            and digest_on_disk(copy / name) == self._digests.get((original / name).relative_to(self._bundle).as_posix())
            for name in (files_in(original) if original.is_dir() else [""])
        )

    def _try(self, models: dict[str, Path], heads: list[Path]) -> None:
        click.echo("Trying the new version")
        verifier = models.pop(self._manifest.model)
        draft = next(iter([*models.values(), *heads]), self._manifest.draft)
        os.environ["EDGESPEC_PACKED_GB"] = "0"
        with tempfile.TemporaryDirectory(dir=self._version) as home:
            try:
                engine = edgespec.load(verifier, draft=draft, home=home, offline=True)
            except EdgespecError:
                if self._manifest.draft != "auto":
                    raise
                engine = edgespec.load(verifier, home=home, offline=True)  # as `auto` would, on a small board
            with engine:
                _ = engine.generate("Block 7", raw=True, max_tokens=2).text

    def _restart_service(self, before: Path | None, with_service: bool) -> None:
        was_running = self._service.is_running()
        try:
            if with_service:
                self._service.enable()
            if with_service or was_running:
                click.echo("Starting the service")
                self._service.restart()
        except EdgespecError as error:
            if not (before and was_running):
                raise EdgespecError(f"{self.command} is installed, but {error}") from error
            _point(self._current, before)
            with contextlib.suppress(EdgespecError):
                self._service.restart()
            raise EdgespecError(f"the version before is back in place, because {error}") from error


def _point(link: Path, target: Path) -> None:
    (scratch := link.with_name(f".{link.name}.partial")).unlink(missing_ok=True)
    scratch.symlink_to(target)
    scratch.replace(link)
    sync_folder(link.parent)


@click.command()
@click.argument("bundle", type=Path)
@click.argument("prefix", type=Path)
@click.option("--service", is_flag=True)
def main(bundle: Path, prefix: Path, service: bool) -> None:
    logging.basicConfig(format="install: %(message)s")
    try:
        (installer := Installer(bundle, prefix, home_folder())).install(service)
    except (EdgespecError, OSError) as error:
        sys.exit(f"install: {error}")
    click.echo(f"Installed {installer.command}, with its models in {home_folder()}.")
    if str(installer.command.parent) not in os.get_exec_path():
        click.echo(f"{installer.command.parent} is not on the PATH, so add it, or give the command's whole path.")


if __name__ == "__main__":
    main()
