"""Finding shared libraries, which an app keeps apart from the Python packages that they came in."""

import ctypes
import mmap
import os
import sys
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from edgespec.errors import InputError

KERNELS, LLAMA = "edgespec_kernels", "llama"
_THREAD_HEAP_BYTES, _BLOCK_BYTES = 64 << 20, 1 << 20

# A process can't unload a library, so the choice is the process's and not an engine's.
_named_folder: Path | None = None
_opened: dict[str, str] = {}


def _exit_with_one_line(cause: str, status: int) -> NoReturn:
    os.write(2, f"edgespec: {cause}\n".encode(errors="replace"))
    os._exit(status)


# For a library that has failed and can't return. The SDK replaces it, as the process isn't its to end.
give_up: Callable[[str, int], NoReturn] = _exit_with_one_line


def on_phone() -> bool:
    # Before 3.13, Python calls Android "linux".
    return sys.platform in ("android", "ios") or hasattr(sys, "getandroidapilevel")


def named_folder() -> Path | None:
    return _named_folder


def use_library_folder(chosen: object) -> None:
    """Look here first from now on. None changes nothing."""
    global _named_folder
    if chosen is None:
        return
    if not isinstance(chosen, str | os.PathLike):
        raise InputError(f"libraries must be a folder's path, not {chosen!r}")
    folder = Path(os.fsdecode(chosen)).absolute()
    held = {name: file for name in (KERNELS, LLAMA) if (file := _file_in([folder], name))}
    if not held:
        wanted = " nor ".join(_file_names(name)[0] for name in (KERNELS, LLAMA))
        raise InputError(f"libraries is {folder}, which holds neither {wanted}")
    for name, file in held.items():
        if os.path.realpath(_opened.get(name, file)) != os.path.realpath(file):
            raise InputError(f"libraries is {folder}, but this process has already loaded {_opened[name]}")
    _named_folder = folder


def _file_names(name: str) -> list[str]:
    platform: str = sys.platform
    if platform == "win32":
        return [f"lib{name}.dll", f"{name}.dll"]
    if platform in ("darwin", "ios"):
        # An iOS app's libraries are signed frameworks. A .fwork file points to one, and ctypes follows it.
        frameworks = [f"{stem}.framework/{stem}" for stem in (f"lib{name}", name)]
        return [f"lib{name}.dylib", f"lib{name}.fwork", *frameworks, f"lib{name}.so"]
    return [f"lib{name}.so"]


def _file_in(folders: Iterable[Path], name: str) -> str | None:
    files = (str(folder / file) for folder in folders for file in _file_names(name))
    return next(filter(os.path.isfile, files), None)


def open_library(name: str, usual_folders: Iterable[Path], needs: Iterable[str] = ()) -> ctypes.CDLL:
    """Raises OSError. `needs` are the libraries beside it that it links to, each before those that use it."""
    folders = [*filter(None, [_named_folder]), *usual_folders]
    folder = next((folder for folder in folders if _file_in([folder], name)), None)
    if folder is None and not on_phone():
        raise FileNotFoundError(f"{_file_names(name)[0]} was not found")
    beside = [folder] if folder else []
    # A phone's linker doesn't look beside a library for those that it needs, but uses any that are loaded.
    for file in filter(None, (_file_in(beside, needed) for needed in needs)):
        ctypes.CDLL(file)
    # Android may leave libraries inside the app's archive, where only their bare names find them.
    file = _file_in(beside, name) or _file_names(name)[0]
    library = ctypes.CDLL(file)
    _opened[name] = file
    return library


def note_opened(name: str, library: ctypes.CDLL) -> None:
    """For a library that its own package loaded."""
    _opened.setdefault(name, library._name)


def file_of(library: ctypes.CDLL, function: str) -> Path:
    """Where a library that exports this function was loaded from."""
    if Path(library._name).is_absolute():
        return Path(library._name)
    found = (ctypes.c_char_p * 4)()  # a Dl_info, whose first field is the path
    ctypes.CDLL(None).dladdr(library[function], found)
    return Path(os.fsdecode(found[0] or library._name))


def checksum(file: Path) -> int:
    """Of a library, which may be inside an app's archive."""
    archive, _, member = str(file).rpartition("!/")
    if not archive or file.exists():
        return zlib.crc32(file.read_bytes())
    import zipfile

    with zipfile.ZipFile(archive) as app:
        return app.getinfo(member).CRC


def release_free_memory() -> None:
    """glibc keeps what was freed, which after a load or an unload is tens of megabytes that the system could use."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def release_thread_heap() -> None:
    """glibc gives each thread a heap, whose free end `malloc_trim` skips. So this borrows it, and drops its pages."""
    if sys.platform != "linux" or not hasattr(libc := ctypes.PyDLL(None), "malloc_trim"):
        return
    libc.malloc.restype = ctypes.c_void_p
    blocks = [libc.malloc(ctypes.c_size_t(_BLOCK_BYTES)) for _ in range(_THREAD_HEAP_BYTES // _BLOCK_BYTES)]
    for block in filter(None, blocks):
        first_page = ctypes.c_void_p(block + -block % mmap.PAGESIZE)
        libc.madvise(first_page, ctypes.c_size_t(_BLOCK_BYTES - mmap.PAGESIZE), mmap.MADV_DONTNEED)
        libc.free(ctypes.c_void_p(block))
