"""In namespaces of their own: a device with no network, and disks that are really full or read-only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import call

TESTS = Path(__file__).parents[1]


def isolated(kind, *command, **environment):
    unshare = ["unshare", "--map-root-user", kind]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces")
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [TESTS.parent, TESTS]))
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return subprocess.run([*unshare, *map(str, command)], env=direct | environment, capture_output=True, text=True)


def test_every_command_works_with_no_network_and_tries_no_connection(tiny, tiny_onnx, tmp_path):
    assert call("pull", tiny(context=8192)).status == 0
    program = TESTS / "faults" / "without_network.py"
    hub = {"HF_ENDPOINT": "http://127.0.0.1:9", "HF_HUB_OFFLINE": "0"}
    result = isolated("--net", sys.executable, program, tmp_path, tiny_onnx(), tiny(layers=5), **hub)
    assert result.stdout == "no connections\n", result.stderr[-3000:]


ON_A_BAD_DISK = """
import os, subprocess, sys
from pathlib import Path
from support.commands import call

model, note, home = *sys.argv[1:], os.environ["EDGESPEC_HOME"]
run = "run", "-m", "tiny", "--threads", 1, "--max-tokens", 9, "--remember", "--system", "Be brief. " * 9, "Aphids?"

def mount(options):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", home], check=True)

def check(cause):
    reply = call(*run[:-2], "Be kind. " * 9, "Mites?")
    assert reply.status == 0 and "not remembered" in reply.err, reply
    assert call(*run)[:2] == wanted[:2]
    assert call("memory", "show").out.splitlines()[:-1] == shown
    assert call("memory", "add", note).is_refusal(1)
    report = "report", "-m", "tiny", "--threads", 1, "Mealybug on 3 vines, no mites.", "--out", f"{home}/out"
    for command in (("pull", model), report):
        result = call(*command)
        assert result.status and cause in result.err, result

os.mkdir(home)
mount("size=2m")
Path(model).with_name("tiny.gguf").write_bytes(Path(model).read_bytes())
assert call("pull", Path(model).with_name("tiny.gguf")).status == 0
wanted = call(*run)
shown = call("memory", "show").out.splitlines()[:-1]
subprocess.run(f"cat /dev/zero > {home}/filling 2> /dev/null", shell=True)
check("space")
os.unlink(f"{home}/filling")
mount("remount,ro")
check("can't")
mount("remount,rw")
assert call("memory", "add", note).status == call("pull", model).status == 0
print("recovered")
"""


def test_a_full_or_read_only_home_still_gives_replies(tiny, tmp_path):
    model = shutil.copy(tiny(context=8192), tmp_path / "other.gguf")
    (tmp_path / "note.txt").write_text("No mites.")
    result = isolated("--mount", sys.executable, "-c", ON_A_BAD_DISK, model, tmp_path / "note.txt")
    assert result.stdout == "recovered\n", result.stderr[-3000:]
