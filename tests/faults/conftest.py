import os
import random
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from jobs import Jobs
from launcher import Launcher

from support.mock_hub import MockHub


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.stats.get("passed", ())
    if injected := Counter(kind for report in passed for name, kind in report.user_properties if name == "fault"):
        kinds = ", ".join(f"{count} {kind}" for kind, count in injected.items())
        terminalreporter.write_line(f"{injected.total()} faults injected: {kinds}")


@pytest.fixture
def some_of(request, record_property):
    """A few cases that are the same in every run, or all of them with EDGESPEC_TEST_ALL_FAULTS=1."""

    def chosen(kind, cases, few):
        cases = list(cases)
        assert cases
        if not os.environ.get("EDGESPEC_TEST_ALL_FAULTS"):
            cases = random.Random(request.node.name).sample(cases, min(few, len(cases)))
        for case in cases:
            record_property("fault", kind)
            yield case

    return chosen


@pytest.fixture(scope="session")
def lasting_hub():
    hub = MockHub()
    threading.Thread(target=hub.serve_forever, args=(0.05,), daemon=True).start()
    yield hub
    hub.stop()


@pytest.fixture(scope="session")
def launcher(tmp_path_factory, lasting_hub, no_sensors):
    if sys.platform != "linux" or not shutil.which("cc"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Linux and a C compiler")
    folder = tmp_path_factory.mktemp("saboteur")
    source, library = Path(__file__).with_name("saboteur.c"), folder / "saboteur.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", source, "-o", library, "-ldl"], check=True)
    hub = {"HF_ENDPOINT": lasting_hub.url, "HF_HOME": str(folder), "HF_HUB_CACHE": str(folder), "no_proxy": "127.0.0.1"}
    no_certificates = {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(folder)}  # loading them is most of a pull's time
    made = Launcher(library, hub | {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1"} | no_certificates)
    yield made
    made.close()


class Trial:
    """One job, which can be started again and again from the same files."""

    def __init__(self, launcher, job, folder):
        self.job, self.folder, self._launcher = job, folder, launcher
        folder.mkdir()
        for step in job.before:
            step() if callable(step) else self.succeed(step)
        self.keep()

    def keep(self):
        """`restore` comes back to this moment."""
        self._start = self.folder.with_name("start")
        shutil.rmtree(self._start, ignore_errors=True)
        shutil.copytree(self.folder, self._start)

    def restore(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self._start, self.folder)

    def run(self, *fault, command=None, rival=None):
        endings = self._launcher.run(self.folder, command or self.job.command, *fault, rival=rival)
        assert not any("Traceback" in ending.err for ending in endings), endings[0].err + endings[-1].err
        endings = [ending._replace(out="") if self.job.prints_timings else ending for ending in endings]
        return endings if rival else endings[0]

    def succeed(self, command=None):
        ending = self.run(command=command)
        assert ending.status == 0, ending.err
        return ending


@pytest.fixture
def trial_of(launcher, lasting_hub, tmp_path, tiny, tiny_onnx):
    folder = tmp_path.resolve() / "disk"
    jobs = Jobs(folder, tmp_path, lasting_hub, tiny, tiny_onnx)
    return lambda name: Trial(launcher, getattr(jobs, name)(), folder)
