"""Reading a GGUF file's header, and checking that the file is whole before llama.cpp is trusted with it.

This passes over the arrays without keeping them; the gguf package's reader takes seconds over a vocabulary.
"""

import math
import mmap
import os
import stat
import struct
from pathlib import Path
from typing import NamedTuple

from edgespec.errors import InputError

_VERSIONS = (2, 3)
_STRING, _ARRAY = 8, 9
_SCALARS = {kind: struct.Struct(f"<{code}") for kind, code in enumerate("BbHhIif?  Qqd") if code != " "}
_LONGEST_SETTING = 16  # values; longer arrays are passed over
_DEFAULT_ALIGNMENT = 32
# Far above any real model. They bound the time that a damaged count can take.
_MOST_ENTRIES = 100_000
_MOST_STRINGS = 8_000_000
_LONGEST_KEY = 65_535
_LONGEST_HEADER = 128_000_000

# For each ggml type: the values in a block, and the block's bytes.
BLOCK_SIZES = {
    0: (1, 4), 1: (1, 2), 2: (32, 18), 3: (32, 20), 6: (32, 22), 7: (32, 24), 8: (32, 34), 9: (32, 40),
    10: (256, 84), 11: (256, 110), 12: (256, 144), 13: (256, 176), 14: (256, 210), 15: (256, 292),
    16: (256, 66), 17: (256, 74), 18: (256, 98), 19: (256, 50), 20: (32, 18), 21: (256, 110), 22: (256, 82),
    23: (256, 136), 24: (1, 1), 25: (1, 2), 26: (1, 4), 27: (1, 8), 28: (1, 8), 29: (256, 56), 30: (1, 2),
    34: (256, 54), 35: (256, 66), 39: (32, 17), 40: (64, 36), 41: (128, 18),
}  # fmt: skip

IS_AN_ADAPTER = "is a LoRA adapter, not a model; merge it into its base model, and use the result"
_IS_A_PROJECTOR = "is a projector for images or sound, not a model; use the file that it is published with"
# What else comes as GGUF, by general.type or general.architecture.
_NO_MODELS = {
    "adapter": IS_AN_ADAPTER,
    "mmproj": _IS_A_PROJECTOR,
    "clip": _IS_A_PROJECTOR,
    "imatrix": "is an importance matrix for quantizing, not a model",
    "controlvector": "is a control vector, not a model",
}

_U32, _U64 = struct.Struct("<I"), struct.Struct("<Q")


class TensorEntry(NamedTuple):
    type: int
    shape: tuple[int, ...]  # the length of a row comes first
    offset: int  # in the file


class GgufSummary(NamedTuple):
    file_type: int | None
    parts: int  # More than 1 if the model is split over several files.
    part: int  # Which of them this is, from 0.
    data_end: int
    architecture: str
    tensors: dict[str, TensorEntry]
    settings: dict[str, object]  # numbers, and tuples of a few
    token_count: int  # 0 if it has no tokenizer
    chat_template: str = ""

    @property
    def context_length(self) -> int:
        """That it was trained for, or 0 if it doesn't say."""
        length = self.settings.get(f"{self.architecture}.context_length")
        return length if isinstance(length, int) else 0


class _DamagedError(Exception):
    """Says what is wrong, as the rest of a sentence that starts with the file's name."""


def summarize_gguf(path: str | os.PathLike[str], label: str | None = None) -> GgufSummary:
    """Raises InputError, calling the file `label`, unless it is a model with all the data that its header lists."""
    file_path, label = Path(path), label or os.fspath(path)
    try:
        status = file_path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise _DamagedError("is a folder, not a GGUF file")
        if not stat.S_ISREG(status.st_mode):
            raise _DamagedError("is not a regular file")
        if status.st_size == 0:
            raise _DamagedError("is empty")
        # Not all of it, so that a model too large for this process can still be told so.
        length = min(status.st_size, _LONGEST_HEADER)
        with file_path.open("rb") as file, mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ) as data:
            return _Header(data).walk()
    except FileNotFoundError:
        raise InputError(f"no such model file: {label}") from None
    except OSError as error:
        raise InputError(f"can't read {label}: {error.strerror}") from error
    except (struct.error, OverflowError):
        raise InputError(f"{label} is truncated: it ends inside its header") from None
    except _DamagedError as damage:
        raise InputError(f"{label} {damage}") from None


