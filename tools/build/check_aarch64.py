"""Cross-build edgespec and llama.cpp for aarch64, and check under qemu-user that drafts change no token.

It runs on Debian, without root, and needs cmake, g++-aarch64-linux-gnu and qemu-user.
Emulation says nothing about speed.
"""

import importlib.metadata
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import click
from app_wheel import CHECKOUT, HERE, LLAMA, PIP, build_wheel, run

from edgespec.store import ModelStore
from edgespec.system.home import home_folder

_PROMPT = "Scouts found aphids on 12 of 50 leaves in block 4. Scouts found aphids on"
_PROGRAM = """
import json, platform, sys, edgespec
model, prompt, count, options = json.loads(sys.argv[1])
with edgespec.load(model, offline=True, memory=False, **options) as engine:
    reply = engine.generate(prompt, raw=True, max_tokens=count)
    seen = {name: getattr(reply.stats, name) for name in ("kernels", "exact", "drafted", "accepted")}
    print(json.dumps({"machine": platform.machine(), **seen, "text": reply.text, "tokens": reply.tokens}))
"""


def arm_system(folder: Path) -> Path:
    """Debian's arm64 Python and the libraries under it, unpacked. This machine's own packages are left alone."""
    root, apt = folder / "root", folder / "apt"
    if root.exists():
        return root
    for part in ("lists/partial", "archives/partial"):
        (apt / part).mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Debug::NoLocking": "true"}
    settings |= {"Dir::State": str(apt), "Dir::State::status": str(apt / "status"), "Dir::Cache": str(apt)}
    options = [f"--option={key}={value}" for key, value in settings.items()]
    run("apt-get", *options, "update")
    run("apt-get", *options, "install", "--yes", "--download-only", "--no-install-recommends", "python3", "libstdc++6")
    for package in (apt / "archives").glob("*.deb"):
        run("dpkg", "--extract", package, apt / "root")
    if not (apt / "root/lib").exists():  # newer releases keep everything under /usr
        (apt / "root/lib").symlink_to("usr/lib")
    (apt / "root").rename(root)
    shutil.rmtree(apt)
    return root


def arm_llama(folder: Path) -> Path:
    """llama-cpp-python, built as the CMakeLists.txt here says. Return a folder for PYTHONPATH."""
    version = importlib.metadata.version(LLAMA)
    source, build = folder / f"llama_cpp_python-{version}", folder / f"llama-build-{version}"
    if not source.exists():
        run(*PIP, "download", "--no-deps", "--no-binary", LLAMA, "--dest", folder, f"{LLAMA}=={version}")
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    click.echo(f"Building {LLAMA} {version}, which takes some minutes the first time.", err=True)
    toolchain = HERE / "aarch64.cmake"
    run("cmake", "-S", HERE, "-B", build, f"-DLLAMA_SOURCE={source}/vendor/llama.cpp", "--toolchain", toolchain)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    run("cmake", "--build", build, "--target", "llama", "--parallel", jobs)
    shutil.copytree(build / "bin", source / "llama_cpp/lib", dirs_exist_ok=True)
    return source


def install_core(site: Path, root: Path, folder: Path) -> None:
    """The wheel, and nothing beside it but what it and llama-cpp-python import."""
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    platforms = [f"--platform={tag}_aarch64" for tag in ("linux", "manylinux2014", "manylinux_2_28")]
    packages = [str(build_wheel("linux-aarch64", folder, backend=False)), "diskcache", "typing_extensions"]
    choice = [*platforms, f"--python-version={version}", "--only-binary=:all:"]
    run(*PIP, "install", "--target", site, *choice, *packages)


@click.command(help=__doc__)
@click.option("--model", default="smollm2-135m", show_default=True)
@click.option("--draft", default="memory", show_default=True)
@click.option("--tokens", default=24, show_default=True)
@click.option("--cpu", default="cortex-a76", show_default=True, help="The default is a Raspberry Pi 5's.")
@click.option("--threads", default=1, show_default=True, help="For the drafted run. The plain one has one.")
@click.option("--folder", type=click.Path(file_okay=False, path_type=Path), default=CHECKOUT / "build/aarch64")
def main(model: str, draft: str, tokens: int, cpu: str, threads: int, folder: Path) -> None:
    folder, store = folder.absolute(), ModelStore(home_folder())
    verifier, drafter = str(store.resolve(model)), draft if draft == "memory" else str(store.resolve(draft))
    root, llama = arm_system(folder), arm_llama(folder)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        install_core(site := Path(scratch, "site"), root, Path(scratch))
        variables = [f"PYTHONPATH={site}:{llama}", f"PYTHONHOME={root}/usr", f"EDGESPEC_HOME={scratch}/home"]
        python = ["qemu-aarch64", "-cpu", cpu, "-L", str(root), f"{root}/usr/bin/python3", "-P", "-c", _PROGRAM]
        results = []
        for options in ({"draft": "none", "threads": 1}, {"draft": drafter, "k": 3, "threads": threads}):
            printed = run("env", *variables, *python, json.dumps([verifier, _PROMPT, tokens, options]))
            click.echo(printed, nl=False)
            results.append(json.loads(printed))
    plain, drafted = results
    if any((one["machine"], one["exact"]) != ("aarch64", True) for one in results):
        raise click.ClickException("it did not run exactly on the ARM kernels")
    if plain["tokens"] != drafted["tokens"]:
        raise click.ClickException("drafts changed the tokens")
    if not 0 < drafted["accepted"] < drafted["drafted"]:
        raise click.ClickException("this shows too little, as drafts were not both accepted and rejected")
    count, kernels = len(plain["tokens"]), plain["kernels"]
    click.echo(f"The same {count} tokens, drafted and plain, on the {kernels} kernels under emulation.")


if __name__ == "__main__":
    main()
