"""Opening a GGUF file on our kernels: checked the first time, and from a packed copy after that."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgespec.backends.hook_check import check_hook, sample_logits
from edgespec.backends.llama import LlamaBackend, PackedCopy, identity_of
from edgespec.backends.llama_devices import choose_offload
from edgespec.backends.llama_library import tensor_offsets
from edgespec.backends.settings import Settings
from edgespec.calibration import Calibration
from edgespec.errors import InputError
from edgespec.kernels.library import KernelSet
from edgespec.packed_copies import PackedCopies


@dataclass(frozen=True)
class LlamaOpener:
    path: Path
    settings: Settings

    @property
    def suits_our_kernels(self) -> bool:
        return self.settings.provider.is_cpu

    def stock(self) -> LlamaBackend:
        settings = self.settings
        offload = None if settings.provider.is_cpu else choose_offload(settings.provider)
        return LlamaBackend(
            self.path, kernels=None, threads=settings.threads, context=settings.context, offload=offload
        )

    def on_our_kernels(self, kernels: KernelSet) -> tuple[LlamaBackend, dict[str, Any]]:
        identity, calibration = identity_of(self.path, kernels), Calibration(self.settings.home)
        facts = calibration.read(identity)
        backend = self._from_packed_copy(kernels, facts)
        if backend is None:
            backend = self._from_original(kernels, facts)
            calibration.write(identity, facts)
        backend.can_branch = facts["can_branch"]
        return backend, facts

    def _backend(self, kernels: KernelSet, packed: PackedCopy | None = None) -> LlamaBackend:
        threads, context = self.settings.threads, self.settings.context
        return LlamaBackend(self.path, kernels=kernels, threads=threads, context=context, packed=packed)

    def _from_packed_copy(self, kernels: KernelSet, facts: dict[str, Any]) -> LlamaBackend | None:
        copies = PackedCopies(self.settings.home)
        copy = copies.find(self.path, identity_of(self.path, kernels)) if facts.get("packed") else None
        if copy is None:
            return None
        with contextlib.suppress(InputError):  # another process may have evicted it just now
            backend = self._backend(kernels, PackedCopy(copy, facts["packed"]))
            if backend.first_logits_digest == facts["first_logits"]:
                return backend
            backend.close()
            facts["packable"] = False
        copies.remove(self.path)
        return None

    def _from_original(self, kernels: KernelSet, facts: dict[str, Any]) -> LlamaBackend:
        """The first time, this also checks the hook against stock kernels, and adds what it finds to `facts`."""
        stock_logits = None
        if "can_branch" not in facts:
            # First, and closed again, so that the weights are never in memory twice.
            stock = LlamaBackend(self.path, kernels=None, threads=self.settings.threads, context=16, repack=False)
            with contextlib.closing(stock):
                stock_logits = sample_logits(stock)
        with contextlib.ExitStack() as on_failure:
            backend = on_failure.enter_context(contextlib.closing(self._backend(kernels)))
            if stock_logits is not None:
                # Recurrent state takes a pass's tokens as one run. And the hook corrects only rotary positions,
                # while this scale departs from 1 too late for a check to see.
                may_branch = not (backend.recurrent or backend.model.metadata("attention.temperature_scale"))
                facts["can_branch"] = check_hook(backend, stock_logits, may_branch=may_branch)
            facts["first_logits"] = backend.first_logits_digest
            facts["packed"] = self._write_packed_copy(backend) if facts.get("packable", True) else []
            on_failure.pop_all()
        return backend

    def _write_packed_copy(self, backend: LlamaBackend) -> list[str]:
        """Return the names of the matrices that it holds packed."""
        copies = PackedCopies(self.settings.home)
        # Only if our kernels are all that reads the weights, and all of them are in one file.
        if (
            backend.inexact_reason
            or backend.model.metadata("split.count")
            or not copies.has_room_for(backend.path.stat().st_size)
        ):
            return []
        matrices = backend.packed_matrices()
        offsets = tensor_offsets(backend.path, matrices)
        if offsets:
            copies.write(
                backend.path,
                backend.identity,
                {offsets[name]: matrices[name] for name in offsets},
                self.settings.progress,
            )
        return list(offsets)
