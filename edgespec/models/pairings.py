"""Stored pairings: for each verifier, its candidates from best to worst, known by the content of their files."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edgespec.drafters.base import DraftSource
from edgespec.errors import EdgespecError
from edgespec.models.config import LoadConfig
from edgespec.models.digests import model_digest
from edgespec.models.trained_heads import TrainedHeads
from edgespec.store import ModelStore
from edgespec.store.parts import model_bytes
from edgespec.system.checksummed_json import dump_checksummed, load_checksummed
from edgespec.system.home import replacing
from edgespec.system.machine import cpu_name

FORMAT_VERSION = 1
# A drafter takes memory and slows the start, so it has to beat draft memory alone by more than the noise.
_CLEAR_LEAD = 1.03
_LONGEST_RECORD = 1_000_000


class Ranked(NamedTuple):
    source: DraftSource
    speedup: float


class _File(NamedTuple):
    path: str
    bytes: int
    sha256: str


def best_source(ranking: Sequence[Ranked]) -> DraftSource:
    """The ranking is best first, and includes memory unless it is empty."""
    alone = next((one.speedup for one in ranking if one.source == "memory"), 0)
    return ranking[0].source if ranking and ranking[0].speedup >= alone * _CLEAR_LEAD else "memory"


class Pairings:
    def __init__(self, config: LoadConfig) -> None:
        providers = (device.provider for device in (config.verifier_device, config.drafter_device))
        names = ["cpu" if provider.is_cpu else provider.name.lower() for provider in providers]
        # A result holds only where the models cost the same beside each other.
        self._setting = f"{cpu_name()}; kernels {config.kernels}; verifier on {names[0]}; drafter on {names[1]}"
        self._home = home = config.home
        self._folder = home / "pairings" / f"v{FORMAT_VERSION}"

    def save(self, verifier: Path, ranking: Sequence[Ranked]) -> None:
        """Raises OSError."""
        file = self._describe(verifier)
        entries = [
            {"drafter": self._describe(source)._asdict() if isinstance(source, Path) else source, "speedup": speedup}
            for source, speedup in ranking
        ]
        name = hashlib.sha256(f"{file.sha256} {self._setting}".encode()).hexdigest()[:32]
        with replacing(saved := self._folder / f"{name}.json") as scratch:
            scratch.write_bytes(
                dump_checksummed({"setting": self._setting, "verifier": file._asdict(), "ranking": entries})
            )
        for path, earlier, _ in self._records():
            if earlier.path == file.path and path != saved:
                path.unlink(missing_ok=True)

    def find(self, verifier: Path) -> list[Ranked]:
        """Best first, without the candidates that are gone or have changed. Empty if this file was never paired."""
        entries = next((entries for _, file, entries in self._records() if self._holds(verifier, file)), [])
        found = ((self._whereabouts(one) if isinstance(one, _File) else one, speedup) for one, speedup in entries)
        return [Ranked(source, speedup) for source, speedup in found if source]

    def _records(self) -> Iterator[tuple[Path, _File, list[tuple[Any, float]]]]:
        paths = []
        with contextlib.suppress(OSError):  # a reply can do without a home that can't be read
            paths = sorted(self._folder.glob("*.json"))
        for path in paths:
            with contextlib.suppress(OSError, KeyError, TypeError, ValueError, OverflowError):
                with path.open("rb") as file:
                    fields = load_checksummed(file.read(_LONGEST_RECORD))
                entries = [(_drafter(one["drafter"]), float(one["speedup"])) for one in fields["ranking"]]
                if fields["setting"] == self._setting and any(drafter == "memory" for drafter, _ in entries):
                    yield path, _file(fields["verifier"]), entries

    def _whereabouts(self, file: _File) -> Path | None:
        """The home may have been moved or copied, with the model in it."""
        installed = [model.path.resolve() for model in ModelStore(self._home).usable()]
        installed += map(Path.resolve, TrainedHeads(self._home).all())
        places = [Path(file.path), *installed] if Path(file.path) in installed else [*installed, Path(file.path)]
        return next((path for path in places if self._holds(path, file)), None)

    def _holds(self, path: Path, file: _File) -> bool:
        """Sizes first, so that a model that was never paired is never read."""
        try:
            return model_bytes(path) == file.bytes and model_digest(self._home, path) == file.sha256
        except (OSError, EdgespecError):
            return False

    def _describe(self, path: Path) -> _File:
        return _File(str(path.resolve()), model_bytes(path), model_digest(self._home, path))


def _file(fields: Any) -> _File:
    return _File(str(fields["path"]), int(fields["bytes"]), str(fields["sha256"]))


def _drafter(value: Any) -> _File | str:
    return str(value) if value in ("memory", "mtp") else _file(value)
