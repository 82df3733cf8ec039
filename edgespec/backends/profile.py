"""What has been measured and learned about a model on this device."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgespec.system.cache import Cache
from edgespec.system.machine import cpu_name

# Profiles can be made again, so a change of their fields only has to change this.
_VERSION = 5
_MAX_BYTES = 1_000_000


@dataclass
class DeviceProfile:
    """Small records of numbers, kept between runs. It holds no text."""

    identity: str  # the model's
    checked: bool = False  # its logits have been compared with a reference's
    can_branch: bool = False
    has_layer_outputs: bool = False  # that a draft head can tap
    first_logits: int = 0  # a digest, which its packed copy has to give too
    packed: list[str] = field(default_factory=list)  # the matrices that are packed in that copy
    packed_stamp: str = ""  # by which that copy is known
    packable: bool = True
    vocabulary: str = ""  # the tokenizer's fingerprint
    shares_ids: dict[str, bool] = field(default_factory=dict)  # by the other vocabulary
    pass_seconds: dict[str, list[float]] = field(default_factory=dict)  # by thread count, then by width
    acceptance: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # weights, by drafter
    scheduler: dict[str, dict[str, float]] = field(default_factory=dict)  # by drafter
    power: dict[str, dict[str, Any]] = field(default_factory=dict)  # by drafter, threads and sensors

    @classmethod
    def read(cls, home: Path, identity: str) -> Self:
        data = _cache(home).read(_key(identity))
        return cls(identity) if data is None else cls(**json.loads(data.tobytes()))

    def write(self, home: Path) -> None:
        data = json.dumps(dataclasses.asdict(self)).encode()
        _cache(home).write(_key(self.identity), np.frombuffer(data, np.uint8))

    def forget_drafting(self) -> None:
        """So that a benchmark doesn't depend on the user's earlier requests."""
        self.acceptance, self.scheduler, self.power = {}, {}, {}


def _cache(home: Path) -> Cache:
    return Cache(home, "calibration", _MAX_BYTES)


def _key(identity: str) -> str:
    return f"{_VERSION} {identity} {cpu_name()}"
