"""A runtime: a folder with Python, edgespec and all that they need but glibc, which works wherever it is put.

It holds no links, and only bytecode, so it survives any copy and starts quickly from a read-only disk.
"""

import importlib.metadata
import json
import py_compile
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path

import edgespec
from edgespec.shipping import packages
from edgespec.shipping.build_cache import digest_of_sources
from edgespec.shipping.llama import NATIVE, portable_llama
from edgespec.shipping.toolchain import PYTHON_VERSION, Toolchain

_STANDARD = f"lib/python{PYTHON_VERSION}"
PACKAGES = f"{_STANDARD}/site-packages"
_OURS = Path(edgespec.__file__).parent
_NO_USE = (
    *("__pycache__", "site-packages", "lib-dynload", "config-*", "test", "idlelib", "tkinter", "turtle*", "curses"),
    *("ensurepip", "venv", "lib2to3", "distutils", "pydoc_data"),
)
_NO_USE_EXTENSIONS = ("_test", "_ctypes_test", "xx", "_xx", "_tkinter", "_curses", "_crypt", "nis", "ossaudiodev")
# For downloads and terminals. Without OpenSSL, hashlib has Python's own digests.
_NO_USE_IN_THE_CORE = ("_ssl", "_hashlib", "readline")
_OF_THE_COMMAND = ("__main__.py", "cli", "server", "bench", "training", "shipping")
# By its path, so that a process stays with its own version of a bundle while another is installed.
_COMMAND = """#!/bin/sh
exec "$(dirname "$(readlink -f "$0")")/python" -I -B -Xutf8 -m edgespec "$@"
"""


def build_runtime(folder: Path, toolchain: Toolchain, parts: Collection[str]) -> None:
    """`parts` are some of `packages.PARTS`."""
    cache, platform, parts = toolchain.cache, toolchain.platform, sorted(parts)
    llama = portable_llama(toolchain)

    def build_kernels(prefix: Path) -> None:
        settings = {"PYTHON_LIBRARY": toolchain.python_library, "PACKAGES": PACKAGES}
        toolchain.install_project(NATIVE / "launcher", prefix, **settings)

    def gather(prefix: Path) -> None:
        packages.install_packages(prefix / PACKAGES, toolchain, parts)
        shutil.copytree(llama, prefix / PACKAGES, dirs_exist_ok=True)
        _compile(prefix / PACKAGES)
        _copy_python(prefix, toolchain, _NO_USE_EXTENSIONS + (() if parts else _NO_USE_IN_THE_CORE))

    sources = digest_of_sources(_OURS / "kernels/src", NATIVE / "launcher")
    kernels = cache.step(
        "kernels", (toolchain.settings, toolchain.python, sources), "Compiling the kernels", build_kernels
    )
    recipe = digest_of_sources(Path(__file__), Path(packages.__file__))
    inputs = (
        recipe,
        llama,
        toolchain.python,
        parts,
        packages.requirements(platform, parts),
        packages.installed_versions(),
    )
    shutil.copytree(cache.step("packages", inputs, "Gathering the packages", gather), folder)
    _copy_edgespec(folder / PACKAGES, parts)
    shutil.copytree(kernels, folder, dirs_exist_ok=True)
    if "server" in parts:
        (folder / "bin/edgespec").write_text(_COMMAND)
        (folder / "bin/edgespec").chmod(0o755)


def _compile(folder: Path, root: Path | None = None) -> None:
    """Replace each source file by its bytecode."""
    with warnings.catch_warnings(action="ignore"):
        for file in list(folder.rglob("*.py")):
            name, mode = file.relative_to(root or folder).as_posix(), py_compile.PycInvalidationMode.UNCHECKED_HASH
            py_compile.compile(str(file), f"{file}c", name, doraise=True, optimize=0, invalidation_mode=mode)
            file.unlink()


def _copy_python(prefix: Path, toolchain: Toolchain, unwanted: tuple[str, ...]) -> None:
    python, archive = toolchain.python, prefix / f"lib/python{PYTHON_VERSION.replace('.', '')}.zip"
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as modules:
        _compile(
            copy := shutil.copytree(python / _STANDARD, Path(scratch, "lib"), ignore=shutil.ignore_patterns(*_NO_USE))
        )
        for file in sorted(copy.rglob("*.pyc")):
            modules.write(file, file.relative_to(copy))
    extensions = (python / _STANDARD / "lib-dynload").glob("*.so")
    wanted = [toolchain.python_library, *(file for file in extensions if not file.name.startswith(unwanted))]
    taken = set[str]()
    while wanted:
        for file in wanted:
            taken.add(name := file.relative_to(python).as_posix())
            toolchain.copy_stripped(file, prefix / name)
        needed = (f"lib/{name}" for name in toolchain.needed_by(*prefix.rglob("*.so"), *prefix.rglob("*.so.[0-9]*")))
        wanted = [python / name for name in needed if name not in taken and (python / name).exists()]
    for record in python.glob("conda-meta/*.json"):
        package = json.loads(record.read_bytes())
        if not taken.isdisjoint(package["files"]):
            notice = prefix / "licenses" / package["name"]
            notice.mkdir(parents=True)
            (notice / "ORIGIN").write_text(
                "{name} {version} {build}, from conda-forge: {license}\n".format_map(package)
            )
            if (texts := Path(package["extracted_package_dir"], "info/licenses")).exists():
                shutil.copytree(texts, notice, dirs_exist_ok=True)


def _copy_edgespec(site: Path, parts: Collection[str]) -> None:
    left_out = {_OURS / "kernels/src", NATIVE}
    if "server" not in parts:
        left_out |= {_OURS / name for name in _OF_THE_COMMAND}
        left_out |= set() if "converters" in parts else {_OURS / "store/convert"}

    def ignored(folder: str, names: list[str]) -> list[str]:
        built = ("__pycache__", ".so", ".dylib", ".dll")
        return [name for name in names if Path(folder, name) in left_out or name.endswith(built)]

    _compile(shutil.copytree(_OURS, site / "edgespec", ignore=ignored), site)
    installed = importlib.metadata.distribution("edgespec")
    for name in ("METADATA", "licenses/LICENSE"):
        (file := site / f"edgespec-{installed.version}.dist-info" / name).parent.mkdir(exist_ok=True)
        file.write_text(installed.read_text(name) or "", encoding="utf-8")
