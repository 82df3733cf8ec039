"""Opening one model: on our kernels if they pass their checks, otherwise on stock ones."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgespec.backends.hook_check import check_hook, sample_logits
from edgespec.backends.llama import LlamaBackend, PackedCopy, identity_of
from edgespec.backends.llama_library import tensor_offsets
from edgespec.calibration import Calibration, measure_costs
from edgespec.decoding.costs import CostCurve
from edgespec.errors import InputError
from edgespec.kernels.library import KernelSet, KernelsUnavailable, chosen_set
from edgespec.machine import cpu_name
from edgespec.packed_copies import PackedCopies
from edgespec.store import Progress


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


@dataclass(frozen=True)
class ModelOpener:
    home: Path
    stock: bool
    threads: int
    context: int | None
    progress: Progress | None = None

    def open(self, path: Path) -> Model:
        notice, calibration = "", Calibration(self.home)
        if not self.stock:
            try:
                return self._on_our_kernels(path, chosen_set(), calibration)
            except KernelsUnavailable as error:
                notice = f"{path.name} runs on stock kernels, slower and not exact: ours are off because {error}"
        backend = self._backend(path, None)
        return Model(backend, calibration, calibration.read(_key(backend.identity)), notice)

    def _backend(self, path: Path, kernels: KernelSet | None, packed: PackedCopy | None = None) -> LlamaBackend:
        return LlamaBackend(path, kernels=kernels, threads=self.threads, context=self.context, packed=packed)

    def _on_our_kernels(self, path: Path, kernels: KernelSet, calibration: Calibration) -> Model:
        identity = identity_of(path, kernels)
        facts = calibration.read(_key(identity))
        backend = self._from_packed_copy(path, kernels, facts)
        if backend is None:
            backend = self._from_original(path, kernels, facts)
            calibration.write(_key(identity), facts)
        backend.can_branch = facts["can_branch"]
        return Model(backend, calibration, facts)

    def _from_packed_copy(self, path: Path, kernels: KernelSet, facts: dict[str, Any]) -> LlamaBackend | None:
        copies = PackedCopies(self.home)
        copy = copies.find(path, identity_of(path, kernels)) if facts.get("packed") else None
        if copy is None:
            return None
        with contextlib.suppress(InputError):  # another process may have evicted it just now
            backend = self._backend(path, kernels, PackedCopy(copy, facts["packed"]))
            if backend.first_logits_digest == facts["first_logits"]:
                return backend
            backend.close()
            facts["packable"] = False
        copies.remove(path)
        return None

    def _from_original(self, path: Path, kernels: KernelSet, facts: dict[str, Any]) -> LlamaBackend:
        """The first time, this also checks the hook against stock kernels, and adds what it finds to `facts`."""
        stock_logits = None
        if "can_branch" not in facts:
            # First, and closed again, so that the weights are never in memory twice.
            stock = LlamaBackend(path, kernels=None, threads=self.threads, context=16, repack=False)
            with contextlib.closing(stock):
                stock_logits = sample_logits(stock)
        with contextlib.ExitStack() as on_failure:
            backend = on_failure.enter_context(contextlib.closing(self._backend(path, kernels)))
            if stock_logits is not None:
                facts["can_branch"] = check_hook(backend, stock_logits)
            facts["first_logits"] = backend.first_logits_digest
            facts["packed"] = self._write_packed_copy(backend) if facts.get("packable", True) else []
            on_failure.pop_all()
        return backend

    def _write_packed_copy(self, backend: LlamaBackend) -> list[str]:
        """Return the names of the matrices that it holds packed."""
        copies = PackedCopies(self.home)
        # Only if our kernels are all that reads the weights, and all of them are in one file.
        if backend.inexact_reason or backend.metadata("split.count") or not copies.has_room_for(backend.path):
            return []
        matrices = backend.packed_matrices()
        offsets = tensor_offsets(backend.path, matrices)
        if offsets:
            copies.write(
                backend.path, backend.identity, {offsets[name]: matrices[name] for name in offsets}, self.progress
            )
        return list(offsets)
