"""Stopping work from another thread."""

import threading


class Cancellation(threading.Event):
    """Also reads as set once any of `others` does, and setting it leaves them alone. For polling, not waiting."""

    def __init__(self, *others: threading.Event | None) -> None:
        super().__init__()
        self._others = [other for other in others if other is not None]

    def follow(self, other: threading.Event) -> None:
        self._others.append(other)

    def is_set(self) -> bool:
        return super().is_set() or any(other.is_set() for other in self._others)
