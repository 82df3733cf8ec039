"""The whole benchmark, as one JSON-ready result."""

import contextlib
import dataclasses
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.bench.passes import measure_passes
from edgespec.bench.requests import Runner, Sample, interleave, our_runner, speed_ratio, summarise
from edgespec.bench.start import measure_start
from edgespec.loading import open_pair, open_stock
from edgespec.machine import cpu_name
from edgespec.model import Model
from edgespec.opening import source_of
from edgespec.suites import Case

FORMAT_VERSION = 1
PLAIN, STOCK, AUTO = "plain", "stock", "auto"


def run_benchmark(
    suites: Mapping[str, Sequence[Case]],
    pair_options: dict[str, Any],
    *,
    lengths: Sequence[int],
    repeats: int,
    with_stock: bool,
    report: Callable[[str], None],
) -> dict[str, Any]:
    """`pair_options` are those of `open_pair`, and `lengths` the fixed values of K."""
    with contextlib.ExitStack() as closer:
        scratch = Path(closer.enter_context(tempfile.TemporaryDirectory(prefix="edgespec-bench-")))
        verifier, drafter = open_pair(closer, **pair_options)
        stock = None
        if with_stock and verifier.backend.kernels != STOCK:
            stock = open_stock(closer, verifier, scratch)
        report("Timing single passes")
        passes = measure_passes({model.backend.kernels: model.backend for model in (verifier, stock) if model})

        def runners() -> dict[str, Runner]:
            settings: dict[str, int | None] = {PLAIN: 0}
            if pair_options["draft"] != "none" and not verifier.backend.plain_reason:
                settings |= {f"k={length}": length for length in lengths} | {AUTO: None}
            ours = {name: our_runner(verifier, drafter, k, scratch) for name, k in settings.items()}
            return ({STOCK: our_runner(stock, None, 0, scratch)} if stock else {}) | ours

        results = {name: _run_suite(cases, runners, repeats, report) for name, cases in suites.items()}
        setup = {
            "cpu": cpu_name(),
            "threads": verifier.backend.threads,
            "backend": verifier.backend.name,
            "placement": str(verifier.backend.placement or "") or None,
            "kernels": verifier.backend.kernels,
            "exact": not verifier.backend.inexact_reason,
            "model": verifier.backend.path.name,
            "drafter": Path(source_of(drafter)).name if drafter else None,
        }
        arguments = _run_arguments(verifier, drafter, pair_options)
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


def _run_arguments(verifier: Model, drafter: Model | None, options: dict[str, Any]) -> list[str]:
    draft = "none" if options["draft"] == "none" else source_of(drafter)
    passed_on = [f"--{name}={options[name]}" for name in ("kernels", "context", "threads") if options.get(name)]
    if options.get("widths"):
        passed_on.append(f"--widths={','.join(map(str, options['widths']))}")
    for name in ("provider", "draft_provider"):
        flag = f"--{name.replace('_', '-')}"
        passed_on += [f"{flag}={options.get(name, 'cpu')}"]
        passed_on += [f"{flag}-option={key}={value}" for key, value in (options.get(f"{name}_options") or {}).items()]
    return [f"--model={verifier.backend.path}", f"--draft={draft}", *passed_on]


def _second_start(cases: Sequence[Case], arguments: list[str]) -> dict[str, Any]:
    """The first process calibrates and stores the system prompt's state. Those after it are the usual case."""
    with tempfile.TemporaryDirectory(prefix="edgespec-bench-") as home:
        measure_start(dataclasses.replace(cases[-1], max_tokens=8), arguments, home)
        starts = [measure_start(case, arguments, home) for case in cases[:3]]
    return {
        "first_token_seconds": statistics.median(start.first_token_seconds for start in starts),
        "peak_memory_bytes": max(start.peak_memory_bytes or 0 for start in starts) or None,
    }
