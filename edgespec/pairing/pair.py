"""`edgespec pair`: from names to a stored ranking and a verdict, as one JSON-ready result."""

import contextlib
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.errors import InputError
from edgespec.machine import cpu_name
from edgespec.memory_need import require_memory
from edgespec.opening import DraftSource, Opener
from edgespec.pairing.auto import choose
from edgespec.pairing.ranking import Prediction, Ranking, Trial
from edgespec.pairing.records import Pairings, best_source
from edgespec.placing import backend_of
from edgespec.store import ModelStore, default_drafter
from edgespec.store.parts import model_bytes
from edgespec.suites import Case

log = logging.getLogger("edgespec")

RESULT_VERSION = 1
# A step costs about what its file weighs, and one that costs this much of a pass can't win.
_LARGEST_SHARE = 0.8
_LEAST_GAIN = 1.05


def pair(
    opener: Opener,
    model: str,
    drafters: Sequence[str],
    suites: Mapping[str, Sequence[Case]],
    seconds: float,
    report: Callable[[str], None],
) -> dict[str, Any]:
    """With no `drafters`, the installed models are the candidates."""
    path, pairings = opener.find_verifier(model), Pairings(opener.home, opener.setting)
    installed = {one.path.resolve(): one.name for one in ModelStore(opener.home).installed()}
    sources = [opener.find_source(name, path) for name in drafters] or _smaller_models(opener, path, list(installed))
    # What auto uses now takes part too, or trying out a poor drafter would displace a good one.
    present = choose(opener, model, path, pairings.find(path), offline=True)
    names: dict[DraftSource, str] = {}
    for source in (*sources, present):
        source = source.resolve() if isinstance(source, Path) else source
        names[source] = installed.get(source, str(source)) if isinstance(source, Path) else source
    names.pop("memory", None)

    require_memory(opener.on_cpu(path))
    with contextlib.ExitStack() as closer:
        verifier = opener.open_verifier(closer, path)
        backend = verifier.backend
        if backend.plain_reason:
            raise InputError(f"{path.name} {backend.plain_reason}, so nothing can draft for it")
        ranking = Trial(opener, verifier, suites, seconds, report).rank(names)
        verifier.save()
        setup = {"cpu": cpu_name(), "threads": backend.threads, "kernels": backend.kernels}
        setup["exact"] = not backend.inexact_reason
    try:
        pairings.save(path, ranking.ranked)
        stored = True
    except OSError as error:
        log.warning("the pairing was not stored in %s: %s", opener.home, error.strerror)
        stored = False

    names |= {"memory": "memory", "mtp": "mtp"}
    best = best_source(ranking.ranked)
    untried = default_drafter(model) if _usual_is_missing(opener, model, path) else None
    return {
        "version": RESULT_VERSION,
        "verifier": installed.get(path.resolve(), str(path)),
        "setup": setup,
        "replies": ranking.replies,
        "tokens": ranking.tokens,
        "pass_seconds": ranking.pass_seconds,
        "candidates": [_candidate(one, names[one.source]) for one in ranking.predictions],
        "skipped": [{"name": names[source], "reason": reason} for source, reason in ranking.skipped.items()],
        "best": names[best],
        "stored": stored,
        "verdict": _verdict(ranking, best, names[best]) + _next_step(stored, best, untried),
    }


def _smaller_models(opener: Opener, verifier: Path, installed: Sequence[Path]) -> list[DraftSource]:
    backend, most = opener.of_drafter.backend or backend_of(verifier), _LARGEST_SHARE * model_bytes(verifier)
    return [
        *sorted((one for one in installed if backend_of(one) == backend and model_bytes(one) <= most), key=model_bytes)
    ]


def _usual_is_missing(opener: Opener, model: str, verifier: Path) -> bool:
    return choose(opener, model, verifier, None, offline=True) == "memory"


def _candidate(prediction: Prediction, name: str) -> dict[str, Any]:
    keys = ("kind", "speedup", "speedups", "acceptance", "agreement", "step_seconds", "shared_tokens")
    return {"name": name} | {key: getattr(prediction, key) for key in keys}


def _verdict(ranking: Ranking, best: DraftSource, name: str) -> str:
    speedups = {one.source: one.speedup for one in ranking.predictions}
    speed = f"about {speedups[best]:.1f} times as fast as plain decoding"
    if best != "memory":
        return f"Use {name}: {speed}, and {speedups[best] / speedups['memory'] - 1:.0%} faster than draft memory alone."
    rivals = "No drafter is clearly faster" if len(speedups) > 1 else "There was no drafter to try"
    if speedups[best] < _LEAST_GAIN:
        return f"Drafting gains little on these prompts. {rivals}, and draft memory costs next to nothing."
    return f"Use draft memory alone: {speed}. {rivals}."


def _next_step(stored: bool, best: DraftSource, untried: str | None) -> str:
    if untried:
        return f" The catalogue's drafter isn't installed: run `edgespec pull {untried}`, and pair again."
    return f" --draft auto will {'load no drafter' if best == 'memory' else 'use it'}." if stored else ""
