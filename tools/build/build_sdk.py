"""Build FOLDER/include/edgespec.h, FOLDER/lib/libedgespec.so and all that they need. The folder can be moved.

The first build for a platform fetches a compiler and a Python from conda-forge, and compiles llama.cpp.
"""

import shutil
from pathlib import Path

import click

from edgespec.errors import EdgespecError
from edgespec.shipping.build_cache import BuildCache, digest_of_sources
from edgespec.shipping.output import filling
from edgespec.shipping.packages import PARTS
from edgespec.shipping.platforms import PLATFORMS, own_platform
from edgespec.shipping.runtime import build_runtime
from edgespec.shipping.toolchain import PYTHON_VERSION, Toolchain
from edgespec.system.progress import format_bytes

SDK = Path(__file__).resolve().parents[2] / "sdk"


def build_sdk(folder: Path, toolchain: Toolchain, parts: tuple[str, ...]) -> None:
    def build_library(prefix: Path) -> None:
        headers = toolchain.python / f"include/python{PYTHON_VERSION}"
        toolchain.install_project(SDK / "src", prefix, PYTHON_INCLUDE=headers, PYTHON_LIBRARY=toolchain.python_library)

    inputs = toolchain.settings, toolchain.python, digest_of_sources(SDK / "src", SDK / "include")
    library = toolchain.cache.step("library", inputs, "Compiling libedgespec", build_library)
    shutil.copytree(library, folder, dirs_exist_ok=True)
    shutil.copytree(SDK / "include", folder / "include")
    shutil.copy(SDK.parent / "LICENSE", folder)
    # Not in lib itself, where an app's linker would find Python's libraries in place of the system's.
    build_runtime(folder / "lib/edgespec", toolchain, parts)


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--platform", type=click.Choice(list(PLATFORMS)), default=own_platform(), show_default=True)
@click.option(
    "--with",
    "parts",
    type=click.Choice(PARTS),
    multiple=True,
    help="Add fetching and converting models, ONNX Runtime, or the command with its server. Repeatable.",
)
def main(folder: Path, platform: str, parts: tuple[str, ...]) -> None:
    cache = BuildCache(lambda stage, *_: click.echo(stage, err=True))
    try:
        with filling(folder, "lib/libedgespec.so") as scratch:
            build_sdk(scratch, Toolchain(PLATFORMS[platform], cache), parts)
    except (EdgespecError, OSError) as error:
        raise click.ClickException(str(error)) from error
    size = sum(file.stat().st_size for file in folder.rglob("*"))
    click.echo(f"The SDK for {platform} is in {folder} ({format_bytes(size)}).")


if __name__ == "__main__":
    main(prog_name="tools/sdk")
