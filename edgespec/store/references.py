"""Works out what a MODEL argument refers to."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edgespec.errors import InputError
from edgespec.formats.onnx_folder import is_onnx
from edgespec.store.catalogue import catalogue
from edgespec.store.parts import without_part_number
from edgespec.store.recipes import DEFAULT_QUANT, FIXED_QUANT, ONNX_QUANT, ONNX_QUANTS, QUANTS

# No part starts with a dot, so no name can climb out of a folder.
_PART = r"[A-Za-z0-9_][A-Za-z0-9._-]*"
_NAME = re.compile(rf"({_PART}(?:/{_PART})*)(?::((?i:ud-)?[A-Za-z0-9_]+))?")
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
    """A GGUF file, an ONNX model or a checkpoint folder."""

    path: Path
    quant: str | None

    @property
    def is_checkpoint(self) -> bool:
        """A hub repository's folder may hold an ONNX export as well."""
        return self.path.is_dir() and (any(self.path.glob("*.safetensors")) or not is_onnx(self.path))


def parse_model(model: str) -> NamedModel | LocalModel:
    """A catalogue name comes first, then anything on disk, then any other name."""
    if model.partition(":")[0].lower() in catalogue():
        return parse_name(model)
    if path := _existing(model):
        return LocalModel(path, None)
    if (split := _WITH_QUANT.fullmatch(model)) and (path := _existing(split[1])):
        if not path.is_dir():
            raise InputError(f"{split[1]} is a file, so its quantization can't be chosen; drop ':{split[2]}'")
        if not (local := LocalModel(path, split[2].lower())).is_checkpoint:
            raise InputError(f"{split[1]} is an ONNX model, so its quantization can't be chosen; drop ':{split[2]}'")
        return local
    if _is_meant_as_path(model):
        _check_reachable(model)
        raise InputError(f"no such model file or folder: {model if model.isprintable() else repr(model)}")
    return parse_name(model)


def quant_for(model: str, backend: str | None, usual_backend: str, *, fixed: bool = False) -> str:
    """The quantization to take if `model` names none. Raises if it is of a kind that `backend` can't run."""
    reference = parse_model(model)
    stated = None
    if reference.quant in (*ONNX_QUANTS, *QUANTS):
        stated = "onnx" if reference.quant in ONNX_QUANTS else "llama"
    elif isinstance(reference, LocalModel) and not reference.is_checkpoint:
        stated = "onnx" if is_onnx(reference.path) else "llama"
    elif isinstance(reference, NamedModel) and reference.hub_file:
        stated = "llama"
    check_backend(model, stated, backend)
    if (stated or backend or usual_backend) == "llama":
        return DEFAULT_QUANT
    return FIXED_QUANT if fixed else ONNX_QUANT


def check_backend(model: str, needed: str | None, backend: str | None) -> None:
    if backend and needed and backend != needed:
        kind = "an ONNX" if needed == "onnx" else "a GGUF"
        raise InputError(f"{model} is {kind} model, which the {backend} back end can't run; it needs {needed}")


def parse_name(model: str) -> NamedModel:
    match = _NAME.fullmatch(model)
    if match is None or ".." in model or len(model) > _LONGEST_NAME:
        raise InputError(f"{model!r} is not a model name; use NAME[:QUANT] or OWNER/REPO[:QUANT]")
    name, quant = match[1], match[2]
    if quant and quant.lower().endswith("_xl"):  # UD-Q4_K_XL and Q4_K_XL are one quantization
        quant = quant.lower().removeprefix("ud-")
    named = NamedModel(name if "/" in name else name.lower(), quant and quant.lower())
    if named.hub_file and not named.hub_file.lower().endswith(".gguf"):
        raise InputError(f"{model} is neither a path that exists nor OWNER/REPO/FILE.gguf")
    return named


def name_for_path(path: Path) -> str:
    """The name under which a file or folder is imported."""
    stem = without_part_number(path.name).lower().removesuffix(".gguf").removesuffix(".onnx")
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


def _check_reachable(text: str) -> None:
    """What lies in a forbidden folder looks like nothing at all."""
    try:
        Path(text).expanduser().stat()
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, PermissionError):
            raise InputError(f"can't read {text}: {error.strerror}") from None


def _is_meant_as_path(model: str) -> bool:
    if model.startswith((".", "/", "~")) or "\\" in model:
        return True
    parts = model.split("/")
    return model.lower().endswith((".gguf", ".onnx")) and (len(parts) < 3 or _existing(parts[0]) is not None)
