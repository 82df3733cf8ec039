"""How slow work tells its caller where it is."""

from collections.abc import Callable

# Called with a stage's label, how much is done and how much there is in all, usually in bytes.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """For callers that don't watch."""


def format_bytes(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.2f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"
