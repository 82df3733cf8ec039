"""Loading a GGUF file on our kernels: checked the first time, and from a packed copy after that."""

import contextlib
import zlib
from dataclasses import dataclass
from pathlib import Path

from edgespec.backends.check import check_passes, run_logits, sample_logits, sample_tokens
from edgespec.backends.config import BackendConfig
from edgespec.backends.llama.backend import LlamaBackend, PackedCopy, identity_of, identity_of_file
from edgespec.backends.llama.devices import choose_offload
from edgespec.backends.packed_copies import PackedCopies
from edgespec.backends.profile import DeviceProfile
from edgespec.errors import InputError
from edgespec.formats.gguf import summarize_gguf
from edgespec.kernels.library import KernelSet
from edgespec.kernels.node_check import check_nodes
from edgespec.system.address_space import keeping_headroom


@dataclass(frozen=True)
class LlamaLoader:
    path: Path
    config: BackendConfig

    @property
    def suits_our_kernels(self) -> bool:
        return self.config.provider.is_cpu

    def stock(self) -> LlamaBackend:
        config = self.config
        offload = None if config.provider.is_cpu else choose_offload(config.provider)
        backend = LlamaBackend(self.path, kernels=None, threads=config.threads, context=config.context, offload=offload)
        backend.profile = DeviceProfile.read(config.home, backend.identity)
        return backend

    def on_our_kernels(self, kernels: KernelSet) -> LlamaBackend:
        profile = DeviceProfile.read(self.config.home, identity_of(self.path, kernels))
        backend = self._from_packed_copy(kernels, profile)
        if backend is None:
            backend = self._from_original(kernels, profile)
            profile.write(self.config.home)
        backend.profile, backend.can_branch = profile, profile.can_branch
        return backend

    def _backend(self, kernels: KernelSet, packed: PackedCopy | None = None) -> LlamaBackend:
        threads, context, pool = self.config.threads, self.config.context, self.config.pool
        # Packing goes on until memory runs out, and the reply needs some too.
        with keeping_headroom(self.path.stat().st_size // 8):
            return LlamaBackend(self.path, kernels=kernels, threads=threads, context=context, packed=packed, pool=pool)

    def _from_packed_copy(self, kernels: KernelSet, profile: DeviceProfile) -> LlamaBackend | None:
        copies = PackedCopies(self.config.home)
        copy = copies.find(self.path, profile.packed_stamp) if profile.packed else None
        if copy is None:
            return None
        with contextlib.suppress(InputError):  # another process may have evicted it just now
            backend = self._backend(kernels, PackedCopy(copy, profile.packed))
            if backend.first_logits_digest == profile.first_logits:
                return backend
            backend.close()
            profile.packable = False
        copies.remove(self.path)
        return None

    def _from_original(self, kernels: KernelSet, profile: DeviceProfile) -> LlamaBackend:
        """The first time, this also checks our kernels, and adds what it finds to `profile`."""
        stock_logits = None
        if not profile.checked:
            # First, and closed again, so that the weights are never in memory twice.
            stock = LlamaBackend(self.path, kernels=None, threads=self.config.threads, context=16, repack=False)
            with contextlib.closing(stock):
                stock_logits = sample_logits(stock)
        with contextlib.ExitStack() as on_failure:
            backend = on_failure.enter_context(contextlib.closing(self._backend(kernels)))
            if stock_logits is not None and backend.plan.hook:
                check_nodes(backend.plan.hook, lambda: run_logits(backend, sample_tokens(backend)))
                # Recurrent state takes a pass's tokens as one run. And the hook corrects only rotary positions,
                # while this scale departs from 1 too late for a check to see.
                may_branch = not (backend.recurrent or backend.model.metadata("attention.temperature_scale"))
                profile.can_branch = check_passes(backend, stock_logits, may_branch=may_branch)
                profile.checked = True
            profile.first_logits = backend.first_logits_digest
            profile.packed, profile.packed_stamp = self._write_packed_copy(backend) if profile.packable else ([], "")
            on_failure.pop_all()
        return backend

    def _write_packed_copy(self, backend: LlamaBackend) -> tuple[list[str], str]:
        """Return the names of the matrices that it holds packed, and its stamp."""
        copies = PackedCopies(self.config.home)
        # Only if our kernels are all that reads the weights, and all of them are in one file.
        if (
            backend.inexact_reason
            or backend.model.metadata("split.count")
            or not copies.has_room_for(backend.path.stat().st_size)
        ):
            return [], ""
        matrices = backend.packed_matrices()
        offsets = {name: one.offset for name, one in summarize_gguf(backend.path).tensors.items() if name in matrices}
        panels = {offsets[name]: matrices[name] for name in offsets}
        # By content, so that two builds on one home, such as the command and an app's SDK, share one copy.
        checksums = [(offset, zlib.crc32(data)) for offset, data in panels.items()]
        stamp = f"{identity_of_file(backend.path)} {backend.kernels} {zlib.crc32(ascii(checksums).encode())}"
        if panels and not copies.find(backend.path, stamp):
            copies.write(backend.path, stamp, panels, self.config.progress)
        return list(offsets), stamp
