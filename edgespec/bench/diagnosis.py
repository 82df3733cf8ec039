"""Whether our kernels work on this device, and whether they are the faster choice."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgespec.backends.llama_library import BUILD
from edgespec.bench.passes import measure_passes
from edgespec.bench.tables import describe_passes
from edgespec.errors import EdgespecError
from edgespec.kernels.library import KernelsUnavailable, chosen_set, kernel_sets
from edgespec.loading import open_pair, open_stock
from edgespec.machine import cpu_name, default_threads
from edgespec.store import DEFAULT_MODEL, ModelStore

# Less than this could be noise, in so short a measurement.
_CLEAR_LEAD = 1.1


def diagnose(home: Path, model: str, threads: int | None) -> dict[str, Any]:
    diagnosis: dict[str, Any] = {
        "cpu": cpu_name(),
        "threads": default_threads() if threads is None else threads,
        "home": str(home),
        "llama_cpp": BUILD,
        "kernels": "stock",
        "kernel_sets": [],
        "model": None,
        "exact": None,
        "passes": None,
        "notes": [],
    }
    try:
        diagnosis["kernel_sets"] = [found.name for found in kernel_sets()]
        diagnosis["kernels"] = chosen_set().name
    except KernelsUnavailable as error:
        diagnosis["notes"].append(f"Our kernels are off because {error}. Stock ones are slower, and not exact.")
    try:
        path = ModelStore(home).resolve(model, offline=True)
    except EdgespecError:
        if model != DEFAULT_MODEL:
            raise
        diagnosis["notes"].append(f"Nothing was timed. Run `edgespec pull {model}` first, or name a model with -m.")
        return diagnosis

    with contextlib.ExitStack() as closer:
        verifier = open_pair(closer, model=path, draft="none", home=home, threads=threads)[0]
        ours, stock = verifier.backend, open_stock(closer, verifier, home).backend
        backends = {ours.kernels: ours, stock.kernels: stock}
        passes = measure_passes(backends, context=64, widths=(1, 2, 4, 8), sweeps=5, prompt_sweeps=1)
        diagnosis |= {
            "model": path.name,
            "kernels": ours.kernels,
            "exact": not ours.inexact_reason,
            "passes": passes,
        }
    diagnosis["notes"] += compare_with_stock(passes)
    return diagnosis


def compare_with_stock(passes: Mapping[str, Any]) -> list[str]:
    if len(passes["seconds"]) < 2:
        return []
    costs = zip(passes["widths"], *passes["seconds"].values(), strict=True)
    losses = [f"at width {width}" for width, ours, stock in costs if ours > _CLEAR_LEAD * stock]
    ours, stock = passes["prompt_tokens_per_second"].values()
    losses += ["on prompts"] if stock > _CLEAR_LEAD * ours else []
    if not losses:
        return ["Stock kernels are no faster here, at any width."]
    return [f"Stock kernels are faster here {', '.join(losses)}. `--kernels stock` uses them, and gives up exactness."]


def describe_diagnosis(diagnosis: Mapping[str, Any]) -> str:
    lines = [
        f"CPU        {diagnosis['cpu']}, {diagnosis['threads']} threads",
        f"kernels    {diagnosis['kernels']} (this CPU runs {', '.join([*diagnosis['kernel_sets'], 'stock'])})",
        f"llama.cpp  {diagnosis['llama_cpp'].strip(' |')}",
        f"home       {diagnosis['home']}",
    ]
    if diagnosis["passes"]:
        lines.append(f"model      {diagnosis['model']}, {'exact' if diagnosis['exact'] else 'not exact'}")
        lines += ["", describe_passes(diagnosis["passes"])]
    return "\n".join([*lines, "", *diagnosis["notes"]])
