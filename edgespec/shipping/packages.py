"""The Python packages of a runtime, in the versions that are installed here, as another CPU's wheels."""

import importlib.metadata
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from edgespec.shipping.build_cache import PIP, run
from edgespec.shipping.llama import LLAMA
from edgespec.shipping.platforms import Platform
from edgespec.shipping.toolchain import GLIBC_MINOR, PYTHON_VERSION, Toolchain
from edgespec.store.installed import delete

# Enough for generation, reports and redaction, beside a back end. All of these have wheels for phones.
CORE = ("numpy", "jinja2", "charset-normalizer", "pint", "platformdirs")
_CONVERTERS = ("filelock", "gguf", "httpx2", "huggingface-hub", "ml-dtypes", "safetensors")
# What a runtime may have beyond the core. The server comes with the whole command, and so with the converters.
PARTS = ("converters", "onnx", "server")
_UNUSED = ("bin", "numpy/f2py", "numpy/distutils", "numpy/_core/include", "numpy/_core/lib", "numpy/_core/_simd.*")
_UNUSED_ANYWHERE = ("tests", "testsuite", "sboms", "__pycache__", "*.pyi", "*.pxd", "*.a", "RECORD")
_UNUSED_BY_THE_CORE = ("numpy/random", "numpy/fft", "numpy/polynomial", "numpy/testing")


def requirements(platform: Platform, parts: Collection[str]) -> list[str]:
    """llama-cpp-python is built apart, so its own requirements stand in for it."""
    names = {*CORE, "llguidance", *(_CONVERTERS if "converters" in parts else ())}
    plain = [one for one in _required_by("edgespec", platform) if "server" in parts or _name(one) in names]
    extras = (one for part in parts for one in _required_by("edgespec", platform, part) if one.marker)
    wanted = (*plain, *extras, *_required_by(LLAMA, platform))
    return sorted({f"{one.name}{one.specifier}" for one in wanted if _name(one) != LLAMA})


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _required_by(package: str, platform: Platform, extra: str = "") -> Iterator[Requirement]:
    board = {"sys_platform": "linux", "platform_machine": platform.machine, "extra": extra}
    every = map(Requirement, importlib.metadata.requires(package) or ())
    return (one for one in every if not one.marker or one.marker.evaluate(board))


def installed_versions() -> list[str]:
    """As pip's constraints. A local version, such as 1.0+cpu, is on no index."""
    names = {canonicalize_name(one.name) for one in importlib.metadata.distributions() if one.name} - {"edgespec"}
    return sorted(f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in names)


def install_packages(folder: Path, toolchain: Toolchain, parts: Collection[str]) -> None:
    platform = toolchain.platform
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, GLIBC_MINOR + 1))]
    choice = [f"--platform={tag}_{platform.machine}" for tag in reversed(tags)]
    choice += [f"--python-version={PYTHON_VERSION}", "--only-binary=:all:", "--no-compile"]
    with tempfile.TemporaryDirectory() as scratch:
        (versions := Path(scratch, "versions.txt")).write_text("\n".join(installed_versions()))
        wanted = requirements(platform, parts)
        run("fetching the packages", *PIP, "install", "-t", folder, "-c", versions, *choice, *wanted)
    if platform.has_small_numpy:
        _delete(folder, "numpy", "numpy.libs", "numpy-*")
        for path in toolchain.python.glob(f"lib/python{PYTHON_VERSION}/site-packages/numpy*"):
            shutil.copytree(path, folder / path.name)
    _delete(folder, *_UNUSED, *(f"**/{one}" for one in _UNUSED_ANYWHERE), *(() if parts else _UNUSED_BY_THE_CORE))


def _delete(folder: Path, *patterns: str) -> None:
    for pattern in patterns:
        for path in list(folder.glob(pattern)):
            delete(path)
