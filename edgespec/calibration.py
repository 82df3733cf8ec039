"""What has been measured and learned about a model on this device."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from edgespec.cache import Cache
from edgespec.machine import cpu_name

_MAX_BYTES = 1_000_000


class Calibration:
    """Small records of numbers, by key and CPU. They hold no text."""

    def __init__(self, home: Path) -> None:
        self._cache = Cache(home, "calibration", _MAX_BYTES)

    def read(self, key: str) -> dict[str, Any]:
        data = self._cache.read(f"{key} {cpu_name()}")
        return {} if data is None else dict(json.loads(data.tobytes()))

    def write(self, key: str, record: dict[str, Any]) -> None:
        self._cache.write(f"{key} {cpu_name()}", np.frombuffer(json.dumps(record).encode(), np.uint8))
