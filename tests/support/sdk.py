"""Building C programs against the SDK, and driving tests/sdk/host.c."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
from pathlib import Path

import numpy
import platformdirs
import pytest

CHECKOUT = Path(__file__).parents[2]
README_NOTE = "12 June 2026, blk 7 Chard, checked 25 vines. VMB on 3 vines. LH nymphs 10-15/leaf. no mites"
ARM_SYSTEM = "/usr/aarch64-linux-gnu"  # Debian's C library for cross compilers
_PATIENCE_SECONDS = 900


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def moved_sdk(variable, folder):
    """A copy of the folder that this variable names. Building one takes minutes, so the tests don't."""
    if not os.environ.get(variable):
        lacking(f"{variable}, a folder that tools/sdk has built")
    return shutil.copytree(os.environ[variable], folder / "moved sdk é")


def compile_app(source, sdk, folder, compiler="cc"):
    if not shutil.which(compiler):
        lacking(compiler)
    program, library = folder / Path(source).stem, sdk / "lib"
    flags = ["-Wall", "-Wextra", "-Werror", "-pthread", f"-I{sdk}/include", f"-L{library}", f"-Wl,-rpath,{library}"]
    subprocess.run([compiler, CHECKOUT / source, *flags, "-ledgespec", "-o", program], check=True)
    return program


def in_namespaces(*options):
    """The start of a command."""
    unshare = ["unshare", "--map-root-user", "--mount", *options]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces")
    return unshare


def hiding(*paths):
    """Shell commands, for a mount namespace, that put empty folders and files over these."""
    real = sorted({path.resolve() for path in map(Path, paths) if path.exists()}, reverse=True)
    return "".join(f"mount {'-t tmpfs none' if one.is_dir() else '--bind /dev/null'} '{one}'\n" for one in real)


def system_pythons():
    """With the checkout and the SDK that was built, which a moved copy mustn't need."""
    folders = [sys.prefix, sys.base_prefix, CHECKOUT, sysconfig.get_path("purelib"), Path(numpy.__file__).parents[1]]
    folders += [platformdirs.user_cache_path("edgespec-build"), os.environ.get("EDGESPEC_TEST_SDK", CHECKOUT)]
    named = [
        path for parent in ("bin", "lib", "local/bin", "local/lib") for path in Path("/usr", parent).glob("python*")
    ]
    return [*(folder for folder in map(Path, folders) if folder not in (Path("/usr"), Path("/usr/local"))), *named]


def workers_of(process):
    lists = Path(f"/proc/{process}/task").glob("*/children")
    children = []
    for file in lists:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a call's thread ends after its answer
            children += map(int, file.read_text().split())
    return children


class Host:
    """An app with an empty environment. It has to end well, having printed nothing but its own lines."""

    def __init__(self, command, home):
        self.home, self.logs, self._errors = home, [], tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
        )
        self._watchdog = threading.Timer(_PATIENCE_SECONDS, self.process.kill)
        self._watchdog.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if failure:
                self.process.kill()
            rest, _ = self.process.communicate()
        finally:
            self._watchdog.cancel()
        with self._errors:
            self._errors.seek(0)
            assert failure or (self.process.returncode, rest, self._errors.read()) == (0, b"", b"")

    def call(self, name, argument=b""):
        """The lines that it prints, but for logs."""
        data = argument if isinstance(argument, bytes) else json.dumps(argument, default=str).encode()
        self.process.stdin.write(b"%s %s\n" % (name.encode(), data))
        self.process.stdin.flush()
        lines = []
        while (line := self.process.stdout.readline().decode()) != "end\n":
            assert line.split(" ")[0] in ("ok\n", "error", "event", "log", "signals", "locale", "variable"), line
            (self.logs if line.startswith("log ") else lines).append(line[:-1])
        return lines

    def error_of(self, name, argument=b""):
        (line,) = self.call(name, argument)
        assert line.startswith("error ")
        return line.removeprefix("error ")

    def options(self, model, **others):
        return {"model": model, "home": self.home, "threads": 1} | others

    def open(self, model, **others):
        assert self.call("open", self.options(model, **others)) == ["ok"]

    def start(self, task, **arguments):
        assert self.call("start", {"task": task} | arguments) == ["ok"]

    def events(self, call="read"):
        return [json.loads(line.removeprefix("event ")) for line in self.call(call)]

    def run(self, task, **arguments):
        self.start(task, **arguments)
        events = self.events()
        self.call("finish")
        return events

    def result(self, task, **arguments):
        last = self.run(task, **arguments)[-1]
        assert "result" in last, last
        return last["result"]
