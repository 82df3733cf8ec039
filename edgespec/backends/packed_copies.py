"""Keeping a copy of each model with its weights already packed for our kernels.

A start then maps the copy instead of rewriting a gigabyte, and the weights are clean file pages, which
processes share and a phone doesn't count against an app. The price is the disk space, so
copies go when that is short.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError
from edgespec.system.cache import Cache, cached_files
from edgespec.system.progress import Progress

_DEFAULT_GIGABYTES = 4.0
# Smaller models are packed about as quickly as a copy is checked.
MIN_MODEL_BYTES = 50_000_000
# A copy is a convenience, so it may take only this share of the free space.
_SHARE_OF_FREE_SPACE = 0.2
# With less free than this, space is short. Loads then delete copies, and make none.
_SPARE_BYTES = 2_000_000_000
_CHUNK_BYTES = 32 << 20


def _max_bytes() -> int:
    setting = os.environ.get("EDGESPEC_PACKED_GB") or _DEFAULT_GIGABYTES
    with contextlib.suppress(ValueError, OverflowError):
        if float(setting) >= 0:
            return int(float(setting) * 1e9)
    raise InputError(f"EDGESPEC_PACKED_GB must be a number of 0 or more, not {setting!r}")


def _free_bytes(home: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (home, *home.parents) if folder.exists())).free


def packed_bytes(home: Path) -> int:
    return sum(status.st_size for status in cached_files(home, "packed").values())


def give_up_copies(home: Path, wanted_free: int = _SPARE_BYTES) -> None:
    """Delete copies, the least recently used first, until this much is free. A running engine keeps its own."""
    with contextlib.suppress(OSError):
        for path, _ in sorted(cached_files(home, "packed").items(), key=lambda file: file[1].st_mtime):
            if _free_bytes(home) >= wanted_free:
                return
            with contextlib.suppress(OSError):
                path.unlink()


class PackedCopies:
    """One copy for each model path. `identity` says which file and kernels it was made from."""

    def __init__(self, home: Path) -> None:
        self._home, self._max_bytes = home, _max_bytes()
        self._cache = Cache(home, "packed", self._max_bytes)

    def find(self, model: Path, identity: str) -> Path | None:
        key = str(model.resolve())
        return None if self._read(key, identity) is None else self._cache.path(key)

    def _read(self, key: str, identity: str) -> NDArray[np.uint8] | None:
        return self._cache.read(key, identity) if self._max_bytes else None

    def has_room_for(self, size: int) -> bool:
        try:
            free = _free_bytes(self._home)
        except OSError:
            return False
        # Half the bound, so that a verifier and its drafter never evict each other.
        return MIN_MODEL_BYTES <= size < min(self._max_bytes / 2, free * _SHARE_OF_FREE_SPACE, free - _SPARE_BYTES)

    def write(self, model: Path, identity: str, panels: Mapping[int, memoryview], progress: Progress | None) -> None:
        """Copy the file, with `panels` in place of the bytes at their offsets. A failure just leaves no copy."""
        size = model.stat().st_size
        with (
            contextlib.suppress(OSError),
            self._cache.writing(str(model.resolve()), size, identity) as copy,
            model.open("rb") as original,
        ):
            for offset, data in [*sorted(panels.items()), (size, memoryview(b""))]:
                original.seek(copy.tell())
                while gap := original.read(min(_CHUNK_BYTES, max(0, offset - copy.tell()))):
                    copy.write(gap)
                copy.write(data)
                if progress:
                    progress(f"Packing {model.name} for fast starts", min(copy.tell(), size), size)

    def panels(
        self, model: Path, identity: str, size: int, pieces: Iterable[NDArray[np.uint8]], progress: Progress | None
    ) -> NDArray[np.uint8] | None:
        """An ONNX model's copy is its panels alone. It is written from `pieces` if need be; None if it can't be."""
        key = str(model.resolve())
        found = self._read(key, identity)
        if found is None and self.has_room_for(size):
            with contextlib.suppress(OSError), self._cache.writing(key, size, identity) as copy:
                for piece in pieces:
                    copy.write(piece.data)
                    if progress:
                        progress(f"Packing {model.name} for fast starts", copy.tell(), size)
            found = self._cache.read(key, identity)
        return found

    def remove(self, model: Path) -> None:
        with contextlib.suppress(OSError):
            self._cache.path(str(model.resolve())).unlink()
