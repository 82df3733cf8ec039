"""The models that edgespec knows by a short name."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

DEFAULT_MODEL = "smollm2-1.7b"


class CatalogueEntry(NamedTuple):
    repository: str
    licence: str
    file_mb: int  # in the default quantization
    tested: bool  # whether its real weights have been run
    drafter: str | None = None
    companion: str = ""  # how its files' names start, if it shares a repository with its verifier


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    entries = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))
    return {name: CatalogueEntry(**entry) for name, entry in entries.items()}


def default_drafter(model: str) -> str | None:
    """The catalogue's drafter for NAME or NAME:QUANT; None for any other model."""
    entry = catalogue().get(model.partition(":")[0].lower())
    return entry.drafter if entry else None
