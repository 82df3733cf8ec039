"""What the tools that build for other systems share."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

CHECKOUT = Path(__file__).resolve().parents[1]
CROSS = CHECKOUT / "tools" / "cross"
PIP = [sys.executable, "-m", "pip", "--quiet"]
LLAMA = "llama-cpp-python"


def run(*command: str | Path, cwd: Path | None = None, variables: Mapping[str, str] | None = None) -> str:
    """Return what it prints. That is shown only if it fails."""
    if not shutil.which(command[0]):
        raise click.ClickException(f"this needs {command[0]}, which is not installed")
    environment = {**os.environ, **(variables or {})}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise click.ClickException(f"{' '.join(map(str, command))} failed:\n{result.stdout[-4000:]}{result.stderr}")
    return result.stdout


def requirements(*names: str) -> list[str]:
    """The project's own bounds on these packages."""
    listed: list[str] = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    by_name = {re.split(r"[^\w.-]", requirement)[0]: requirement for requirement in listed}
    return [by_name[name] for name in names]


def bare_llama(version: str, folder: Path, cmake_options: Sequence[str] = ()) -> Path:
    """Build llama-cpp-python as cross/CMakeLists.txt says, unless that is done. Return a folder for PYTHONPATH."""
    source, build, site = folder / f"llama_cpp_python-{version}", folder / "llama-build", folder / f"llama-{version}"
    if site.exists():
        return site
    click.echo(f"Building {LLAMA} {version}, which takes some minutes.", err=True)
    if not source.exists():
        run(*PIP, "download", "--no-deps", "--no-binary", LLAMA, "--dest", folder, f"{LLAMA}=={version}")
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    run("cmake", "-S", CROSS, "-B", build, f"-DLLAMA_SOURCE={source}/vendor/llama.cpp", *cmake_options)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    run("cmake", "--build", build, "--target", "llama", "--parallel", jobs)
    shutil.copytree(source / "llama_cpp", build / "site/llama_cpp", dirs_exist_ok=True)
    shutil.copytree(build / "bin", build / "site/llama_cpp/lib", dirs_exist_ok=True)
    (build / "site").rename(site)
    for leftover in (build, source):
        shutil.rmtree(leftover)
    return site
