"""From the names in a config to model files, pulled if need be, and what `--draft auto` stands for."""

import logging
from pathlib import Path

from edgespec.backends.config import Provider, importing_backend, usual_backend
from edgespec.backends.loader import backend_of
from edgespec.drafters.base import DraftSource
from edgespec.errors import EdgespecError
from edgespec.models.config import DeviceConfig, LoadConfig
from edgespec.models.pairings import Ranked, best_source
from edgespec.models.trained_heads import TrainedHeads
from edgespec.store import ModelStore, default_drafter
from edgespec.store.recipes import FIXED_QUANT, ONNX_QUANTS
from edgespec.store.references import check_backend, quant_for

log = logging.getLogger("edgespec")


def find_verifier(config: LoadConfig) -> Path:
    return _find(config, config.model_name, config.verifier_device, usual_backend())


def find_drafter(config: LoadConfig, name: str, verifier: Path) -> DraftSource:
    if name in ("memory", "mtp"):
        return "memory" if name == "memory" else "mtp"
    return _find(config, name, config.drafter_device, backend_of(verifier))


def auto_drafter(config: LoadConfig, verifier: Path, ranking: list[Ranked], *, quiet: bool = False) -> DraftSource:
    """The best in the verifier's stored ranking. Or else its trained head or the catalogue's drafter, unless beaten."""
    best, on_cpu = best_source(ranking), config.drafter_device.provider.is_cpu
    if best != "memory":
        return best
    head = TrainedHeads(config.home).find(verifier) if on_cpu and config.kernels != "stock" else None
    if head and not ranking:
        return head
    if not (name := default_drafter(config.model_name)):
        return best
    try:
        usual = _find(config, name, config.drafter_device, backend_of(verifier))
    except EdgespecError as error:
        if not on_cpu:
            raise  # it has been asked for
        if not quiet:  # the output is the same without it, and in the field a slower report beats none
            log.warning("drafting from memory alone: %s", error)
        return "memory"
    return "memory" if on_cpu and any(one.source == usual.resolve() for one in ranking) else usual


def _find(config: LoadConfig, name: str, device: DeviceConfig, usual: str) -> Path:
    offloads, store = not device.provider.is_cpu, ModelStore(config.home)
    name = name if device.backend == "onnx" else store.locate(name)
    quant = quant_for(name, device.backend, "onnx" if offloads else usual, fixed=offloads)
    if quant == FIXED_QUANT and device.provider.name.lower().startswith("coreml"):
        quant = "fp32_fixed"  # CoreML has no MatMulNBits
    if offloads:
        _check_provider(device.provider, quant in ONNX_QUANTS, config.home)
    path = store.resolve(name, offline=config.offline, progress=config.progress, quant=quant)
    check_backend(name, backend_of(path), device.backend)
    return path


def _check_provider(provider: Provider, on_onnx: bool, home: Path) -> None:
    """Before gigabytes are fetched for it."""
    with importing_backend():
        if on_onnx:
            from edgespec.backends.ort.providers import ProviderSessions

            ProviderSessions(provider, 1, home)
        else:
            from edgespec.backends.llama.devices import choose_offload

            choose_offload(provider)
