"""Where each model of a pair runs: its back end and its provider, which also decide what kind of file it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgespec.backends.settings import BACKENDS, Provider, importing_backend
from edgespec.checks import one_of, whole_number
from edgespec.errors import InputError
from edgespec.formats.onnx_folder import is_onnx
from edgespec.progress import Progress
from edgespec.store import ModelStore
from edgespec.store.recipes import ONNX_QUANTS
from edgespec.store.references import check_backend, quant_for

_WIDEST_FIXED_PASS = 512


def backend_of(path: Path) -> str:
    return "onnx" if is_onnx(path) else "llama"


@dataclass(frozen=True)
class Place:
    backend: str | None  # None leaves it to the model
    provider: Provider

    def find(self, model: str, usual_backend: str, home: Path, offline: bool, progress: Progress | None) -> Path:
        offloads = not self.provider.is_cpu
        quant = quant_for(model, self.backend, "onnx" if offloads else usual_backend, fixed=offloads)
        if offloads:
            self._check_provider(quant in ONNX_QUANTS, home)
        path = ModelStore(home).resolve(model, offline=offline, progress=progress, quant=quant)
        check_backend(model, backend_of(path), self.backend)
        return path

    def _check_provider(self, on_onnx: bool, home: Path) -> None:
        """Before gigabytes are fetched for it."""
        with importing_backend():
            if on_onnx:
                from edgespec.backends.ort.providers import ProviderSessions

                ProviderSessions(self.provider, 1, home)
            else:
                from edgespec.backends.llama_devices import choose_offload

                choose_offload(self.provider)


def checked_place(prefix: str, options: Mapping[str, object]) -> Place:
    """From the options `backend`, `provider` and `provider_options`, each with this prefix. Any may be missing."""
    backend, name = options.get(f"{prefix}backend"), options.get(f"{prefix}provider", "cpu")
    settings = {} if (given := options.get(f"{prefix}provider_options")) is None else given
    if backend is not None:
        one_of(f"{prefix}backend", backend, BACKENDS)
    if not isinstance(name, str) or not name:
        raise InputError(f"{prefix}provider must be a name, not {name!r}")
    if not isinstance(settings, Mapping) or not all(
        isinstance(part, str) for pair in settings.items() for part in pair
    ):
        raise InputError(f"{prefix}provider_options must map text to text, not {settings!r}")
    provider = Provider(name, dict(settings))
    if provider.is_cpu and settings:
        raise InputError(f"the CPU takes no options; name a provider with --{prefix.replace('_', '-')}provider")
    return Place(None if backend is None else str(backend), provider)


def checked_widths(widths: object) -> tuple[int, ...]:
    if widths is None:
        return ()
    if isinstance(widths, str) or not isinstance(widths, Sequence) or not widths:
        raise InputError(f"widths must be a list of whole numbers, not {widths!r}")
    return tuple(sorted({whole_number("each width", width, 1, _WIDEST_FIXED_PASS) for width in widths}))
