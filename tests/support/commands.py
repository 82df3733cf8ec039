"""Running the command line, in this process or in a new one."""

import io
import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from edgespec.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def is_refusal(self, status=2):
        return (self.status, self.out, self.err.count("\n")) == (status, "", 1) and self.err.startswith("edgespec: ")


def call(*arguments, piped=b""):
    stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(data), "utf-8") for data in (piped, b"", b""))
    with (
        mock.patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr, unraisablehook=sys.unraisablehook),
        mock.patch.object(logging.getLogger("edgespec"), "handlers", []),
    ):
        status = main([str(argument) for argument in arguments])
    stdout.flush()
    stderr.flush()
    return Result(status, stdout.buffer.getvalue().decode(), stderr.buffer.getvalue().decode())


def start(*arguments, entry=("-m", "edgespec"), **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, *entry, *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], env=buffered, **streams | options)


def finish(process, piped=None):
    try:
        out, err = process.communicate(piped, timeout=60)
    finally:
        process.kill()
    return Result(process.returncode, *((data or b"").decode(errors="replace") for data in (out, err)))
