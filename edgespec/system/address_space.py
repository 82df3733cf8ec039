"""Living under `ulimit -v`, which only Linux enforces, and which counts mapped files too."""

import contextlib
import mmap
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_BLAS_BUFFER_BYTES = 70_000_000


def address_space_left() -> int | None:
    """None if there is no limit."""
    if sys.platform == "linux":
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY:
            with contextlib.suppress(OSError):
                pages = int(Path("/proc/self/statm").read_text().split()[0])
                return max(0, limit - pages * os.sysconf("SC_PAGE_SIZE"))
    return None


def claim_blas_buffer() -> None:
    """OpenBLAS maps one at its first use, and ends the process if it can't. So that has to come before the models."""
    if (address_space_left() or 0) > _BLAS_BUFFER_BYTES:
        np.linalg.solve(np.eye(2), np.ones(2))


@contextlib.contextmanager
def keeping_headroom(wanted: int) -> Iterator[None]:
    """Hold some back from a block that would take all that there is."""
    spare = min((address_space_left() or 0) // 8, wanted)
    with mmap.mmap(-1, spare) if spare > 0 else contextlib.nullcontext():
        yield
