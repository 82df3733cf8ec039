"""The options of a load, checked."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgespec.backends.base import MAX_WIDTH
from edgespec.backends.config import BACKENDS, BackendConfig, Provider
from edgespec.errors import InputError
from edgespec.kernels.pool import MAX_THREADS, ThreadPool
from edgespec.power.settings import PowerSettings
from edgespec.store import DEFAULT_MODEL
from edgespec.system.home import home_folder
from edgespec.system.machine import default_threads
from edgespec.system.progress import Progress
from edgespec.system.validation import one_of, whole_number

MIN_CONTEXT = 16
_WIDEST_FIXED_PASS = 512


class DeviceConfig(NamedTuple):
    """Where one model runs, which also decides what kind of file it needs."""

    backend: str | None  # None leaves it to the model
    provider: Provider


@dataclass(kw_only=True)
class LoadConfig:
    """The fields are the options of `edgespec.load`. Making one raises InputError for any that can't be used."""

    model: str | os.PathLike[str] = DEFAULT_MODEL
    draft: str | os.PathLike[str] = "auto"
    k: int | str = "auto"
    backend: str | None = None
    draft_backend: str | None = None
    provider: str = "cpu"
    provider_options: Mapping[str, str] | None = None
    draft_provider: str = "cpu"
    draft_provider_options: Mapping[str, str] | None = None
    widths: Sequence[int] | None = None
    kernels: str = "auto"
    context: int | None = None
    threads: int | None = None
    power: str = "auto"
    max_watts: float | None = None
    max_temperature: float | None = None
    memory: bool = True
    remember: bool = False
    offline: bool = False
    home: Path = field(default_factory=home_folder)
    progress: Progress | None = None

    def __post_init__(self) -> None:
        k = None if self.k == "auto" else whole_number('k, unless it is "auto",', self.k, 0, MAX_WIDTH - 1)
        if self.remember and not self.memory:
            raise InputError("--remember writes to draft memory, which --no-memory turns off")
        if self.draft == "none" and k:
            raise InputError(f"--k {k} asks for drafts, which --draft none turns off")
        # None lets the scheduler choose, and 0 is plain decoding.
        self.draft_length = 0 if self.draft == "none" else k
        self.model_name, self.draft_name = _name("model", self.model), _name("draft", self.draft)
        self.power_settings = PowerSettings(self.power, self.max_watts, self.max_temperature)
        self.verifier_device = _device("", self.backend, self.provider, self.provider_options)
        self.drafter_device = _device("draft_", self.draft_backend, self.draft_provider, self.draft_provider_options)
        self.widths = None if self.widths is None else _widths(self.widths)
        one_of("kernels", self.kernels, ("auto", "stock"))
        self.context = None if self.context is None else whole_number("context", self.context, MIN_CONTEXT)
        self.threads = None if self.threads is None else whole_number("threads", self.threads, 1, MAX_THREADS)
        self._pool = ThreadPool()

    def for_backend(self, device: DeviceConfig) -> BackendConfig:
        stock, threads = self.kernels == "stock", self.threads or default_threads()
        return BackendConfig(
            self.home, stock, threads, self.context, self.progress, device.provider, self.widths or (), self._pool
        )


def _name(option: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{option} must be a name or a path, not {value!r}")
    return os.fsdecode(value)


def _device(prefix: str, backend: str | None, name: object, options: object) -> DeviceConfig:
    options = {} if options is None else options
    if backend is not None:
        one_of(f"{prefix}backend", backend, BACKENDS)
    if not isinstance(name, str) or not name:
        raise InputError(f"{prefix}provider must be a name, not {name!r}")
    if not isinstance(options, Mapping) or not all(isinstance(part, str) for pair in options.items() for part in pair):
        raise InputError(f"{prefix}provider_options must map text to text, not {options!r}")
    provider = Provider(name, dict(options))
    if provider.is_cpu and options:
        raise InputError(f"the CPU takes no options; name a provider with --{prefix.replace('_', '-')}provider")
    return DeviceConfig(backend, provider)


def _widths(widths: object) -> tuple[int, ...]:
    if isinstance(widths, str) or not isinstance(widths, Sequence) or not widths:
        raise InputError(f"widths must be a list of whole numbers, not {widths!r}")
    return tuple(sorted({whole_number("each width", width, 1, _WIDEST_FIXED_PASS) for width in widths}))
