"""Where edgespec keeps its files, and the one way in which it writes them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgespec.errors import InputError
from edgespec.system.disk import sync_folder


def home_folder(chosen: str | os.PathLike[str] | None = None) -> Path:
    """The caller's choice, else EDGESPEC_HOME, else the platform's data folder."""
    named = chosen or os.environ.get("EDGESPEC_HOME")
    if named:
        return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111  (Path's own raises for an unknown user)
    try:
        import platformdirs
    except ModuleNotFoundError:
        raise InputError("name a folder for edgespec's files, with home= or EDGESPEC_HOME") from None
    return platformdirs.user_data_path("edgespec", appauthor=False)


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Yield a private scratch file that becomes `path` only if the block finishes.

    A cache that checks its own content on reading may skip the sync.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".partial")
    os.close(handle)
    scratch = Path(name)
    try:
        yield scratch
        if sync:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
        if sync:
            sync_folder(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def cache_folder(home: Path) -> Path:
    """Everything in here can be deleted: it is rebuilt when it is next needed."""
    return home / "cache"
