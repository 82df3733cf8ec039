"""A record of each round, and its file: JSON Lines, after a first line that names the format. It holds no text."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, get_type_hints

from edgespec.errors import InputError
from edgespec.text.files import read_text

_FORMAT, _VERSION = "edgespec-trace", 1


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
    lines: list[dict[str, object]] = [{"format": _FORMAT, "version": _VERSION}]
    for one in rounds:
        lines.append({name: round(v, 6) if isinstance(v, float) else v for name, v in one._asdict().items()})
    return "".join(json.dumps(line) + "\n" for line in lines)


def read_trace(path: Path) -> list[TracedRound]:
    types, rounds = get_type_hints(TracedRound), []
    for number, line in enumerate(read_text(path).strip().split("\n"), 1):
        try:
            fields = json.loads(line)
            if number == 1 and (fields["format"], fields["version"]) == (_FORMAT, _VERSION):
                continue
            if number > 1 and all(_fits(fields[name], kind) for name, kind in types.items()):
                rounds.append(TracedRound(*(fields[name] for name in types)))
                continue
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            pass
        raise InputError(f"{path}, line {number}: not an edgespec trace of version {_VERSION}")
    return rounds


def _fits(value: object, kind: type) -> bool:
    if isinstance(value, int | float):
        return kind is not str and math.isfinite(value)
    return isinstance(value, kind)
