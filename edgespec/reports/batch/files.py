"""Naming and writing files in the user's folders."""

import hashlib
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edgespec.system.home import replacing

# With a number, a suffix and a scratch file's additions, this is within every file system's 255.
_MAX_STEM_BYTES = 100
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def digest_of(*parts: object) -> str:
    data = parts[0] if len(parts) == 1 and isinstance(parts[0], bytes) else ascii(parts).encode()
    return hashlib.sha256(data).hexdigest()[:32]


def safe_stem(key: object) -> str:
    """A name that stays in its folder on any system, and is neither hidden nor taken for an option."""
    stem = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", str(key)))
    stem = stem.strip(".-").encode()[:_MAX_STEM_BYTES].decode(errors="ignore") or "report"
    return f"report-{stem}" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def free_path(folder: Path, stem: str, suffix: str) -> Path:
    stems = itertools.chain([stem], (f"{stem}~{number}" for number in itertools.count(2)))
    return next(path for path in (folder / f"{one}{suffix}" for one in stems) if not os.path.lexists(path))


def distinct_stems(keys: Iterable[object], reserved: Iterable[str]) -> list[str]:
    """One for each id, different even where the file system ignores case. `safe_stem` never gives a "~"."""
    uses = dict.fromkeys(reserved, 1)
    stems = []
    for stem in map(safe_stem, keys):
        count = uses[stem.casefold()] = uses.get(stem.casefold(), 0) + 1
        stems.append(stem if count == 1 else f"{stem}~{count}")
    return stems


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """A failed write names no file, and a failed rename names a scratch file."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def write_whole(path: Path, data: bytes, mode: int = 0o666) -> None:
    """For a caller that holds the folder's lock."""
    with blaming(path), replacing(path, alone=True, mode=mode) as scratch:
        scratch.write_bytes(data)
