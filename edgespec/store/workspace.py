"""The folder in which a model is fetched and converted, held by one process at a time."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgespec.backends.packed_copies import give_up_copies, packed_bytes
from edgespec.errors import EdgespecError, InputError
from edgespec.store.downloads import Downloads
from edgespec.store.installed import InstalledModel, InstalledModels, delete
from edgespec.store.parts import check_writes_text
from edgespec.system.disk import locked, sync_folder
from edgespec.system.progress import Progress, format_bytes


class Workspace:
    def __init__(self, installed: InstalledModels) -> None:
        self._installed = installed
        # On the installed models' file system, so that installing is a rename.
        self.folder = installed.folder / "incoming"
        self.downloads = Downloads(installed.folder / "downloads")

    def require_space(self, needed: int, name: str) -> None:
        """Packed copies make way, and then other pulls' unfinished downloads, but only if that is enough."""
        home, unfinished = self._installed.home, self.downloads.of_other_pulls()
        free = self._free() + packed_bytes(home) + sum(path.stat().st_size for path in unfinished)
        if needed <= free:
            give_up_copies(home, needed)
            while needed > (free := self._free()) and unfinished:
                unfinished.pop().unlink()
        if needed > free:
            raise EdgespecError(
                f"not enough disk space for {name}: it needs {format_bytes(needed)} "
                f"in {self._installed.folder}, and {format_bytes(free)} is free"
            )

    def _free(self) -> int:
        return shutil.disk_usage(self.folder).free

    def install(self, finished: Path, name: str, source: str, revision: str) -> InstalledModel:
        if finished.is_file():
            check_writes_text(finished, name)
        # Once the model is installed, no later run would come here to clear up after a kill.
        finished = finished.replace(self.folder / f"finished{finished.suffix}")
        for path in self.folder.iterdir():
            if path != finished:
                delete(path)
        self.downloads.drop_own()
        for path in filter(Path.is_file, [finished, *finished.rglob("*")]):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if finished.is_dir():
            sync_folder(finished)
        return self._installed.add(finished, name, source, revision)


@contextmanager
def open_workspace(installed: InstalledModels, progress: Progress) -> Iterator[Workspace]:
    """Wait for the store's lock, and yield an empty workspace that is deleted on every way out. Its downloads may stay.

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
                workspace.downloads.drop_stale()
                workspace.folder.mkdir()
                yield workspace
            except (InputError, OSError):  # they are of no use, or the disk has no room for them
                workspace.downloads.drop_own()
                raise
            finally:
                shutil.rmtree(workspace.folder, ignore_errors=True)
                with suppress(OSError):  # it holds something to resume
                    workspace.downloads.folder.rmdir()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise EdgespecError(f"ran out of disk space in {installed.folder}; nothing was installed") from error
        raise EdgespecError(f"can't use {error.filename or installed.folder}: {error.strerror or error}") from error
