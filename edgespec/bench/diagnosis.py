"""What works on this device: kernels, sensors, drafting, and which models fit."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgespec.backends.llama.library import BUILD
from edgespec.bench.passes import measure_passes
from edgespec.bench.tables import describe_passes
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.scheduler import Scheduler
from edgespec.drafters.base import DraftModel
from edgespec.errors import EdgespecError, InputError, NotInstalled
from edgespec.kernels.library import KernelsUnavailable, chosen_set, kernel_sets
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_models, load_stock
from edgespec.models.ram import pair_bytes
from edgespec.power.survey import describe_survey, survey_power
from edgespec.store import ModelStore
from edgespec.store.catalogue import catalogue
from edgespec.system.machine import cpu_features, cpu_name, default_threads, memory_bytes

# Less than this could be noise, in so short a measurement.
_CLEAR_LEAD = 1.1
_WIDTHS = (1, 2, 3, 4, 8)
_LENGTHS = (1, 3, 7)


def diagnose(config: LoadConfig, *, needs_model: bool = False) -> dict[str, Any]:
    """Unless it `needs_model`, a model that can't be found is only left untimed."""
    home, model, threads = config.home, config.model_name, config.threads or default_threads()
    diagnosis: dict[str, Any] = {
        "cpu": cpu_name(),
        "cpu_features": cpu_features(),
        "threads": threads,
        "home": str(home),
        "llama_cpp": BUILD,
        "kernels": "stock",
        "kernel_sets": [],
        "model": None,
        "exact": None,
        "passes": None,
        "drafting": None,
        **survey_power(threads),  # before any timing has warmed the device
        **_catalogue_fit(),
        "notes": [],
    }
    try:
        diagnosis["kernel_sets"] = [found.name for found in kernel_sets()]
        diagnosis["kernels"] = chosen_set().name
    except KernelsUnavailable as error:
        diagnosis["notes"].append(f"Our kernels are off because {error}. Stock ones are slower, and not exact.")
    try:
        path = (store := ModelStore(home)).resolve(store.locate(model), offline=True)
    except EdgespecError as error:
        missing = f"{model} is not installed, and doctor downloads nothing; run: edgespec pull {model}"
        cause = InputError(missing) if isinstance(error, NotInstalled) else error
        if needs_model:
            raise cause from None
        diagnosis["notes"].append(f"No model was timed; -m names one. The default can't be used: {cause}")
        return diagnosis

    with contextlib.ExitStack() as closer:
        ours, drafter = load_models(closer, config)
        stock = load_stock(closer, ours, home)
        backends = {ours.kernels: ours, stock.kernels: stock}
        passes = measure_passes(backends, context=64, widths=_WIDTHS, sweeps=5, prompt_sweeps=1)
        diagnosis |= {
            "model": path.name,
            "kernels": ours.kernels,
            "exact": not ours.inexact_reason,
            "passes": passes,
        }
        if config.draft != "none" and not ours.plain_reason:
            diagnosis["drafting"] = _drafting(passes, drafter)
    diagnosis["notes"] += compare_with_stock(passes)
    return diagnosis


def _catalogue_fit() -> dict[str, Any]:
    total, available = memory_bytes() or (None, None)
    pairs = []
    for name, entry in catalogue().items():
        if entry.companion:
            continue
        needed = pair_bytes(name)
        fits, fits_now = (needed <= room if room is not None else None for room in (total, available))
        pairs.append({"verifier": name, "drafter": entry.drafter, "bytes": needed, "fits": fits, "fits_now": fits_now})
    return {"memory": {"total_bytes": total, "available_bytes": available}, "pairs": pairs}


def _describe_fit(fit: Mapping[str, Any]) -> list[str]:
    total, available = fit["memory"]["total_bytes"], fit["memory"]["available_bytes"]
    lines = [
        f"memory     {available / 1e9:.1f} GB available of {total / 1e9:.1f} GB" if total else "memory     unknown"
    ]
    for pair in fit["pairs"]:
        verdict = {True: "fits if other programs close", False: "doesn't fit", None: "may or may not fit"}[pair["fits"]]
        names = " with ".join(filter(None, (pair["verifier"], pair["drafter"])))
        needs = f"needs about {pair['bytes'] / 1e9:.1f} GB"
        lines.append(f"           {names} {needs}: {'fits' if pair['fits_now'] else verdict}")
    return lines


def _drafting(passes: Mapping[str, Any], drafter: DraftModel | None) -> dict[str, Any]:
    seconds = dict(zip(passes["widths"], next(iter(passes["seconds"].values())), strict=True))
    step = CostCurve(drafter.step_seconds()) if drafter else None
    scheduler = Scheduler(CostCurve.through(seconds), step)
    return {
        "drafter": Path(drafter.source).name if drafter else None,
        "step_seconds": step(1) if step else None,
        "break_even": scheduler.break_even(),
        "break_even_by_k": {length: scheduler.break_even(length) for length in _LENGTHS},
    }


def _describe_drafting(drafting: Mapping[str, Any]) -> list[str]:
    def share(acceptance: float) -> str:
        return f"{acceptance:.0%}" if acceptance < 1 else "never"

    by_k = ", ".join(f"{share(needed)} at K={length}" for length, needed in drafting["break_even_by_k"].items())
    drafter = drafting["drafter"] and f"{drafting['drafter']}, {1e3 * drafting['step_seconds']:.1f} ms a step"
    return [
        f"drafter    {drafter or 'none, so drafts come from memory'}",
        f"break-even acceptance: {share(drafting['break_even'])} at the best K ({by_k})",
    ]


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
        f"CPU        {diagnosis['cpu']}, threads: {diagnosis['threads']}",
        f"features   {' '.join(diagnosis['cpu_features'] or ['none that matter are listed'])}",
        f"kernels    {diagnosis['kernels']} (this CPU runs {', '.join([*diagnosis['kernel_sets'], 'stock'])})",
        f"llama.cpp  {diagnosis['llama_cpp'].strip(' |')}",
        f"home       {diagnosis['home']}",
        "",
        *describe_survey(diagnosis),
        "",
        *_describe_fit(diagnosis),
    ]
    if diagnosis["passes"]:
        lines += ["", f"model      {diagnosis['model']}, {'exact' if diagnosis['exact'] else 'not exact'}"]
        lines += _describe_drafting(diagnosis["drafting"]) if diagnosis["drafting"] else []
        lines += ["", describe_passes(diagnosis["passes"])]
    return "\n".join([*lines, "", *diagnosis["notes"]])
