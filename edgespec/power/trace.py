"""A record of each round, and its file: JSON Lines, after a first line that names the format. It holds no text."""

import json
from collections.abc import Iterable
from typing import NamedTuple

FORMAT, _VERSION = "edgespec-trace", 1


class TracedRound(NamedTuple):
    k: int  # guesses verified
    source: str  # none, memory, drafter or both
    accepted: int
    seconds: float  # of work
    draft_seconds: float  # of those
    rested_seconds: float  # before the work
    joules: float
    energy: str  # measured or estimated
    temperature_c: float | None
    mode: str
    threads: int
    cores: str  # fast, efficient or any


def trace_text(rounds: Iterable[TracedRound]) -> str:
    lines: list[dict[str, object]] = [{"format": FORMAT, "version": _VERSION}]
    for one in rounds:
        lines.append({name: round(v, 6) if isinstance(v, float) else v for name, v in one._asdict().items()})
    return "".join(json.dumps(line) + "\n" for line in lines)
