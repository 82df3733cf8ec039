"""Loading one model: on our kernels if they pass their checks, otherwise on stock ones."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from edgespec.backends.base import LoadedBackend
from edgespec.backends.config import BackendConfig, importing_backend
from edgespec.formats.onnx_folder import is_onnx
from edgespec.kernels.library import KernelSet, KernelsUnavailable, chosen_set


class _Loader(Protocol):
    @property
    def suits_our_kernels(self) -> bool: ...

    def on_our_kernels(self, kernels: KernelSet) -> LoadedBackend: ...

    def stock(self) -> LoadedBackend: ...


def backend_of(path: Path) -> str:
    return "onnx" if is_onnx(path) else "llama"


def load_backend(path: Path, config: BackendConfig, on_fallback: Callable[[str], object] = bool) -> LoadedBackend:
    """`on_fallback` is told why it runs on stock kernels although ours were wanted."""
    loader = _loader(path, config)
    if loader.suits_our_kernels and not config.stock:
        try:
            return loader.on_our_kernels(chosen_set())
        except KernelsUnavailable as error:
            on_fallback(f"{path.name} runs on stock kernels, slower and not exact: ours are off because {error}")
    return loader.stock()


def _loader(path: Path, config: BackendConfig) -> _Loader:
    with importing_backend():
        if is_onnx(path):
            from edgespec.backends.ort.loader import OnnxLoader

            return OnnxLoader(path, config)
        from edgespec.backends.llama.loader import LlamaLoader

        return LlamaLoader(path, config)
