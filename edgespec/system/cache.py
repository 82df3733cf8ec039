"""A bounded folder of private files that can be rebuilt. A damaged or unwritable one is simply a miss."""

import contextlib
import hashlib
import mmap
import os
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgespec.system.disk import claim, remove_if_abandoned
from edgespec.system.home import cache_folder, replacing

FORMAT_VERSION = 1
# It follows the data, so that a cached model is still a file that llama.cpp can open.
_FOOTER = struct.Struct("<8sQQQ16s")  # magic, format version, length, checksum, digest of the stamp
_MAGIC = b"edgespec"
_PAGE_BYTES = 4096
_PIECE_BYTES = 256 * _PAGE_BYTES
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


def _checksum(data: NDArray[np.uint8], so_far: int = 0) -> int:
    """A CRC, in which whole megabytes count by each page's sum: that is at memory speed, and starts wait for it."""
    whole = len(data) // _PIECE_BYTES * _PIECE_BYTES
    sums = data[:whole].view(np.uint64).reshape(-1, _PAGE_BYTES // 8).sum(axis=1)
    return zlib.crc32(data[whole:].data, zlib.crc32(sums.data, so_far))


def _footer(length: int, checksum: int, stamp: str) -> bytes:
    return _FOOTER.pack(_MAGIC, FORMAT_VERSION, length, checksum, _digest(stamp))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


class Cache:
    """An entry replaces the one with the same key, and is read only by those who give the same stamp."""

    def __init__(self, home: Path, name: str, max_bytes: int) -> None:
        self._home, self._folder, self._max_bytes = home, cache_folder(home) / name, max_bytes

    def path(self, key: str) -> Path:
        return self._folder / _digest(key).hex()

    def read(self, key: str, stamp: str = "") -> NDArray[np.uint8] | None:
        path = self.path(key)
        try:
            with path.open("rb") as file:
                content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        except (OSError, ValueError):
            return None
        data = content[: -_FOOTER.size]
        if content[-_FOOTER.size :].tobytes() != _footer(len(data), _checksum(data), stamp):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # the least recently used go first
        return data

    def write(self, key: str, data: NDArray[np.uint8], stamp: str = "") -> None:
        if _FOOTER.size + len(data) <= self._max_bytes:
            with contextlib.suppress(OSError), self.writing(key, len(data), stamp) as file:
                file.write(data.data)

    @contextlib.contextmanager
    def writing(self, key: str, size: int, stamp: str = "") -> Iterator[BinaryIO]:
        """A file for `size` bytes of data. Unlike `write`, this raises OSError."""
        path = self.path(key)
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_room(size + _FOOTER.size, path)
        with replacing(path, sync=False) as scratch, scratch.open("wb+") as file:
            claim(file)
            yield file
            length, checksum = file.tell(), 0
            file.seek(0)
            while piece := file.read(_PIECE_BYTES):  # not mapped: that would hold a model in memory twice
                checksum = _checksum(np.frombuffer(piece, np.uint8), checksum)
            file.write(_footer(length, checksum, stamp))

    def _make_room(self, needed: int, replaced: Path) -> None:
        for path in cached_files(self._home, self._folder.name):
            if path.suffix == ".partial":
                remove_if_abandoned(path)
        files = cached_files(self._home, self._folder.name)
        files.pop(replaced, None)
        for path, status in sorted(files.items(), key=lambda file: -file[1].st_mtime):
            needed += status.st_size
            if needed > self._max_bytes:
                path.unlink(missing_ok=True)
