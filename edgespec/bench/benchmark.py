"""The whole benchmark, as one JSON-ready result."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.bench.passes import measure_passes
from edgespec.bench.requests import EngineRunner, Sample, interleave, speed_ratio, summarise
from edgespec.bench.start import measure_start
from edgespec.bench.suites import Case
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models, load_models, load_stock
from edgespec.system.machine import cpu_name

FORMAT_VERSION = 1
PLAIN, STOCK, AUTO = "plain", "stock", "auto"


def run_benchmark(
    suites: Mapping[str, Sequence[Case]],
    config: LoadConfig,
    *,
    lengths: Sequence[int],
    repeats: int,
    with_stock: bool,
    report: Callable[[str], None],
) -> dict[str, Any]:
    """`lengths` are the fixed values of K."""
    with contextlib.ExitStack() as closer:
        verifier, drafter = models = load_models(closer, config)
        stock = load_stock(closer, verifier, config.home) if with_stock and verifier.kernels != STOCK else None
        report("Timing single passes")
        passes = measure_passes({backend.kernels: backend for backend in (verifier, stock) if backend})

        settings: dict[str, tuple[Models, int | str]] = {STOCK: (Models(stock), 0)} if stock else {}
        settings[PLAIN] = models, 0
        if config.draft != "none" and not verifier.plain_reason:
            settings |= {f"k={length}": (models, length) for length in lengths} | {AUTO: (models, AUTO)}
        results = {}
        for suite, cases in suites.items():
            samples: dict[str, list[Sample]] = {name: [] for name in settings}
            for _ in range(repeats):  # on new engines each time, so that no memory sees a prompt twice
                runners = {
                    name: closer.enter_context(EngineRunner(config, used, k=k)) for name, (used, k) in settings.items()
                }
                for name, found in interleave(runners, cases, report).items():
                    samples[name] += found
            categories = {name: _figures(samples, name) for name in dict.fromkeys(case.category for case in cases)}
            results[suite] = {"settings": _figures(samples, None), "categories": categories}
        setup = {
            "cpu": cpu_name(),
            "threads": verifier.threads,
            "backend": verifier.name,
            "placement": str(verifier.placement or "") or None,
            "kernels": verifier.kernels,
            "exact": not verifier.inexact_reason,
            "model": verifier.path.name,
            "drafter": Path(drafter.source).name if drafter else None,
        }
    report("Timing a new process")
    start = measure_start(next(iter(suites.values())), config, models)
    return {"version": FORMAT_VERSION, "setup": setup, "suites": results, "passes": passes, "start": start}


def _figures(samples: Mapping[str, Sequence[Sample]], category: str | None) -> dict[str, Any]:
    chosen = {name: [one for one in found if category in (None, one.category)] for name, found in samples.items()}
    return {
        name: summarise(found, chosen[PLAIN])
        | {"speedup_over_stock": speed_ratio(found, chosen[STOCK]) if STOCK in chosen else None}
        for name, found in chosen.items()
    }
