"""A bounded folder of private files that can be rebuilt. A damaged or unwritable one is simply a miss."""

import contextlib
import hashlib
import mmap
import os
import re
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgespec.home import cache_folder, replacing

FORMAT_VERSION = 1
_HEADER = struct.Struct("<8sQQQ")  # magic, format version, length, checksum
_MAGIC = b"edgespec"
# The home may be a folder that the user has other uses for, so nothing is deleted unless it is named like this.
_FILE_NAME = re.compile(r"[0-9a-f]{32}|\.[0-9a-f]{32}\..*\.partial")


def cached_files(home: Path, name: str = "*") -> dict[Path, os.stat_result]:
    """The files of one cache, or of them all."""
    files = {}
    for path in cache_folder(home).glob(f"{name}/*"):
        with contextlib.suppress(FileNotFoundError):  # another process may be evicting it
            if _FILE_NAME.fullmatch(path.name):
                files[path] = path.stat()
    return files


def _checksum(data: NDArray[np.uint8]) -> int:
    """A sum of words. It finds torn and rotted files at memory speed, where a hash would slow the start."""
    whole = len(data) // 8 * 8
    return (int(data[:whole].view(np.uint64).sum()) + int.from_bytes(data[whole:].tobytes())) % 2**64


class Cache:
    def __init__(self, home: Path, name: str, max_bytes: int) -> None:
        self._home, self._folder, self._max_bytes = home, cache_folder(home) / name, max_bytes

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]

    def read(self, key: str) -> NDArray[np.uint8] | None:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            data = np.frombuffer(content, np.uint8, offset=_HEADER.size)
        except (OSError, ValueError):
            return None
        if _HEADER.unpack_from(content) != (_MAGIC, FORMAT_VERSION, len(data), _checksum(data)):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # the least recently used go first
        return data

    def write(self, key: str, data: NDArray[np.uint8]) -> None:
        path, size = self._path(key), _HEADER.size + len(data)
        if size > self._max_bytes:
            return
        with contextlib.suppress(OSError):
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._make_room(size, path)
            with replacing(path, sync=False) as scratch, scratch.open("wb") as file:
                file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, len(data), _checksum(data)))
                file.write(data.data)

    def _make_room(self, needed: int, replaced: Path) -> None:
        files = cached_files(self._home, self._folder.name)
        files.pop(replaced, None)
        for path, status in sorted(files.items(), key=lambda file: -file[1].st_mtime):
            needed += status.st_size
            if needed > self._max_bytes:
                path.unlink(missing_ok=True)
