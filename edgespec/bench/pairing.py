"""`edgespec pair`: from names to a stored ranking and a verdict, as one JSON-ready result."""

import contextlib
import dataclasses
import logging
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.backends.loader import backend_of
from edgespec.bench.ranking import Measurement, Trial
from edgespec.bench.suites import Case
from edgespec.drafters.base import DraftSource
from edgespec.errors import EdgespecError, InputError
from edgespec.models.config import LoadConfig
from edgespec.models.loader import files_in_ram, load_verifier
from edgespec.models.pairings import Pairings, Ranked, best_source
from edgespec.models.ram import require_memory
from edgespec.models.resolve import auto_drafter, find_drafter, find_verifier
from edgespec.models.trained_heads import TrainedHeads
from edgespec.store import ModelStore, default_drafter
from edgespec.store.parts import model_bytes
from edgespec.system.machine import cpu_name

log = logging.getLogger("edgespec")

RESULT_VERSION = 1
# A step costs about what its file weighs, and one that costs this much of a pass can't win.
_LARGEST_SHARE = 0.8
_LEAST_GAIN = 1.05


def pair(
    config: LoadConfig,
    drafters: Sequence[str],
    suites: Mapping[str, Sequence[Case]],
    seconds: float,
    report: Callable[[str], None],
) -> dict[str, Any]:
    """With no `drafters`, the installed models and a trained head are the candidates."""
    path, pairings, offline = find_verifier(config), Pairings(config), dataclasses.replace(config, offline=True)
    installed = {one.path.resolve(): one.name for one in ModelStore(config.home).usable()}
    sources = [find_drafter(config, name, path) for name in drafters] or _candidates(config, path, list(installed))
    # What auto uses now takes part too, or trying out a poor drafter would displace a good one.
    present = auto_drafter(offline, path, pairings.find(path), quiet=True)
    names: dict[DraftSource, str] = {}
    for source in (*sources, present):
        source = source.resolve() if isinstance(source, Path) else source
        names[source] = installed.get(source, str(source)) if isinstance(source, Path) else source
    names.pop("memory", None)

    require_memory(files_in_ram(config, path))
    with contextlib.ExitStack() as closer:
        verifier = load_verifier(closer, config, path)
        if verifier.plain_reason:
            raise InputError(f"{path.name} {verifier.plain_reason}, so nothing can draft for it")
        if verifier.has_heads:
            names["mtp"] = "mtp"
        trial, skipped = Trial(config, verifier, report), []
        measured: dict[DraftSource, Measurement] = {"memory": trial.memory_alone(suites, seconds / (len(names) + 1))}
        for source, name in names.items():
            report(f"Trying {name}")
            try:
                measured[source] = trial.with_drafter(source)
            except EdgespecError as error:
                skipped.append({"name": name, "reason": str(error)})
        setup = {"cpu": cpu_name(), "threads": verifier.threads, "kernels": verifier.kernels}
        setup["exact"] = not verifier.inexact_reason
    ranking = sorted((Ranked(source, one.speedup) for source, one in measured.items()), key=lambda one: -one.speedup)
    stored = True
    try:
        pairings.save(path, ranking)
    except OSError as error:
        log.warning("the pairing was not stored in %s: %s", config.home, error.strerror)
        stored = False

    names["memory"], best = "memory", best_source(ranking)
    lacks_usual = auto_drafter(offline, path, [], quiet=True) == "memory"
    untried = default_drafter(config.model_name) if lacks_usual else None
    cases = [case for suite in trial.cases.values() for case in suite]
    return {
        "version": RESULT_VERSION,
        "verifier": installed.get(path.resolve(), str(path)),
        "setup": setup,
        "replies": len(cases),
        "tokens": sum(case.max_tokens for case in cases),
        "pass_seconds": statistics.median(trial.pass_seconds),
        "candidates": [{"name": names[source]} | dataclasses.asdict(measured[source]) for source, _ in ranking],
        "skipped": skipped,
        "best": names[best],
        "stored": stored,
        "verdict": _verdict(ranking, best, names[best]) + _next_step(stored, best, untried),
    }


def _candidates(config: LoadConfig, verifier: Path, installed: Sequence[Path]) -> list[DraftSource]:
    backend, most = config.draft_backend or backend_of(verifier), _LARGEST_SHARE * model_bytes(verifier)
    smaller = (one for one in installed if backend_of(one) == backend and model_bytes(one) <= most)
    return [*filter(None, [TrainedHeads(config.home).find(verifier)]), *sorted(smaller, key=model_bytes)]


def _verdict(ranking: Sequence[Ranked], best: DraftSource, name: str) -> str:
    speedups = dict(ranking)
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
