"""A whole process, from its start: the wait for the first text, and its peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from edgespec.bench.suites import Case
from edgespec.errors import EdgespecError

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


@dataclass(frozen=True)
class Start:
    first_token_seconds: float
    peak_memory_bytes: int | None  # known on Linux only


def measure_start(case: Case, arguments: Sequence[str], home: str) -> Start:
    """Run the case's system message and last message through `edgespec run`."""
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
    kilobytes = notices.splitlines()[-1]
    return Start(seconds, int(kilobytes) * 1024 if kilobytes else None)
