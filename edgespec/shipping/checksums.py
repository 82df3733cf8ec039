"""A folder's files, and the list of their digests that `sha256sum -c` can check."""

import hashlib
import os
import shutil
from pathlib import Path

LISTING = "SHA256SUMS"
_DIGEST_LENGTH = 64


def digest_on_disk(file: Path) -> str:
    """Of what the disk holds, which may not be what was written to it."""
    with file.open("rb") as content:
        if hasattr(os, "posix_fadvise"):
            os.fsync(content.fileno())
            os.posix_fadvise(content.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return hashlib.file_digest(content, "sha256").hexdigest()


def files_in(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if not file.is_dir())


def copy_files(original: Path, copy: Path) -> None:
    """A file or a folder, without its modes, which a memory stick makes up."""
    for name in files_in(original) if original.is_dir() else [""]:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original / name, copy / name)


def write_listing(folder: Path) -> None:
    lines = []
    for name in (name for name in files_in(folder) if name != LISTING):
        with (folder / name).open("rb") as content:
            lines.append(f"{hashlib.file_digest(content, 'sha256').hexdigest()}  {name}\n")
    (folder / LISTING).write_bytes("".join(lines).encode())


def read_listing(folder: Path) -> dict[str, str]:
    """Digests by name."""
    lines = (folder / LISTING).read_bytes().decode(errors="replace").splitlines()
    return {line[_DIGEST_LENGTH + 2 :]: line[:_DIGEST_LENGTH] for line in lines}
