"""How a model is to be loaded, whichever back end runs it."""

import importlib.util
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from edgespec.kernels.pool import ThreadPool
from edgespec.system.packages import needing_packages
from edgespec.system.progress import Progress

BACKENDS = ("llama", "onnx")


def usual_backend() -> str:
    """llama.cpp, unless ONNX Runtime is all that is installed."""
    return "onnx" if not importlib.util.find_spec("llama_cpp") and importlib.util.find_spec("onnxruntime") else "llama"


def importing_backend() -> AbstractContextManager[None]:
    """A phone's build may have only one back end."""
    return needing_packages("this model")


@dataclass(frozen=True)
class Provider:
    """What does the arithmetic: one of ONNX Runtime's execution providers, or one of llama.cpp's devices."""

    name: str = "cpu"
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_cpu(self) -> bool:
        return self.name.lower() in ("cpu", "cpuexecutionprovider")


@dataclass(frozen=True)
class BackendConfig:
    home: Path
    stock: bool
    threads: int
    context: int | None
    progress: Progress | None = None
    provider: Provider = field(default_factory=Provider)
    widths: Sequence[int] = ()  # for a fixed-shape model; empty for the usual ones
    pool: ThreadPool = field(default_factory=ThreadPool)
