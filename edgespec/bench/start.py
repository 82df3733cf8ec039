"""A whole process, from its start: the wait for the first text, and its peak memory."""

import dataclasses
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from edgespec.bench.suites import Case
from edgespec.errors import EdgespecError
from edgespec.models.config import LoadConfig
from edgespec.models.loader import Models

# A child's ru_maxrss starts at its parent's size, so the child reports the kernel's figure for itself.
_PROGRAM = """
import pathlib, sys
from edgespec.cli import main
status = main()
report = pathlib.Path("/proc/self/status")
peaks = [line.split()[1] for line in report.read_text().splitlines() if "VmHWM" in line] if report.exists() else []
print("" if status else "".join(peaks), file=sys.stderr)
sys.exit(status)
"""


def measure_start(cases: Sequence[Case], config: LoadConfig, models: Models) -> dict[str, Any]:
    """The first process calibrates and stores the system prompt's state. Those after it are the usual case."""
    arguments = _arguments(config, models)
    with tempfile.TemporaryDirectory(prefix="edgespec-bench-") as home:
        _run(dataclasses.replace(cases[-1], max_tokens=8), arguments, home)
        seconds, peaks = zip(*(_run(case, arguments, home) for case in cases[:3]), strict=True)
    return {"first_token_seconds": statistics.median(seconds), "peak_memory_bytes": max(peaks) or None}


def _arguments(config: LoadConfig, models: Models) -> list[str]:
    draft = "none" if config.draft == "none" else models.source
    options: dict[str, object] = {"model": models.verifier.path, "draft": draft, "kernels": config.kernels}
    options |= {"context": config.context, "threads": config.threads, "widths": ",".join(map(str, config.widths or ()))}
    arguments = [f"--{name}={value}" for name, value in options.items() if value]
    for flag, (_, provider) in (("--provider", config.verifier_device), ("--draft-provider", config.drafter_device)):
        arguments.append(f"{flag}={provider.name}")
        arguments += [f"{flag}-option={key}={value}" for key, value in provider.options.items()]
    return arguments


def _run(case: Case, arguments: Sequence[str], home: str) -> tuple[float, int]:
    """Give `edgespec run` the case's system and last messages. The peak memory is 0, except on Linux."""
    system = [f"--system={message['content']}" for message in case.messages[:1] if message["role"] == "system"]
    command = [sys.executable, "-c", _PROGRAM, "run", *arguments, *system, f"--max-tokens={case.max_tokens}"]
    began = time.perf_counter()
    with subprocess.Popen(
        [*command, "--", case.messages[-1]["content"]],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        env=os.environ | {"EDGESPEC_HOME": home},
    ) as process:
        assert process.stdout
        process.stdout.read(1)
        seconds = time.perf_counter() - began
        notices = process.communicate()[1].decode(errors="replace")
    if process.returncode:
        raise EdgespecError(f"a trial run failed: {notices.strip()}")
    return seconds, 1024 * int(notices.splitlines()[-1] or 0)
