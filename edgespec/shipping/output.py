"""The folder that a build fills. It takes the place of an earlier build's files, and of nothing else."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from edgespec.errors import InputError
from edgespec.shipping.checksums import LISTING, files_in, read_listing, write_listing

_UNFINISHED = ".unfinished-build"


@contextlib.contextmanager
def filling(folder: Path, mark: str) -> Iterator[Path]:
    """Yield a new folder, whose files move into `folder` if the block finishes. An earlier build has a file `mark`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    # Inside, as `folder` may be a memory stick's root.
    scratch, is_new = folder.absolute() / _UNFINISHED, not folder.exists()
    shutil.rmtree(scratch, ignore_errors=True)
    listed = read_listing(folder) if (folder / LISTING).is_file() else {}
    ours = {*listed, LISTING} if mark in listed else set()
    # File managers leave hidden files about.
    if others := [name for name in files_in(folder) if name not in ours and "/." not in f"/{name}"]:
        raise InputError(f"{folder} holds files that no earlier build made, such as {others[0]}; name a new folder")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        write_listing(scratch)
        for name in ours & set(files_in(folder)) - {LISTING}:
            (folder / name).unlink()
            for parent in (folder / name).parents[: name.count("/")]:
                with contextlib.suppress(OSError):  # it holds more
                    parent.rmdir()
        # The listing first, so that what an interruption leaves is known to the next build.
        for name in sorted(files_in(scratch), key=lambda name: name != LISTING):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(folder / name)
    finally:
        shutil.rmtree(scratch)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
