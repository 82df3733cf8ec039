"""The folder in which a model is fetched and converted, held by one process at a time."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgespec.errors import EdgespecError
from edgespec.formats.gguf import check_gguf
from edgespec.store.installed import InstalledModel, InstalledModels, delete
from edgespec.system.disk import locked, sync_folder
from edgespec.system.progress import Progress, format_bytes


class Workspace:
    def __init__(self, installed: InstalledModels) -> None:
        self._installed = installed
        # On the installed models' file system, so that installing is a rename.
        self.folder = installed.folder / "incoming"

    def require_space(self, needed: int, name: str) -> None:
        free = shutil.disk_usage(self.folder).free
        if needed > free:
            raise EdgespecError(
                f"not enough disk space for {name}: it needs {format_bytes(needed)} "
                f"in {self._installed.folder}, and {format_bytes(free)} is free"
            )

    def install(self, finished: Path, name: str, source: str, revision: str) -> InstalledModel:
        if finished.is_file():
            check_gguf(finished)
        # Once the model is installed, no later run would come here to clear up after a kill.
        finished = finished.replace(self.folder / f"finished{finished.suffix}")
        for path in self.folder.iterdir():
            if path != finished:
                delete(path)
        for path in filter(Path.is_file, [finished, *finished.rglob("*")]):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if finished.is_dir():
            sync_folder(finished)
        return self._installed.add(finished, name, source, revision)


@contextmanager
def open_workspace(installed: InstalledModels, progress: Progress) -> Iterator[Workspace]:
    """Wait for the store's lock, and yield an empty workspace that is deleted on every way out.

    With one lock for the whole store, whatever its holder finds lying about is a dead process's, and two
    pulls can't both count on the same free space.
    """
    workspace = Workspace(installed)
    try:
        installed.folder.mkdir(parents=True, exist_ok=True)
        with locked(installed.folder / "lock", lambda: progress("Waiting for another pull to finish", 0, 0)):
            try:
                shutil.rmtree(workspace.folder, ignore_errors=True)
                installed.sweep()
                workspace.folder.mkdir()
                yield workspace
            finally:
                shutil.rmtree(workspace.folder, ignore_errors=True)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise EdgespecError(f"ran out of disk space in {installed.folder}; nothing was installed") from error
        raise EdgespecError(f"can't use {error.filename or installed.folder}: {error.strerror or error}") from error
