"""Running commands under saboteur.c. As a program, this imports edgespec once and forks for each command."""

import ctypes
import enum
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import NamedTuple

TESTS = Path(__file__).parents[1]
SLOW_IMPORTS = (
    *("edgespec.cli.reporting", "edgespec.api", "edgespec.backends.llama.loader", "edgespec.backends.ort.loader"),
    *(
        "edgespec.store.pulling",
        "edgespec.store.convert.gguf",
        "edgespec.store.convert.onnx.export",
        "edgespec.reports.template_file",
    ),
    *(
        "huggingface_hub.hf_api",
        "huggingface_hub.file_download",
        "tokenizers",
        "jinja2.sandbox",
        "edgespec.reports.stored.store",
        "filelock",
        "edgespec.bench.pairing",
    ),
)
PATIENCE_SECONDS = 1200  # then it is taken for a deadlock


class Fault(enum.IntEnum):
    NONE, KILL, POWER_CUT, FULL_DISK, READ_ONLY, INTERRUPT, PAUSE = range(7)


class Ending(NamedTuple):
    status: int
    out: str
    err: str
    steps: int | None  # None if it was killed


class Launcher:
    def __init__(self, library, environment):
        folders = [TESTS.parent, TESTS, *filter(None, [os.environ.get("PYTHONPATH")])]
        settings = {"LD_PRELOAD": str(library), "PYTHONPATH": os.pathsep.join(map(str, folders))}
        self._process = subprocess.Popen(
            [sys.executable, __file__],
            env=os.environ | settings | {"OPENBLAS_NUM_THREADS": "1"} | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, folder, arguments, fault=Fault.NONE, step=0, rival=None):
        """How each command ended. The `rival` starts while the first is paused. The home is in `folder`."""
        request = [str(folder), arguments, fault, step, rival]
        print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        return [Ending(*ending) for ending in json.loads(self._process.stdout.readline())]

    def close(self):
        self._process.communicate()


class _Child:
    def __init__(self, folder, arguments, fault=Fault.NONE, step=0):
        self._files = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115  (closed in `ending`)
        self._status, self.pid = None, os.fork()
        if not self.pid:
            try:
                os._exit(self._work(folder, arguments, fault, step))
            except BaseException:
                traceback.print_exc()
                os._exit(99)

    def _work(self, folder, arguments, fault, step):
        from edgespec.cli import main

        for number, file in enumerate([open(os.devnull), *self._files[:2]]):  # noqa: SIM115, PTH123
            os.dup2(file.fileno(), number)
        os.environ["EDGESPEC_HOME"] = f"{folder}/home"
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(PATIENCE_SECONDS)
        saboteur = ctypes.CDLL(os.environ["LD_PRELOAD"])
        saboteur.arm(os.fsencode(folder), fault, step)
        status = _save_report(*arguments[1:]) if arguments[0] == "save" else main(arguments)
        sys.stdout.flush()
        os.write(self._files[2].fileno(), b"%d" % saboteur.steps_taken())
        saboteur.cut_power()  # for a cut that comes just after the last step
        return status

    def wait(self, flags=0):
        """Return whether it has ended."""
        if self._status is None:
            pid, status = os.waitpid(self.pid, flags)
            if pid and not os.WIFSTOPPED(status):
                self._status = os.waitstatus_to_exitcode(status)
        return self._status is not None

    def wait_until_done_or_blocked(self):
        naps = 0
        while naps < 8 and not self.wait(os.WNOHANG):
            time.sleep(0.01)
            naps = naps + 1 if Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2][0] == "S" else 0

    def ending(self):
        self.wait()
        texts = []
        for file in self._files:
            with file:
                file.seek(0)
                texts.append(file.read().decode(errors="replace"))
        return Ending(self._status, *texts[:2], int(texts[2]) if texts[2] else None)


def _save_report(report_id, template):
    """What the field page's Save does."""
    from edgespec.reports.stored.report import Reading, StoredReport
    from edgespec.reports.stored.store import ReportStore, StoreError
    from edgespec.reports.template_file import load_template
    from edgespec.system.home import home_folder

    from support import echoing_writer

    report = echoing_writer.write_report(None, f"Note {report_id}.", load_template(template))
    try:
        ReportStore.of_home(home_folder()).save(StoredReport.of(Reading(report_id, report, "2026-06-12", "a device")))
    except StoreError as failure:
        print(f"edgespec: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _serve():
    from support import echoing_writer

    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    from edgespec.backends import packed_copies
    from edgespec.reports import writer

    writer.write_report, packed_copies.MIN_MODEL_BYTES = echoing_writer.write_report, 0
    for line in sys.stdin:
        folder, arguments, fault, step, rival = json.loads(line)
        children = [_Child(folder, arguments, fault, step)]
        if rival:
            has_ended = children[0].wait(os.WUNTRACED)
            children.append(_Child(folder, rival))
            children[1].wait_until_done_or_blocked()
            if not has_ended:
                os.kill(children[0].pid, signal.SIGCONT)
        print(json.dumps([child.ending() for child in children]), flush=True)


if __name__ == "__main__":
    _serve()
