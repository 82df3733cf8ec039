"""Reads a Hugging Face checkpoint folder: its JSON files, and its safetensors a few rows at a time.

The safetensors package can't give bfloat16 to numpy, and maps whole files, so the format is read here.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError

SINGLE_FILE = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
SENTENCEPIECE_FILE = "tokenizer.model"
# Everything but the weights that a conversion may read.
DESCRIPTION_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    SENTENCEPIECE_FILE,
    "chat_template.jinja",
    SHARD_INDEX,
)

# numpy has no bfloat16: those are read as integers and widened by hand.
_STORAGE: dict[str, np.dtype[Any]] = {"F32": np.dtype("<f4"), "F16": np.dtype("<f2"), "BF16": np.dtype("<u2")}
_LARGEST_HEADER = 100_000_000  # The format's own limit.


@dataclass(frozen=True)
class StoredTensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read(self, first_row: int = 0, last_row: int | None = None) -> NDArray[np.float32]:
        """The rows from `first_row` up to `last_row`, as float32."""
        storage = _STORAGE[self.dtype]
        row_bytes = math.prod(self.shape[1:]) * storage.itemsize
        rows = len(range(self.shape[0])[first_row:last_row])
        with self.file.open("rb") as file:
            file.seek(self.offset + first_row * row_bytes)
            data = file.read(rows * row_bytes)
        if len(data) < rows * row_bytes:
            raise InputError(f"{self.file.name} is truncated: {self.name} runs past its end")
        stored = np.frombuffer(data, storage).reshape(rows, *self.shape[1:])
        if self.dtype == "BF16":
            widened: NDArray[np.uint32] = np.left_shift(stored, 16, dtype=np.uint32)
            return widened.view(np.float32)
        return stored.astype(np.float32)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    def json_file(self, name: str, *, required: bool = False) -> dict[str, Any]:
        """The object in one of the JSON files; empty if an optional file is absent."""
        path = self.folder / name
        if not path.is_file():
            if required:
                raise InputError(f"it has no {name}")
            return {}
        return _json_object(path.read_bytes(), name)

    def weight_files(self) -> list[str]:
        index = self.json_file(SHARD_INDEX)
        if not index:
            return [SINGLE_FILE]
        shards = index.get("weight_map")
        if not isinstance(shards, dict) or not shards:
            raise InputError(f"{SHARD_INDEX} lists no shards")
        for name in shards.values():
            if not isinstance(name, str) or Path(name).name != name or not name.endswith(".safetensors"):
                raise InputError(f"{SHARD_INDEX} names {name!r}, which is not a safetensors file beside it")
        return sorted(set(shards.values()))

    def tensors(self) -> dict[str, StoredTensor]:
        return {tensor.name: tensor for name in self.weight_files() for tensor in _list_tensors(self.folder / name)}


def _json_object(data: bytes, label: str) -> dict[str, Any]:
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label} is not valid JSON: {error}") from error
    if not isinstance(parsed, dict):
        raise InputError(f"{label} is not a JSON object")
    return parsed


def _list_tensors(path: Path) -> list[StoredTensor]:
    if not path.is_file():
        raise InputError(f"it has no {path.name}")
    file_bytes = path.stat().st_size
    with path.open("rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        if not 0 < header_bytes <= min(file_bytes - 8, _LARGEST_HEADER):
            raise InputError(f"{path.name} is truncated, or is not a safetensors file")
        header = _json_object(file.read(header_bytes), f"the header of {path.name}")
    header.pop("__metadata__", None)

    tensors = []
    for name, entry in header.items():
        try:
            dtype, shape = str(entry["dtype"]), tuple(map(int, entry["shape"]))
            start, end = (8 + header_bytes + int(offset) for offset in entry["data_offsets"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path.name} has a damaged entry for {name!r}") from error
        if dtype not in _STORAGE:
            raise InputError(f"{name!r} is stored as {dtype}; only {', '.join(_STORAGE)} can be read")
        if start < 8 + header_bytes or end - start != math.prod(shape) * _STORAGE[dtype].itemsize:
            raise InputError(f"{path.name} has a damaged entry for {name!r}")
        if end > file_bytes:
            raise InputError(f"{path.name} is truncated: {name!r} runs past its end")
        tensors.append(StoredTensor(name, path, start, dtype, shape))
    return tensors
