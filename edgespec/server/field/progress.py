"""A report's progress as events for the page, and its speed at the end."""

import time
from collections.abc import Callable
from typing import Any

from edgespec.engine.stats import Stats
from edgespec.reports.correction import corrected
from edgespec.reports.report import Report
from edgespec.server.field.view import View, report_view
from edgespec.server.worker import Event


class Progress:
    """Implements `Watcher`."""

    def __init__(self, post: Callable[[Event], object]) -> None:
        self._post, self._began = post, time.perf_counter()
        self._shown: View | None = None
        self._drafts: list[Stats] = []

    def values_read(self, so_far: Report) -> None:
        if (view := report_view(corrected(so_far, {}, ()))) != self._shown:
            self._shown = view
            self._post({"event": "values", "view": view})

    def draft_begun(self) -> None:
        self._post({"event": "draft"})

    def piece_drafted(self, piece: str) -> None:
        self._post({"event": "piece", "text": str(piece), "origin": getattr(piece, "origin", "verifier")})

    def draft_ended(self, stats: Stats) -> None:
        self._drafts.append(stats)

    def speed(self) -> dict[str, Any]:
        """`seconds` is the whole report's. The rest are of its prose."""
        drafts = self._drafts
        tokens = sum(max(0, stats.completion_tokens - 1) for stats in drafts)  # the prompt's pass gave the first
        seconds = sum(stats.decode_seconds for stats in drafts)
        return {
            "seconds": round(time.perf_counter() - self._began, 2),
            "tokens_per_second": round(tokens / seconds, 1) if tokens and seconds else None,
            "drafted": sum(stats.drafted for stats in drafts),
            "accepted": sum(stats.accepted for stats in drafts),
            "power_mode": drafts[-1].power_mode if drafts else None,
        }
