"""llama.cpp's low-level bindings, initialised once and with their logging silenced."""

import ctypes
import functools
from collections import deque
from pathlib import Path
from typing import Any

import llama_cpp.llama_cpp
from llama_cpp._ctypes_extensions import load_shared_library

# The bindings' annotations describe ctypes calls too loosely to check against.
llama: Any = llama_cpp.llama_cpp

# ggml's own value; the bindings' constants for log levels have not always followed it.
_ERROR_LEVEL = 4
_ACCELERATOR_DEVICE = 3
_recent_errors: deque[str] = deque(maxlen=8)


def _keep_errors(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _ERROR_LEVEL:
        _recent_errors.append(" ".join(text.decode(errors="replace").split()))


def last_error() -> str:
    """Why the last call failed: the first error logged since this was last asked, as later ones only echo it."""
    cause = _recent_errors[0] if _recent_errors else "llama.cpp gave no reason"
    _recent_errors.clear()
    return cause


@functools.cache
def _beside_llama(name: str) -> ctypes.CDLL:
    loaded: ctypes.CDLL = load_shared_library(name, Path(llama._lib._name).parent)
    return loaded


def ggml() -> ctypes.CDLL:
    """The copy of ggml that llama.cpp uses."""
    return _beside_llama("ggml-base")


def has_accelerator() -> bool:
    """Whether llama.cpp was built with a BLAS-like back end, as it is on macOS."""
    find = _beside_llama("ggml").ggml_backend_dev_by_type
    find.restype, find.argtypes = ctypes.c_void_p, [ctypes.c_int]
    return bool(find(_ACCELERATOR_DEVICE))


_log_callback = llama.llama_log_callback(_keep_errors)
llama.llama_log_set(_log_callback, None)
llama.llama_backend_init()
BUILD = f"{llama_cpp.__version__} {llama.llama_print_system_info().decode()}"
