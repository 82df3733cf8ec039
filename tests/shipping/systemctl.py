"""A stand-in for `systemctl`, which runs the user's one unit as `Type=notify` asks. Its state is in the user's home."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

HOME = Path.home()
UNIT, PROCESS = HOME / ".config/systemd/user/edgespec.service", HOME / "service.pid"


def is_active():
    try:
        return bool(Path(f"/proc/{PROCESS.read_text()}/cmdline").read_bytes())
    except OSError:
        return False


def stop():
    if is_active():
        os.kill(int(PROCESS.read_text()), signal.SIGTERM)
    while is_active():
        time.sleep(0.05)


def start():
    settings = dict(re.findall(r"^(ExecStart|Environment)=(.*)", UNIT.read_text(), re.MULTILINE))
    command, variables = (shlex.split(settings[key].replace("%%", "%")) for key in ("ExecStart", "Environment"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, (HOME / "service.log").open("w") as log:
        manager.bind("")
        manager.settimeout(0.1)
        environment = {"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode(), "PATH": os.defpath}
        environment |= dict(one.split("=", 1) for one in variables)
        service = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        PROCESS.write_text(str(service.pid))
        while service.poll() is None:
            try:
                return manager.recv(100) == b"READY=1"
            except TimeoutError:
                continue
    return False


if __name__ == "__main__":
    with (HOME / "systemctl.log").open("a") as calls:
        print(*sys.argv[1:], file=calls)
    verb = sys.argv[2]
    if verb in ("stop", "restart"):
        stop()
    if verb == "restart" and (HOME / "fail-once").exists():
        (HOME / "fail-once").unlink()
        sys.exit("Job for edgespec.service failed")
    sys.exit(not {"restart": start, "is-active": is_active}.get(verb, lambda: True)())
