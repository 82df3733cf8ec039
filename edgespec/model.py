"""Opening one model: on our kernels if they pass their checks, otherwise on stock ones."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgespec.backends.hook_check import check_hook, sample_logits
from edgespec.backends.llama import LlamaBackend, identity_of
from edgespec.calibration import Calibration, measure_costs
from edgespec.decoding.costs import CostCurve
from edgespec.kernels.library import KernelsUnavailable, chosen_set
from edgespec.machine import cpu_name


@dataclass
class Model:
    """A back end, and what is known about it on this device. The facts are kept between runs."""

    backend: LlamaBackend
    calibration: Calibration
    facts: dict[str, Any]
    notice: str = ""  # why it runs on stock kernels although ours were wanted
    _cost: CostCurve | None = None

    @property
    def vocabulary_id(self) -> str:
        if "vocabulary" not in self.facts:
            self.facts["vocabulary"] = self.backend.vocabulary.fingerprint()
        return str(self.facts["vocabulary"])

    def cost(self) -> CostCurve:
        if self._cost is None:
            known = self.facts.get(f"seconds on {self.backend.threads} threads")
            self._cost = CostCurve(known) if known else measure_costs(self.backend)
        return self._cost

    def unlearned(self) -> "Model":
        """The same back end and cost curve, with nothing learned about drafts. For a fair benchmark."""
        self.backend.rewind(0)
        return Model(self.backend, self.calibration, {}, self.notice, CostCurve(self.cost().seconds()))

    def save(self) -> None:
        if self._cost:
            self.facts[f"seconds on {self.backend.threads} threads"] = self._cost.seconds()
        self.calibration.write(_key(self.backend.identity), self.facts)


def _key(identity: str) -> str:
    return f"{identity} {cpu_name()}"


def open_model(path: Path, calibration: Calibration, *, stock: bool, threads: int, context: int | None) -> Model:
    notice = ""
    if not stock:
        try:
            return _open_on_our_kernels(path, calibration, threads, context)
        except KernelsUnavailable as error:
            notice = f"{path.name} runs on stock kernels, which are slower and not exact: ours are off because {error}"
    backend = LlamaBackend(path, kernels=None, threads=threads, context=context)
    return Model(backend, calibration, calibration.read(_key(backend.identity)), notice)


def _open_on_our_kernels(path: Path, calibration: Calibration, threads: int, context: int | None) -> Model:
    kernels = chosen_set()
    facts = calibration.read(_key(identity_of(path, kernels)))
    stock_logits = None
    if "can_branch" not in facts:
        # First, and closed again, so that the weights are never in memory twice.
        with contextlib.closing(LlamaBackend(path, kernels=None, threads=threads, context=16, repack=False)) as stock:
            stock_logits = sample_logits(stock)
    backend = LlamaBackend(path, kernels=kernels, threads=threads, context=context)
    try:
        if stock_logits is not None:
            facts["can_branch"] = check_hook(backend, stock_logits)
    except BaseException:
        backend.close()
        raise
    backend.can_branch = facts["can_branch"]
    return Model(backend, calibration, facts)
