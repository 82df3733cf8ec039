"""Where a verifier's own EAGLE-3 head is kept. It is known by the content of the verifier's file."""

import contextlib
from pathlib import Path

from edgespec.models.digests import model_digest
from edgespec.store.parts import model_bytes

FORMAT_VERSION = 1


class TrainedHeads:
    def __init__(self, home: Path) -> None:
        self._home, self._folder = home, home / "heads" / f"v{FORMAT_VERSION}"

    def all(self) -> list[Path]:
        with contextlib.suppress(OSError):  # a reply can do without a home that can't be read
            return sorted(self._folder.glob("head-*.gguf"))
        return []

    def path_for(self, verifier: Path) -> Path:
        return self._folder / f"head-{model_bytes(verifier)}-{model_digest(self._home, verifier)[:16]}.gguf"

    def find(self, verifier: Path) -> Path | None:
        """The size comes first, so that a model that has no head is never read."""
        if not any(path.name.startswith(f"head-{model_bytes(verifier)}-") for path in self.all()):
            return None
        return path if (path := self.path_for(verifier)).is_file() else None
