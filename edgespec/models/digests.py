"""Knowing a model by its content, wherever its files are."""

import hashlib
from pathlib import Path

import numpy as np

from edgespec.store.parts import model_files
from edgespec.system.cache import Cache

_MAX_BYTES = 100_000


def model_digest(home: Path, path: Path) -> str:
    """Its SHA-256, which is worked out again only when a file's times change."""
    files, known = model_files(path), Cache(home, "digests", _MAX_BYTES)
    key, stamp = str(path.resolve()), str([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)])
    if (stored := known.read(key, stamp)) is not None:
        return stored.tobytes().hex()
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as content:
            hashlib.file_digest(content, lambda: digest)
    known.write(key, np.frombuffer(digest.digest(), np.uint8), stamp)
    return digest.hexdigest()
