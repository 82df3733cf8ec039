"""Reads a Hugging Face checkpoint folder: its JSON files, and its safetensors a few rows at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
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

_TYPES = ("F32", "F16", "BF16")


@dataclass(frozen=True)
class StoredTensor:
    name: str
    file: Path
    shape: tuple[int, ...]

    def read(self, first_row: int = 0, last_row: int | None = None) -> NDArray[np.float32]:
        """The rows from `first_row` up to `last_row`, as float32."""
        rows = range(self.shape[0])[first_row:last_row]
        with _opened(self.file) as file:  # Each time, or the pages read would add up to the whole file in memory.
            return np.asarray(file.get_slice(self.name)[rows.start : rows.stop], np.float32)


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
        try:
            parsed = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not valid JSON: {error}") from error
        if not isinstance(parsed, dict):
            raise InputError(f"{name} is not a JSON object")
        return parsed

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


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import ml_dtypes  # noqa: F401 (it teaches numpy bfloat16)
    import safetensors

    if not path.is_file():
        raise InputError(f"it has no {path.name}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise InputError(f"{path.name} is truncated, damaged or not a safetensors file ({error})") from error


def _list_tensors(path: Path) -> Iterator[StoredTensor]:
    with _opened(path) as file:
        for name in file.offset_keys():
            tensor = file.get_slice(name)
            if tensor.get_dtype() not in _TYPES:
                raise InputError(f"{name!r} is stored as {tensor.get_dtype()}; only {', '.join(_TYPES)} can be read")
            yield StoredTensor(name, path, tuple(tensor.get_shape()))
