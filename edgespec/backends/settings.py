"""How a model is to be opened, whichever back end runs it."""

from dataclasses import dataclass
from pathlib import Path

from edgespec.store.progress import Progress


@dataclass(frozen=True)
class Settings:
    home: Path
    stock: bool
    threads: int
    context: int | None
    progress: Progress | None = None
