"""Loading the compiled kernels and choosing an instruction set."""

import ctypes
import functools
import os
import sys
from ctypes import c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

from edgespec.errors import EdgespecError, InputError
from edgespec.system import native

_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "es_kernel_set": (c_void_p, [c_int]),
    "es_kernel_set_name": (c_char_p, [c_void_p]),
    "es_check": (c_char_p, [c_void_p, c_int]),
    "es_read_memory": (c_int32, [c_void_p, c_void_p, c_size_t]),
    "es_multiply_add": (c_int32, [c_void_p, c_int64]),
    "es_layout_matches": (c_bool, [c_void_p, c_int, c_void_p]),
    "es_hook_new": (c_void_p, [c_void_p, c_char_p, c_void_p, c_void_p, c_int, c_char_p]),
    "es_set_threads": (None, [c_void_p, c_int]),
    "es_pool_new": (c_void_p, [c_bool]),
    "es_pool_stop": (None, [c_void_p]),
    "es_pool_free": (None, [c_void_p]),
    "es_next_packed": (c_char_p, [c_void_p, c_void_p, c_void_p, c_void_p]),
    "es_hook_free": (None, [c_void_p]),
    "es_begin_context": (None, [c_void_p, c_bool]),
    "es_copy_cache_tail": (c_size_t, [c_void_p, c_size_t, c_void_p, c_bool]),
    "es_erase_cache_tail": (None, [c_void_p, c_size_t]),
    "es_fault": (c_char_p, [c_void_p]),
    "es_begin_pass": (None, [c_void_p, c_int, c_void_p, c_int]),
    "es_keep_path": (None, [c_void_p, c_void_p, c_int]),
    "es_pass_size": (None, [c_void_p, c_void_p]),
    "es_uncovered": (c_char_p, [c_void_p]),
    "es_borrow": (None, [c_void_p, c_void_p]),
    "es_set_watcher": (None, [c_void_p, c_void_p]),
    "es_set_observer": (None, [c_void_p, c_void_p]),
    "es_panel_bytes": (c_size_t, [c_void_p, c_int, c_int, c_int]),
    "es_pack": (None, [c_void_p, c_int, c_void_p, c_int, c_int, c_void_p]),
    "es_covers": (c_bool, [c_int, c_int]),
    "es_set_taps": (None, [c_void_p, c_void_p, c_int, c_void_p]),
    "es_eagle_new": (c_void_p, [c_void_p, c_void_p, c_int, c_void_p]),
    "es_eagle_free": (None, [c_void_p]),
    "es_eagle_threads": (None, [c_void_p, c_int]),
    "es_eagle_project": (c_bool, [c_void_p, c_void_p, c_int, c_void_p]),
    "es_eagle_run": (c_bool, [c_void_p, c_void_p, c_void_p, c_int, c_int, c_int, c_bool]),
    "es_plan_new": (c_void_p, [c_void_p, c_void_p, c_int, c_int, c_int]),
    "es_plan_threads": (None, [c_void_p, c_int]),
    "es_plan_free": (None, [c_void_p]),
    "es_plan_product": (None, [c_void_p, c_int, c_int, c_int, c_int, c_void_p, c_int, c_bool]),
    "es_plan_attention": (None, [c_void_p, c_int, c_void_p, c_void_p, c_void_p]),
    "es_plan_begin": (None, [c_void_p, c_int, c_int, c_int, c_void_p]),
    "es_plan_end": (None, []),
    "es_plan_keep": (None, [c_void_p, c_void_p, c_int]),
    "es_plan_erase": (None, [c_void_p, c_size_t]),
}
REFERENCE = "reference"


class KernelsUnavailable(EdgespecError):
    """Our kernels can't be used here, so the back end's own have to do."""


@dataclass(frozen=True)
class KernelSet:
    name: str
    address: int


def _opened() -> ctypes.CDLL:
    # An editable install keeps the sources in the checkout and the library in site-packages.
    folders = [Path(__file__).parent, *(Path(entry, "edgespec", "kernels") for entry in sys.path)]
    try:
        return native.open_library(native.KERNELS, folders)
    except FileNotFoundError:
        raise KernelsUnavailable("this install was built without them") from None
    except OSError as error:
        raise KernelsUnavailable(f"their library does not load: {error}") from error


def library_path() -> Path:
    """On Android it may lead into the app's archive, as in base.apk!/lib/arm64-v8a/NAME."""
    return native.file_of(library(), "es_check")


@functools.cache
def library() -> ctypes.CDLL:
    loaded = _opened()
    try:
        for name, (result, arguments) in _SIGNATURES.items():
            function = getattr(loaded, name)
            function.restype, function.argtypes = result, arguments
    except AttributeError as error:
        raise KernelsUnavailable(f"their library does not load: {error}") from error
    return loaded


@functools.cache
def build_id() -> str:
    """Changes whenever the kernels do, which retires whatever was stored with the old ones."""
    return f"{native.checksum(library_path()):08x}"


def kernel_sets() -> list[KernelSet]:
    """Those that this CPU can run, fastest first. The last is the plain C reference."""
    sets: list[KernelSet] = []
    while address := library().es_kernel_set(len(sets)):
        sets.append(KernelSet(library().es_kernel_set_name(address).decode(), address))
    return sets


def chosen_set() -> KernelSet:
    """The fastest set, or the one that EDGESPEC_ISA names, once it has matched the reference."""
    sets = {found.name: found for found in kernel_sets()}
    wanted = os.environ.get("EDGESPEC_ISA")
    if wanted and wanted not in sets:
        raise InputError(f"EDGESPEC_ISA is {wanted!r}, but this CPU runs only {', '.join(sets)}")
    if not wanted and len(sets) == 1:
        raise KernelsUnavailable("this CPU has neither AVX2 nor 64-bit NEON")
    chosen = sets[wanted or next(iter(sets))]
    if fault := library().es_check(chosen.address, 1):
        raise KernelsUnavailable(f"the {chosen.name} kernels failed their check on {fault.decode()}")
    return chosen
