"""The saved reports: one JSON file each, so that a crash can't harm the others."""

import json
import os
import time
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


def save(folder: Path, report: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{time.time_ns()}.partial"
    with partial.open("w", encoding="utf-8") as file:
        json.dump({"format": FORMAT_VERSION, **report}, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(partial.with_suffix(".json"))


def saved(folder: Path) -> list[dict[str, Any]]:
    """Newest first."""
    return [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"), reverse=True)]
