"""Works out what a MODEL argument refers to."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edgespec.errors import InputError
from edgespec.store.catalogue import catalogue

# No part starts with a dot, so no name can climb out of a folder.
_PART = r"[A-Za-z0-9_][A-Za-z0-9._-]*"
_NAME = re.compile(rf"({_PART}(?:/{_PART})*)(?::([A-Za-z0-9_]+))?")
_WITH_QUANT = re.compile(r"(.+):([A-Za-z0-9_]+)")
_LONGEST_NAME = 200  # A name becomes a file name, and those end at 255 bytes.


class NamedModel(NamedTuple):
    """A catalogue name, a hub reference or the name of an imported model."""

    name: str
    quant: str | None

    def __str__(self) -> str:
        return f"{self.name}:{self.quant}" if self.quant else self.name

    @property
    def repository(self) -> str | None:
        if entry := catalogue().get(self.name):
            return entry.repository
        return "/".join(self.name.split("/")[:2]) if "/" in self.name else None

    @property
    def hub_file(self) -> str | None:
        return "/".join(self.name.split("/")[2:]) or None


class LocalModel(NamedTuple):
    """A GGUF file or a checkpoint folder."""

    path: Path
    quant: str | None


def parse_model(model: str) -> NamedModel | LocalModel:
    """A catalogue name comes first, then anything on disk, then any other name."""
    if model.partition(":")[0].lower() in catalogue():
        return parse_name(model)
    if path := _existing(model):
        return LocalModel(path, None)
    if (split := _WITH_QUANT.fullmatch(model)) and (path := _existing(split[1])):
        if not path.is_dir():
            raise InputError(f"{split[1]} is a file, so its quantization can't be chosen; drop ':{split[2]}'")
        return LocalModel(path, split[2].lower())
    if _is_meant_as_path(model):
        raise InputError(f"no such model file or folder: {model if model.isprintable() else repr(model)}")
    return parse_name(model)


def parse_name(model: str) -> NamedModel:
    match = _NAME.fullmatch(model)
    if match is None or ".." in model or len(model) > _LONGEST_NAME:
        raise InputError(f"{model!r} is not a model name; use NAME[:QUANT] or OWNER/REPO[:QUANT]")
    name, quant = match[1], match[2]
    named = NamedModel(name if "/" in name else name.lower(), quant and quant.lower())
    if named.hub_file and not named.hub_file.lower().endswith(".gguf"):
        raise InputError(f"{model} is neither a path that exists nor OWNER/REPO/FILE.gguf")
    return named


def name_for_path(path: Path) -> str:
    """The name under which a file or folder is imported."""
    stem = path.name.lower().removesuffix(".gguf")
    return "-".join(re.findall(r"[a-z0-9_]+(?:\.[a-z0-9_]+)*", stem))[:100].rstrip(".") or "model"


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known word, if one is near."""
    import difflib

    nearest = difflib.get_close_matches(typed, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _existing(text: str) -> Path | None:
    # Path's own methods raise for an unknown user, an overlong name or a forbidden folder.
    expanded = os.path.expanduser(text)  # noqa: PTH111
    return Path(expanded).absolute() if os.path.exists(expanded) else None  # noqa: PTH110


def _is_meant_as_path(model: str) -> bool:
    if model.startswith((".", "/", "~")) or "\\" in model:
        return True
    parts = model.split("/")
    return model.lower().endswith(".gguf") and (len(parts) < 3 or _existing(parts[0]) is not None)
