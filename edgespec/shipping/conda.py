"""A program that installs packages from conda-forge. Only it needs py-rattler, which is too large to depend on.

python conda.py FOLDER SUBDIR SPEC...    where SUBDIR is a platform, or empty for this machine's
"""

import asyncio
import os
import sys

import rattler

# The oldest boards: Debian 11, Ubuntu 20.04 and JetPack 5.
_BOARD = {"__glibc": "2.31", "__linux": "4.18", "__unix": "0"}


async def install(folder: str, subdir: str, *specs: str) -> None:
    platform = rattler.Subdir(subdir) if subdir else rattler.Subdir.current()
    board = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in _BOARD.items()
    ]
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        platforms=[platform, "noarch"],
        virtual_packages=board if subdir else rattler.VirtualPackage.detect(),
        constraints=["icu <0"] if subdir else [],  # some builds of SQLite bring 35 MB of it
    )
    await rattler.install(records, folder, platform=platform, show_progress=False, execute_link_scripts=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