class _Header:
    """A cursor over the file. Reading past the end raises struct.error."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._position = 0
        self._strings_left = _MOST_STRINGS
        self._tensors: dict[str, TensorEntry] = {}
        self._settings: dict[str, object] = {}
        self._token_count = 0
        self._architecture = self._chat_template = self._type = ""

    def walk(self) -> GgufSummary:
        if self._data[:4] != b"GGUF":
            raise _DamagedError("is not a GGUF file")
        self._position = 4
        if (version := self._read(_U32)) not in _VERSIONS:
            raise _DamagedError(f"is GGUF version {version}; only little-endian versions 2 and 3 are supported")
        tensors, keys = self._count(_MOST_ENTRIES, "tensors"), self._count(_MOST_ENTRIES, "keys")
        self._walk_keys(keys)
        if other := _NO_MODELS.get(self._type) or _NO_MODELS.get(self._architecture):
            raise _DamagedError(other)
        numbers = {key: value for key, value in self._settings.items() if isinstance(value, int) and value >= 0}
        parts = numbers.get("split.count", 1)
        if tensors == 0 and parts <= 1:
            raise _DamagedError("holds no weights")
        alignment = numbers.get("general.alignment", _DEFAULT_ALIGNMENT)
        if alignment.bit_count() != 1:
            raise _DamagedError(f"is damaged: its alignment is {alignment}")

        data_bytes = max((self._tensor_end() for _ in range(tensors)), default=0)
        padding = -self._position % alignment if tensors else 0
        data_start = self._position + padding
        if (needed := data_start + data_bytes) > self._data.size():
            raise _DamagedError(f"is truncated: it has {self._data.size():,} of {needed:,} bytes")
        file_type, part = numbers.get("general.file_type"), numbers.get("split.no", 0)
        placed = {name: one._replace(offset=data_start + one.offset) for name, one in self._tensors.items()}
        described = self._settings, self._token_count, self._chat_template
        return GgufSummary(file_type, parts, part, needed, self._architecture, placed, *described)

    def _walk_keys(self, keys: int) -> None:
        for _ in range(keys):
            key = self._name().decode(errors="replace")
            kind, count = self._read(_U32), None
            if kind == _ARRAY:
                kind, count = self._read(_U32), self._read(_U64)
            if (key, kind, count) == ("general.architecture", _STRING, None):
                self._architecture = self._name().decode(errors="replace")
            elif (key, kind, count) == ("general.type", _STRING, None):
                self._type = self._name().decode(errors="replace")
            elif (key, kind, count) == ("tokenizer.chat_template", _STRING, None):
                self._chat_template = self._take(self._read(_U64)).decode(errors="replace")
            elif kind == _STRING:
                self._skip_strings(1 if count is None else count)
                if key == "tokenizer.ggml.tokens":
                    self._token_count = count or 0
            elif kind not in _SCALARS:
                raise _DamagedError(f"is damaged: its header has a value of unknown type {kind}")
            elif count is None:
                self._settings[key] = self._read(_SCALARS[kind])
            elif count <= _LONGEST_SETTING:
                self._settings[key] = tuple(self._read(_SCALARS[kind]) for _ in range(count))
            else:
                self._position += count * _SCALARS[kind].size

    def _tensor_end(self) -> int:
        """Pass one tensor's entry, and return where its data ends."""
        name = self._name()
        if (dimensions := self._read(_U32)) > 4:
            raise _DamagedError(f"is damaged: a tensor has {dimensions} dimensions")
        shape = tuple(self._read(_U64) for _ in range(dimensions))
        ggml_type, offset = self._read(_U32), self._read(_U64)
        self._tensors[name.decode(errors="replace")] = TensorEntry(ggml_type, shape, offset)
        if ggml_type not in BLOCK_SIZES:
            return offset  # llama.cpp may know a newer type, and says so if it doesn't.
        block_values, block_bytes = BLOCK_SIZES[ggml_type]
        return offset + math.prod(shape) // block_values * block_bytes

    def _name(self) -> bytes:
        return self._take(self._count(_LONGEST_KEY, "bytes in a name"))

    def _skip_strings(self, count: int) -> None:
        self._strings_left -= count
        if self._strings_left < 0:
            raise _DamagedError(f"is damaged: its header claims {count:,} strings")
        # Nearly all of the check's time is this loop, hence the locals.
        data, position, unpack = self._data, self._position, _U64.unpack_from
        for _ in range(count):
            position += unpack(data, position)[0] + 8
        self._position = position

    def _count(self, most: int, what: str) -> int:
        if (count := self._read(_U64)) > most:
            raise _DamagedError(f"is damaged: its header claims {count:,} {what}")
        return count

    def _read(self, layout: struct.Struct) -> int:
        value: int = layout.unpack_from(self._data, self._position)[0]
        self._position += layout.size
        return value

    def _take(self, count: int) -> bytes:
        self._position += count
        return self._data[self._position - count : self._position]
