"""The steps of a build, each done once and kept outside any home."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import filelock
import platformdirs

from edgespec.errors import EdgespecError
from edgespec.system.progress import Progress, no_progress

FORMAT_VERSION = 1
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
_LINES_OF_A_FAILURE = 20


class BuildCache:
    def __init__(self, progress: Progress = no_progress) -> None:
        root = os.environ.get("EDGESPEC_BUILD_CACHE") or platformdirs.user_cache_path("edgespec-build", False)
        self._folder, self._progress = Path(root).absolute() / f"v{FORMAT_VERSION}", progress

    def step(self, name: str, inputs: object, doing: str, make: Callable[[Path], object]) -> Path:
        """The folder that `make` fills, or filled for the same `inputs`. It never moves, as compilers can't."""
        folder = self._folder / f"{name}-{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:12]}"
        done = folder.with_name(f"{folder.name}.done")
        self._folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_name(f"{folder.name}.lock")):
            if not (done.exists() and folder.exists()):
                self._progress(doing, 0, 0)
                done.unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                done.touch()
        return folder


def digest_of_sources(*paths: Path) -> str:
    files = (file for path in paths for file in sorted([path, *path.rglob("*")]) if file.is_file())
    return hashlib.sha256(b"".join(file.name.encode() + file.read_bytes() for file in files)).hexdigest()


def run(purpose: str, *command: str | Path, environment: Mapping[str, str] | None = None) -> str:
    """Return what it prints."""
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", env=environment
    )
    if result.returncode:
        lines = (result.stdout + result.stderr).strip().splitlines()[-_LINES_OF_A_FAILURE:]
        raise EdgespecError("\n".join([f"{purpose} failed with status {result.returncode}:", *lines]))
    return result.stdout
