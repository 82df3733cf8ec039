"""`edgespec.load`: from names and options to an engine."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from edgespec.engine.engine import Engine
from edgespec.models.config import LoadConfig
from edgespec.models.loader import load_models
from edgespec.store import DEFAULT_MODEL
from edgespec.system.home import home_folder
from edgespec.system.native import use_library_folder
from edgespec.system.progress import Progress


def load(
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    draft: str | os.PathLike[str] = "auto",
    k: int | str = "auto",
    backend: str | None = None,
    draft_backend: str | None = None,
    provider: str = "cpu",
    provider_options: Mapping[str, str] | None = None,
    draft_provider: str = "cpu",
    draft_provider_options: Mapping[str, str] | None = None,
    widths: Sequence[int] | None = None,
    kernels: str = "auto",
    context: int | None = None,
    threads: int | None = None,
    power: str = "auto",
    max_watts: float | None = None,
    max_temperature: float | None = None,
    memory: bool = True,
    remember: bool = False,
    offline: bool = False,
    home: str | os.PathLike[str] | None = None,
    libraries: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Engine:
    """Load a verifier and its drafter. The options are those of `edgespec run`."""
    options: dict[str, Any] = locals() | {"home": home_folder(home)}
    use_library_folder(options.pop("libraries"))
    config = LoadConfig(**options)
    with contextlib.ExitStack() as on_failure:
        engine = Engine(config, load_models(on_failure, config))
        on_failure.pop_all()
    return engine
