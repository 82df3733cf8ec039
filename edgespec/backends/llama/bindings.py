"""Importing llama-cpp-python. Its own loader refuses phones, so there we open the library for it."""

import ctypes
import importlib
import importlib.machinery
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType

from edgespec.errors import EdgespecError
from edgespec.system import native

_PACKAGE, _LOADER = "llama_cpp", "llama_cpp._ctypes_extensions"
_GGML = ("ggml-base", "ggml-cpu", "ggml")
_OLDEST = "0.3.38"  # pip sees to this, except where an app carries its own copy


def import_llama_cpp() -> ModuleType:
    ours = _PACKAGE not in sys.modules and (native.on_phone() or native.named_folder())
    try:
        if ours:
            _replace_loader()
        package = importlib.import_module(_PACKAGE)
    except (OSError, RuntimeError, AttributeError) as error:  # the last is a function that the library lacks
        raise EdgespecError(f"llama.cpp's library can't be loaded: {error}") from error
    if _numbers(package.__version__) < _numbers(_OLDEST):
        raise EdgespecError(f"llama-cpp-python {package.__version__} is too old; edgespec needs {_OLDEST}")
    native.note_opened(native.LLAMA, package.llama_cpp._lib)
    return package


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)))


def _replace_loader() -> None:
    """Importing the package runs the loader, so its module has to be imported and changed first."""
    package = importlib.util.find_spec(_PACKAGE)
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec(_LOADER, folders) if folders else None
    if spec and spec.loader:
        loader = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loader)
        vars(loader)["load_shared_library"] = _open
        sys.modules[_LOADER] = loader


def _open(name: str, usual_folder: Path) -> ctypes.CDLL:
    return native.open_library(name, [usual_folder], _GGML if name == native.LLAMA else ())
