"""llama.cpp's low-level bindings, initialised once and with their logging silenced."""

import contextlib
import ctypes
import functools
import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgespec.backends.llama.bindings import import_llama_cpp
from edgespec.system import native

_package = import_llama_cpp()
# The bindings' annotations describe ctypes calls too loosely to check against.
llama: Any = _package.llama_cpp

# ggml's own value; the bindings' constants for log levels have not always followed it.
_ERROR_LEVEL = 4
_ACCELERATOR_DEVICE = 3
_OMP_PAUSE_SOFT = 1
_recent_errors: deque[str] = deque(maxlen=8)
_files_loading: list[Path] = []
# Where the last load put its weights, and how many MiB in each place. Only llama.cpp's log says.
weight_buffers: list[tuple[str, float]] = []
_WEIGHT_BUFFER = re.compile(rb"(\S+) model buffer size = +([0-9.]+) MiB")


class _Level(ctypes.c_int):
    """ctypes gives a callback a new one of these for each line, so that no two are the same key."""

    __hash__ = object.__hash__


# The log callback is this dictionary's own method. Were it Python code, a Ctrl-C that came while llama.cpp
# was busy would be raised inside it, and ctypes would drop it.
_unread_log: dict[_Level, bytes] = {}


def _read_log() -> None:
    for level in list(_unread_log):
        text = _unread_log.pop(level, None)  # another thread may be reading too
        if text and level.value == _ERROR_LEVEL:
            _recent_errors.append(" ".join(text.decode(errors="replace").split()))
        elif text and _files_loading and (buffer := _WEIGHT_BUFFER.search(text)):
            weight_buffers.append((buffer[1].decode(errors="replace"), float(buffer[2])))


def last_error() -> str:
    """Why the last call failed: the first error logged since this was last asked, as later ones only echo it."""
    _read_log()
    cause = _recent_errors[0] if _recent_errors else "llama.cpp gave no reason"
    _recent_errors.clear()
    return cause


@functools.cache
def _beside_llama(name: str) -> ctypes.CDLL:
    # Loading it by name could give a second copy, as wheels hold several. Only on Windows does a
    # library's handle not also find the functions of those that it uses.
    own: ctypes.CDLL = llama._lib
    return llama.load_shared_library(name, Path(own._name).parent) if sys.platform == "win32" else own


def ggml() -> ctypes.CDLL:
    """The copy of ggml that llama.cpp uses."""
    return _beside_llama("ggml-base")


def ggml_registry() -> ctypes.CDLL:
    """The part of it that lists back ends and devices."""
    return _beside_llama("ggml")


def dismiss_workers() -> None:
    """OpenMP's workers spin for milliseconds after a pass. This ends them, and the next pass starts new ones."""
    if pause := getattr(ggml(), "omp_pause_resource_all", None):
        pause(_OMP_PAUSE_SOFT)


def has_accelerator() -> bool:
    """Whether llama.cpp was built with a BLAS-like back end, as it is on macOS."""
    find = ggml_registry().ggml_backend_dev_by_type
    find.restype, find.argtypes = ctypes.c_void_p, [ctypes.c_int]
    return bool(find(_ACCELERATOR_DEVICE))


@contextlib.contextmanager
def loading(path: Path) -> Iterator[None]:
    """Blame this file if llama.cpp gives up meanwhile."""
    _read_log()
    _files_loading.append(path)
    weight_buffers.clear()
    try:
        yield
    finally:
        _read_log()
        _files_loading.remove(path)


def _give_up(message: bytes) -> None:
    """llama.cpp can't return from a failed assertion. Left alone, it starts a debugger and dumps core."""
    cause = " ".join(message.decode(errors="replace").split()).rpartition("/")[2]
    if _files_loading:
        native.give_up(f"{_files_loading.pop()} is damaged or unsupported: {cause}", 2)
    native.give_up(f"llama.cpp stopped: {cause}", 1)


def logits_address(context: int | None) -> int:
    if _unread_log:  # every pass comes here, so the log can't pile up
        _read_log()
    return int(_get_logits(context))


# The bindings' own version builds a pointer object at each call.
_get_logits = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("llama_get_logits", llama._lib))
_abort_callback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_give_up)
ggml().ggml_set_abort_callback(_abort_callback)
_log_callback = ctypes.CFUNCTYPE(None, _Level, ctypes.c_char_p)(_unread_log.__setitem__)  # it needs no user data
llama.llama_log_set(ctypes.cast(_log_callback, llama.llama_log_callback), None)
llama.llama_backend_init()
BUILD = f"{_package.__version__} {llama.llama_print_system_info().decode()}"
