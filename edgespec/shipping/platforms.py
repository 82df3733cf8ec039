"""The kinds of board that can be built for."""

import platform
from typing import NamedTuple


class Platform(NamedTuple):
    machine: str
    conda: str
    baseline: str  # the oldest instructions that it needs. On x86-64, numpy needs these anyway.
    has_small_numpy: bool = False  # conda-forge's, on the reference BLAS, in place of PyPI's

    @property
    def name(self) -> str:
        return f"linux-{self.machine}"


PLATFORMS = {
    one.name: one
    for one in (Platform("x86_64", "linux-64", "x86-64-v2", True), Platform("aarch64", "linux-aarch64", "armv8-a"))
}


def own_platform() -> str:
    """Linux, on this machine's kind of CPU."""
    return "linux-aarch64" if platform.machine().lower() in ("aarch64", "arm64") else "linux-x86_64"
