"""The whole benchmark, as one JSON-ready result."""

import contextlib
import dataclasses
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.bench.passes import measure_passes
from edgespec.bench.requests import EngineRunner, Runner, Sample, interleave, speed_ratio, summarise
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

        def runner(models: Models, k: int | str) -> Runner:
            return closer.enter_context(contextlib.closing(EngineRunner(dataclasses.replace(config, k=k), models)))

        def runners() -> dict[str, Runner]:
            settings: dict[str, int | str] = {PLAIN: 0}
            if config.draft != "none" and not verifier.plain_reason:
                settings |= {f"k={length}": length for length in lengths} | {AUTO: AUTO}
            ours = {name: runner(models, k) for name, k in settings.items()}
            return ({STOCK: runner(Models(stock), 0)} if stock else {}) | ours

        results = {name: _run_suite(cases, runners, repeats, report) for name, cases in suites.items()}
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
        arguments = _run_arguments(models, config)
    report("Timing a new process")
    start = _second_start(next(iter(suites.values())), arguments)
    return {"version": FORMAT_VERSION, "setup": setup, "suites": results, "passes": passes, "start": start}


def _run_suite(
    cases: Sequence[Case],
    runners: Callable[[], dict[str, Runner]],
    repeats: int,
    report: Callable[[str], None],
) -> dict[str, Any]:
    samples: dict[str, list[Sample]] = {}
    for _ in range(repeats):  # on new engines each time, so that no memory sees a prompt twice
        for name, found in interleave(runners(), cases, lambda case: report(f"Running {case.id}")).items():
            samples.setdefault(name, []).extend(found)

    def figures(category: str | None) -> dict[str, Any]:
        chosen = {name: [one for one in found if category in (None, one.category)] for name, found in samples.items()}
        return {
            name: summarise(found, chosen[PLAIN])
            | {"speedup_over_stock": speed_ratio(found, chosen[STOCK]) if STOCK in chosen else None}
            for name, found in chosen.items()
        }

    categories = dict.fromkeys(case.category for case in cases)
    return {"settings": figures(None), "categories": {category: figures(category) for category in categories}}


def _run_arguments(models: Models, config: LoadConfig) -> list[str]:
    draft, options = "none" if config.draft == "none" else models.source, vars(config)
    passed_on = [f"--{name}={options[name]}" for name in ("kernels", "context", "threads") if options.get(name)]
    if options.get("widths"):
        passed_on.append(f"--widths={','.join(map(str, options['widths']))}")
    for name in ("provider", "draft_provider"):
        flag = f"--{name.replace('_', '-')}"
        passed_on += [f"{flag}={options.get(name, 'cpu')}"]
        passed_on += [f"{flag}-option={key}={value}" for key, value in (options.get(f"{name}_options") or {}).items()]
    return [f"--model={models.verifier.path}", f"--draft={draft}", *passed_on]


def _second_start(cases: Sequence[Case], arguments: list[str]) -> dict[str, Any]:
    """The first process calibrates and stores the system prompt's state. Those after it are the usual case."""
    with tempfile.TemporaryDirectory(prefix="edgespec-bench-") as home:
        measure_start(dataclasses.replace(cases[-1], max_tokens=8), arguments, home)
        starts = [measure_start(case, arguments, home) for case in cases[:3]]
    return {
        "first_token_seconds": statistics.median(start.first_token_seconds for start in starts),
        "peak_memory_bytes": max(start.peak_memory_bytes or 0 for start in starts) or None,
    }
