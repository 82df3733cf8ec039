"""Which of the catalogue's pairs fit in this device's memory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgespec.machine import memory_bytes
from edgespec.store import ModelStore
from edgespec.store.catalogue import catalogue

# From SmolLM2 in the default quantization, with a cache of 2,048 tokens.
_FILE_BYTES_PER_WEIGHT = 0.62
_MEMORY_PER_FILE_BYTE, _BASE_BYTES = 1.45, 200_000_000


def _file_bytes(name: str, installed: Mapping[str, int]) -> float | None:
    """The file's size if it is here, or else a guess from the count of weights in its name."""
    if size := installed.get(f"{name}:q4_0"):
        return size
    found = re.search(r"-(\d+(?:\.\d+)?)([mb])\b", name)
    return float(found[1]) * {"m": 1e6, "b": 1e9}[found[2]] * _FILE_BYTES_PER_WEIGHT if found else None


def catalogue_fit(home: Path) -> dict[str, Any]:
    installed = {model.name: model.bytes for model in ModelStore(home).installed()}
    total, available = memory_bytes() or (None, None)
    pairs = []
    for name, entry in catalogue().items():
        sizes = [_file_bytes(model, installed) for model in (name, entry.drafter) if model]
        needed = round(_MEMORY_PER_FILE_BYTE * sum(filter(None, sizes))) + _BASE_BYTES if all(sizes) else None
        fits, fits_now = (needed <= room if needed and room is not None else None for room in (total, available))
        pairs.append({"verifier": name, "drafter": entry.drafter, "bytes": needed, "fits": fits, "fits_now": fits_now})
    return {"memory": {"total_bytes": total, "available_bytes": available}, "pairs": pairs}


def describe_fit(fit: Mapping[str, Any]) -> list[str]:
    total, available = fit["memory"]["total_bytes"], fit["memory"]["available_bytes"]
    lines = [
        f"memory     {available / 1e9:.1f} GB available of {total / 1e9:.1f} GB" if total else "memory     unknown"
    ]
    for pair in fit["pairs"]:
        verdict = {True: "fits if other programs close", False: "doesn't fit", None: "may or may not fit"}[pair["fits"]]
        names = " with ".join(filter(None, (pair["verifier"], pair["drafter"])))
        needs = f"needs about {pair['bytes'] / 1e9:.1f} GB" if pair["bytes"] else "is of unknown size"
        lines.append(f"           {names} {needs}: {'fits' if pair['fits_now'] else verdict}")
    return lines
