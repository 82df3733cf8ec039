"""Where edgespec keeps its files, and the one way in which it writes them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgespec.errors import EdgespecError, InputError
from edgespec.system.disk import sync_folder


def home_folder(chosen: str | os.PathLike[str] | None = None) -> Path:
    """The caller's choice, else EDGESPEC_HOME, else the platform's data folder."""
    if not isinstance(chosen, str | os.PathLike | None):
        raise InputError(f"home must be a folder's path, not {chosen!r}")
    named = chosen or os.environ.get("EDGESPEC_HOME")
    if named:
        return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111  (Path's own raises for an unknown user)
    import platformdirs

    return platformdirs.user_data_path("edgespec", appauthor=False)


def files_in(folder: Path) -> list[Path]:
    """Empty only if it is, or isn't there. A glob would also find nothing in a folder that can't be read."""
    try:
        # By way of ".", which fails too where the names can be listed but not opened.
        return [folder / name for name in sorted(os.listdir(f"{folder}/."))]  # noqa: PTH208
    except FileNotFoundError:
        return []
    except OSError as error:
        raise EdgespecError(f"can't read {folder}: {error.strerror}") from error


@contextmanager
def replacing(path: Path, *, sync: bool = True, alone: bool = False, mode: int = 0o600) -> Iterator[Path]:
    """Yield a scratch file that becomes `path` only if the block finishes. A file that was there keeps its mode.

    A cache that checks its own content on reading may skip the sync. A writer that is `alone`, as under a lock,
    always takes the same scratch file, and so clears one that a kill left.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name.lstrip('.')}{'' if alone else '.' + os.urandom(6).hex()}.partial")
    try:
        scratch.unlink(missing_ok=True)
        scratch.touch(0o600 if path.exists() else mode, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as file:
            with suppress(OSError):  # it is new, or the file system has no modes
                scratch.chmod(path.stat().st_mode)
            if sync:
                os.fsync(file.fileno())
        scratch.replace(path)
        if sync:
            sync_folder(path.parent)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """A failed write names no file, and a failed rename names a scratch file."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def bundled_config() -> Path:
    """The defaults that a bundle installs. They lie with its program, so the two change together."""
    return Path(sys.prefix, "edgespec-config.toml")


def cache_folder(home: Path) -> Path:
    """Everything in here can be deleted: it is rebuilt when it is next needed."""
    return home / "cache"
