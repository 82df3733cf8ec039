"""Compare the C API with the Python API and the command, or watch its memory under load. SDK is from tools/sdk."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from edgespec.store import DEFAULT_MODEL

HERE = Path(__file__).resolve().parent
_EXAMPLE = HERE.parents[1] / "examples/c/job.c"
_PROMPT = "Explain how to scout a vineyard for mealybugs."
_PYTHON_APP = """
import json, sys, edgespec
options, request = map(json.loads, sys.argv[1:])
del request["task"]
with edgespec.load(**options) as engine:
    reply = engine.generate(**request)
    for piece in reply:
        print(json.dumps({"piece": piece}), flush=True)
    print(json.dumps({"result": reply.as_json()}))
"""


def scratch_folder() -> Path:
    return Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))


def compiled(source: Path, sdk: Path) -> Path:
    program, library = scratch_folder() / source.stem, sdk.absolute() / "lib"
    flags = ["-pthread", f"-I{sdk}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-ledgespec"]
    subprocess.run(["cc", "-O2", source, *flags, "-o", program], check=True)
    return program


def timed(command: Sequence[str | Path]) -> tuple[float, float, dict[str, Any]]:
    """The seconds from its start to its first output, and from that to its last line, which is also returned."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = [(time.perf_counter(), line) for line in process.stdout]
    if process.returncode:
        raise click.ClickException(f"{command[0]} failed")
    return lines[0][0] - began, lines[-1][0] - lines[0][0], json.loads(lines[-1][1])


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("sdk", type=Path)
@click.option("-m", "--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--threads", default=2, show_default=True)
@click.option("--tokens", default=128, show_default=True)
@click.option("--repeats", default=7, show_default=True)
def speed(sdk: Path, model: str, threads: int, tokens: int, repeats: int) -> None:
    """New processes take turns, and the reader times them. Drafts have 3 tokens, so that all do the same work."""
    options = json.dumps({"model": model, "threads": threads, "k": 3})
    request = {"task": "generate", "prompt": _PROMPT, "max_tokens": tokens}
    c_app = [str(compiled(_EXAMPLE, sdk)), options]
    command = [sys.executable, "-m", "edgespec", "run", "-m", model, f"--threads={threads}", "--k=3", "--json"]
    runners = {
        "C": [*c_app, json.dumps(request)],
        "Python": [sys.executable, "-c", _PYTHON_APP, options, json.dumps(request)],
        "the command": [*command, "--max-tokens=1", _PROMPT],
    }
    # The first turn calibrates, and isn't counted.
    turns = [{name: timed(one) for name, one in runners.items()} for _ in range(1 + repeats)][1:]
    replies = {tuple(turn[name][2]["result"]["tokens"]) for turn in turns for name in ("C", "Python")}
    if len(replies) > 1:
        raise click.ClickException("the tokens differ")
    count = len(replies.pop())
    for name in ("C", "Python"):
        click.echo(f"{name}: {statistics.median((count - 1) / turn[name][1] for turn in turns):.1f} tokens/s")
    ratios = sorted(turn["Python"][1] / turn["C"][1] for turn in turns)
    spread = f"from {ratios[0]:.3f} to {ratios[-1]:.3f}"
    click.echo(f"C's speed over Python's: {statistics.median(ratios):.3f} ({spread}), with the same {count} tokens")
    for name in ("C", "the command"):
        click.echo(f"first token, {name}: {statistics.median(turn[name][0] for turn in turns):.2f} s")


@main.command()
@click.argument("sdk", type=Path)
@click.option("-m", "--model", default="smollm2-135m", show_default=True)
@click.option("--jobs", type=click.IntRange(5), default=500, show_default=True)
@click.option("--reopen-every", default=100, show_default=True, help="Jobs between closing and opening the engine.")
@click.option("--in-app", is_flag=True, help="Run the engine inside the app's process, as on a phone.")
def memory(sdk: Path, model: str, jobs: int, reopen_every: int, in_app: bool) -> None:
    """Four threads run jobs, and cancel every third. The engine's own process is counted with the app's."""
    if in_app:
        sdk = shutil.copytree(sdk, scratch_folder() / "sdk")
        (sdk / "lib/edgespec/bin/python").unlink()  # so no process can be started
    requests: list[dict[str, object]] = [
        {"task": "report", "note": "blk 7, 20 vines. Mealybug on 3 vines."},
        {"task": "redact", "text": "Ring Ana on 555-0100."},
        *({"task": "generate", "prompt": f"Name {count} pests.", "max_tokens": 4} for count in range(2, 16)),
    ]
    arguments = json.dumps({"model": model, "threads": 1}), str(jobs), str(reopen_every), *map(json.dumps, requests)
    printed = subprocess.check_output([compiled(HERE / "sdk_stress.c", sdk), *arguments], text=True)
    if failures := re.findall(r'^job \d+ (.*"kind": "(?:input|failed)"\}|null)$', printed, re.MULTILINE):
        raise click.ClickException(f"{len(failures)} jobs failed, the first with {failures[0]}")
    sizes = [int(one) * 1024 / 1e6 for one in re.findall(r"^memory (\d+)", printed, re.MULTILINE)]
    cancelled = printed.count('"cancelled"')
    click.echo(f"{jobs} jobs, of which {cancelled} ended as cancelled")
    click.echo(f"MB after each fifth: {', '.join(f'{one:.1f}' for one in sizes)} ({sizes[-1] / sizes[0] - 1:+.1%})")


if __name__ == "__main__":
    main()
