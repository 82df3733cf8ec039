"""llama-cpp-python for another machine. The installed one was compiled for this machine's own CPU."""

import importlib.metadata
import shutil
import tarfile
from pathlib import Path

from edgespec.shipping.build_cache import PIP, digest_of_sources, run
from edgespec.shipping.toolchain import Toolchain

LLAMA = "llama-cpp-python"
NATIVE = Path(__file__).with_name("native")


def portable_llama(toolchain: Toolchain) -> Path:
    """A folder that holds the package `llama_cpp`, with its libraries and licences."""
    version, cache = importlib.metadata.version(LLAMA), toolchain.cache

    def fetch(folder: Path) -> None:
        run(
            f"fetching {LLAMA}",
            *PIP,
            "download",
            "--no-deps",
            "--no-binary",
            LLAMA,
            "-d",
            folder,
            f"{LLAMA}=={version}",
        )
        (archive,) = folder.glob("*.tar.gz")
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        archive.unlink()

    def build(folder: Path) -> None:
        (source,) = cache.step("llama-source", version, "Fetching llama.cpp", fetch).iterdir()
        package = shutil.copytree(source / "llama_cpp", folder / "llama_cpp", ignore=shutil.ignore_patterns("server"))
        toolchain.install_project(NATIVE / "llama", package, LLAMA_SOURCE=source / "vendor/llama.cpp")
        shutil.copy(source / "LICENSE.md", package)
        shutil.copy(source / "vendor/llama.cpp/LICENSE", package / "lib")

    inputs = version, toolchain.settings, digest_of_sources(NATIVE / "llama", NATIVE / "lean_llama.cmake")
    return cache.step("llama", inputs, "Compiling llama.cpp, which takes several minutes the first time", build)
