"""conda-forge's GCC and Python for a platform. This machine's own would tie a build to its C library."""

import importlib.metadata
import os
import re
import sys
import tempfile
from pathlib import Path

from edgespec.shipping.build_cache import PIP, BuildCache, run
from edgespec.shipping.platforms import Platform
from edgespec.system.home import replacing
from edgespec.system.machine import default_threads

# The installed packages' versions all have wheels for this one, and it can compile their bytecode.
PYTHON_VERSION = "{}.{}".format(*sys.version_info)
# llguidance's wheels ask for this glibc. conda-forge's nearest that is no newer is the sysroot.
GLIBC_MINOR = 31
_RATTLER, _GCC, _SYSROOT = "py-rattler==0.30.0", "14", "2.28"


class Toolchain:
    def __init__(self, platform: Platform, cache: BuildCache) -> None:
        self.platform, self.cache = platform, cache
        compilers = [f"gxx_impl_{platform.conda} {_GCC}.*", f"sysroot_{platform.conda} {_SYSROOT}.*"]
        self._tools = self._environment("compiler", "", *compilers, "cmake", "ninja")
        # PyPI's numpy carries 28 MB of OpenBLAS, for the large products that we never give it.
        numpy = (f"numpy >=2,<={importlib.metadata.version('numpy')}", "libblas * *netlib") * platform.has_small_numpy
        self.python = self._environment("python", platform.conda, f"python {PYTHON_VERSION}.*", "libstdcxx", *numpy)
        self.python_library = self.python / f"lib/libpython{PYTHON_VERSION}.so.1.0"
        flags, linking = f"-march={platform.baseline}", "-Wl,--disable-new-dtags,--allow-shlib-undefined"
        self.settings: dict[str, object] = {
            "CMAKE_SYSTEM_NAME": "Linux",
            "CMAKE_SYSTEM_PROCESSOR": platform.machine,
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_C_COMPILER": self.program("gcc"),
            "CMAKE_CXX_COMPILER": self.program("g++"),
            "CMAKE_C_FLAGS": flags,
            "CMAKE_CXX_FLAGS": flags,
            "CMAKE_EXE_LINKER_FLAGS": linking,
            "CMAKE_SHARED_LINKER_FLAGS": linking,
            "CMAKE_INSTALL_RPATH": "$ORIGIN",
            "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        }

    def _environment(self, name: str, subdir: str, *specs: str) -> Path:
        def install_client(folder: Path) -> None:
            run("fetching py-rattler", *PIP, "install", "--no-deps", "--only-binary=:all:", "-t", folder, _RATTLER)

        def install(folder: Path) -> None:
            client = self.cache.step("rattler", _RATTLER, "Fetching a client for conda-forge", install_client)
            program = [sys.executable, "-P", str(Path(__file__).with_name("conda.py")), str(folder), subdir, *specs]
            run(f"fetching the {name}", *program, environment=os.environ | {"PYTHONPATH": str(client)})
            # This GCC would have all that it links look for libraries in its own folder.
            for file in folder.glob("lib/gcc/*/*/specs"):
                with replacing(file) as scratch:
                    scratch.write_text(file.read_text().replace(f"-rpath {folder}/lib", ""))

        return self.cache.step(name, (subdir, specs), f"Fetching the {name} for {self.platform.name}", install)

    def program(self, name: str) -> Path:
        return self._tools / f"bin/{self.platform.machine}-conda-linux-gnu-{name}"

    def install_project(self, source: Path, prefix: Path, **settings: object) -> None:
        """Build a CMake project, and install it stripped. Each library looks beside itself before anywhere else."""
        settings |= self.settings | {"CMAKE_INSTALL_PREFIX": prefix}
        # Nothing else of the environment, whose CFLAGS and the like are meant for this machine.
        environment = {"PATH": os.pathsep.join([str(self._tools / "bin"), os.defpath])}
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(default_threads())
        with tempfile.TemporaryDirectory() as build:
            for arguments in (
                ["-G", "Ninja", "-S", str(source), "-B", build, *(f"-D{key}={one}" for key, one in settings.items())],
                ["--build", build, "--parallel", jobs],
                ["--install", build, "--strip"],
            ):
                run(f"building {source.name}", self._tools / "bin/cmake", *arguments, environment=environment)

    def needed_by(self, *files: Path) -> set[str]:
        """The names of the libraries that these link to."""
        listing = run("reading libraries", self.program("readelf"), "--dynamic", *files)
        return set(re.findall(r"\(NEEDED\).*\[(.+)\]", listing))

    def copy_stripped(self, file: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        run(f"stripping {file.name}", self.program("strip"), "--strip-unneeded", "-o", copy, file)
