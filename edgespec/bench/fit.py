"""Which of the catalogue's pairs fit in this device's memory."""

from collections.abc import Mapping
from typing import Any

from edgespec.models.ram import needed_bytes
from edgespec.store.catalogue import catalogue
from edgespec.system.machine import memory_bytes


def pair_bytes(name: str) -> int:
    """The memory that a catalogue model needs with its drafter, in the default quantization."""
    entries = [catalogue()[one.partition(":")[0]] for one in (name, catalogue()[name].drafter) if one]
    return needed_bytes(1_000_000 * entry.file_mb for entry in entries)


def catalogue_fit() -> dict[str, Any]:
    total, available = memory_bytes() or (None, None)
    pairs = []
    for name, entry in catalogue().items():
        if entry.companion:
            continue
        needed = pair_bytes(name)
        fits, fits_now = (needed <= room if room is not None else None for room in (total, available))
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
        needs = f"needs about {pair['bytes'] / 1e9:.1f} GB"
        lines.append(f"           {names} {needs}: {'fits' if pair['fits_now'] else verdict}")
    return lines
