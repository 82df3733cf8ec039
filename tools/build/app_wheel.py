"""Cross-build a wheel of edgespec for an app. It asks for the core's packages only, and has no command line.

Android needs the NDK, named by ANDROID_NDK_HOME; iOS a Mac with Xcode; linux-aarch64 Debian's cross compiler.
"""

import os
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import click
import tomli_w
from packaging.requirements import Requirement

from edgespec.shipping.build_cache import PIP
from edgespec.shipping.llama import LLAMA
from edgespec.shipping.packages import CORE

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
# The oldest systems that Python supports.
_ANDROID_API, _IOS_VERSION = 24, "13.0"
_BUILT = ("*.so", "*.dylib", "*.dll", "__pycache__")
TARGETS = (
    *("android-arm64-v8a", "android-x86_64"),
    *("ios-arm64-iphoneos", "ios-arm64-iphonesimulator", "ios-x86_64-iphonesimulator"),
    "linux-aarch64",
)


def run(*command: str | Path) -> str:
    """Return what it prints. That is shown only if it fails."""
    if not shutil.which(command[0]):
        raise click.ClickException(f"this needs {command[0]}, which is not installed")
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise click.ClickException(f"{' '.join(map(str, command))} failed:\n{result.stdout[-4000:]}{result.stderr}")
    return result.stdout


def platform_settings(target: str) -> tuple[str, dict[str, str]]:
    """The wheel's platform tag, and CMake's settings."""
    system, _, variant = target.partition("-")
    if system == "android":
        toolchain = Path(os.environ.get("ANDROID_NDK_HOME", ""), "build/cmake/android.toolchain.cmake").absolute()
        if not toolchain.is_file():
            raise click.ClickException("set ANDROID_NDK_HOME to the NDK's folder, the one that holds build/cmake")
        return f"android_{_ANDROID_API}_{variant.replace('-', '_')}", {
            "CMAKE_TOOLCHAIN_FILE": str(toolchain),
            "ANDROID_ABI": variant,
            "ANDROID_PLATFORM": f"android-{_ANDROID_API}",
            "CMAKE_SHARED_LINKER_FLAGS": "-Wl,-z,max-page-size=16384",  # newer phones have 16 KB pages
        }
    if system == "ios":
        if not shutil.which("xcrun"):
            raise click.ClickException("a wheel for iOS needs a Mac with Xcode")
        architecture, sdk = variant.split("-")
        return f"ios_{_IOS_VERSION.replace('.', '_')}_{architecture}_{sdk}", {
            "CMAKE_SYSTEM_NAME": "iOS",
            "CMAKE_OSX_SYSROOT": sdk,
            "CMAKE_OSX_ARCHITECTURES": architecture,
            "CMAKE_OSX_DEPLOYMENT_TARGET": _IOS_VERSION,
        }
    return "linux_aarch64", {"CMAKE_TOOLCHAIN_FILE": str(HERE / "aarch64.cmake")}


def core_project(backend: bool) -> dict[str, Any]:
    """The checkout's pyproject.toml, changed to describe the wheel."""
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    project = settings["project"]
    wanted = (*CORE, LLAMA) if backend else CORE
    project["dependencies"] = [one for one in project["dependencies"] if Requirement(one).name in wanted]
    # No public index may serve a version like this, so an app that pins it can't be given a stranger's package.
    project["version"] += "+core"
    del project["scripts"], project["optional-dependencies"]
    return settings


def build_wheel(target: str, out: Path, backend: bool) -> Path:
    tag, definitions = platform_settings(target)
    definitions["EDGESPEC_REQUIRE_KERNELS"] = "ON"
    options = [f"-Cwheel.tags=py3-none-{tag}", *(f"-Ccmake.define.{key}={one}" for key, one in definitions.items())]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        (source / "pyproject.toml").write_text(tomli_w.dumps(core_project(backend)))
        shutil.copytree(CHECKOUT / "edgespec", source / "edgespec", ignore=shutil.ignore_patterns(*_BUILT))
        for file in ("CMakeLists.txt", "LICENSE", "README.md"):
            shutil.copy(CHECKOUT / file, source)
        run(*PIP, "wheel", "--no-deps", "--wheel-dir", source / "dist", *options, source)
        (wheel,) = (source / "dist").iterdir()
        out.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(wheel, out))


@click.command(help=__doc__)
@click.argument("targets", nargs=-1, required=True, type=click.Choice(TARGETS))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="dist", show_default=True)
@click.option("--no-backend", is_flag=True, help="Don't ask for llama-cpp-python, as the app brings its own back end.")
def main(targets: tuple[str, ...], out: Path, no_backend: bool) -> None:
    for target in targets:
        click.echo(build_wheel(target, out, not no_backend))


if __name__ == "__main__":
    main()
