"""Reading sysfs, where any file may be missing, denied or nonsense."""

import contextlib
import os
from pathlib import Path


class Unusable(Exception):
    """Why a sensor gives no reading."""


def entries(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208  (names are several times cheaper than paths)
    except OSError:
        return []


def text(folder: Path, name: str) -> str:
    # Unbuffered: on the dead zones of a Jetson Orin, a file object's `read` raises TypeError.
    try:
        handle = os.open(f"{folder}/{name}", os.O_RDONLY)
        try:
            return os.read(handle, 256).decode(errors="replace").strip("\0 \n")
        finally:
            os.close(handle)
    except FileNotFoundError:
        raise Unusable(f"{name} is missing") from None
    except PermissionError:
        raise Unusable(f"permission to read {name} is denied") from None
    except OSError as error:
        raise Unusable(f"{name} can't be read ({error.strerror})") from None


def number(folder: Path, name: str, base: int = 10) -> int:
    content = text(folder, name)
    with contextlib.suppress(ValueError):
        if abs(value := int(content, base)) < 2**64:
            return value
    raise Unusable(f"{name} holds {content[:20]!r}, which is no reading")


def optional_text(folder: Path, name: str) -> str | None:
    try:
        return text(folder, name)
    except Unusable:
        return None


def optional_number(folder: Path, name: str) -> int | None:
    try:
        return number(folder, name)
    except Unusable:
        return None


def cpu_list(folder: Path, name: str) -> set[int]:
    """Such as "0-3,8". Empty if it can't be read."""
    try:
        spans = [[int(end) for end in span.split("-")] for span in text(folder, name).split(",")]
    except (Unusable, ValueError):
        return set()
    return {cpu for span in spans for cpu in range(span[0], min(span[-1], 4096) + 1)}
