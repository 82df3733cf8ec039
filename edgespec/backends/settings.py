"""How a model is to be opened, whichever back end runs it."""

import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from edgespec.errors import EdgespecError
from edgespec.store.progress import Progress

BACKENDS = ("llama", "onnx")
_PACKAGES = {"llama_cpp": "llama-cpp-python", "onnxruntime": "onnxruntime", "onnx": "onnx", "gguf": "gguf"}


def usual_backend() -> str:
    """llama.cpp, unless ONNX Runtime is all that is installed."""
    return "onnx" if not importlib.util.find_spec("llama_cpp") and importlib.util.find_spec("onnxruntime") else "llama"


@contextmanager
def importing_backend() -> Iterator[None]:
    """A phone's build may have only one back end."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := _PACKAGES.get((error.name or "").partition(".")[0])) is None:
            raise
        raise EdgespecError(f"this model needs the {package} package, which is not installed") from error


@dataclass(frozen=True)
class Provider:
    """What does the arithmetic: one of ONNX Runtime's execution providers, or one of llama.cpp's devices."""

    name: str = "cpu"
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_cpu(self) -> bool:
        return self.name.lower() in ("cpu", "cpuexecutionprovider")


@dataclass(frozen=True)
class Settings:
    home: Path
    stock: bool
    threads: int
    context: int | None
    progress: Progress | None = None
    provider: Provider = field(default_factory=Provider)
    widths: Sequence[int] = ()  # for a fixed-shape model; empty for the usual ones
