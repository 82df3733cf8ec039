"""Whether models fit in memory, judged from their files before any is loaded."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from edgespec.errors import EdgespecError
from edgespec.store.catalogue import catalogue
from edgespec.store.parts import model_bytes
from edgespec.system.address_space import address_space_left, claim_blas_buffer
from edgespec.system.machine import memory_bytes
from edgespec.system.progress import format_bytes

log = logging.getLogger("edgespec")

# The first cache and a pass's buffers grow far less than the weights. These err low, so that what fits isn't refused.
_WORKING_SHARE, _MOST_WORKING_BYTES = 0.15, 250_000_000
_RUNTIME_BYTES = 80_000_000


def fits(models: Sequence[Path]) -> bool:
    return not _shortfall(needed_bytes(map(model_bytes, models)))


def require_memory(models: Sequence[Path]) -> None:
    """Raise if these can't be held together. If they can only once other programs give way, warn."""
    claim_blas_buffer()
    needed = needed_bytes(map(model_bytes, models))
    need = f"{' with '.join(path.name for path in models)} needs about {format_bytes(needed)} of memory"
    if shortfall := _shortfall(needed):
        advice = "use --draft memory, or a smaller model" if len(models) > 1 else "use a smaller model"
        raise EdgespecError(f"{need}, and {shortfall}; {advice}")
    if (memory := memory_bytes()) and needed > memory[1]:
        log.warning("%s, and only %s is free, so it may be slow", need, format_bytes(memory[1]))


def needed_bytes(sizes: Iterable[int]) -> int:
    """To run models whose files have these sizes."""
    return _RUNTIME_BYTES + sum(size + min(int(size * _WORKING_SHARE), _MOST_WORKING_BYTES) for size in sizes)


def pair_bytes(name: str) -> int:
    """The memory that a catalogue model needs with its drafter, in the default quantization."""
    entries = [catalogue()[one.partition(":")[0]] for one in (name, catalogue()[name].drafter) if one]
    return needed_bytes(1_000_000 * entry.file_mb for entry in entries)


def _shortfall(needed: int) -> str:
    if (memory := memory_bytes()) and needed > memory[0]:
        return f"this device has {format_bytes(memory[0])}"
    if (left := address_space_left()) is not None and needed > left:
        return f"this process's limit leaves {format_bytes(left)}"
    return ""
