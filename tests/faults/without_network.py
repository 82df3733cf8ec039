"""Runs every command but a download. test_isolated.py starts this in a network namespace that has no network.

The kernel counts each attempt to connect or to look up a name, whichever library or child process makes it.
"""

import contextlib
import fcntl
import importlib.util
import json
import re
import signal
import socket
import struct
import sys
import urllib.request
from pathlib import Path
from unittest import mock

from edgespec.cli import edgespec

from support.commands import call, finish, start

NOTE = "2025-06-12 block 7 Chardonnay, 20 vines. Mealybug on 3 vines. No spider mites or powdery mildew."
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def attempts():
    names, values = (" ".join(Path("/proc/net/snmp").read_text().splitlines()[at::2]).split() for at in (0, 1))
    counts = list(zip(names, values, strict=True))
    with contextlib.suppress(FileNotFoundError):
        counts += [line.split() for line in Path("/proc/net/snmp6").read_text().splitlines()]
    return sum(int(count) for name, count in counts if name.endswith(("OutNoRoutes", "OutDatagrams", "AttemptFails")))


def commands(folder, onnx):
    (folder / "notes.csv").write_text(f'id,note\na,"{NOTE}"\n')
    (folder / "suite.jsonl").write_text('{"messages": [{"role": "user", "content": "Aphids?"}], "max_tokens": 4}\n')
    (folder / "schema.json").write_text('{"type": "boolean"}')
    model = "-m", "tiny", "--threads", 1
    yield "list", "--json"
    yield "memory", "add", folder / "notes.csv"
    yield "run", *model, "--remember", "--max-tokens", 8, "--schema", folder / "schema.json", NOTE
    yield "run", "-m", onnx, "--threads", 1, "--max-tokens", 4, NOTE
    yield "report", *model, "--input", folder / "notes.csv", "--out", folder / "out", "--format", "docx"
    yield "records", "merge", folder / "out"
    yield "records", "export", "--out", folder / "all.pdf"
    yield "write", *model, "Summarise the week.", "--input", folder / "out"
    yield "redact", *model, "Call Ann on 555-0100."
    yield "pair", "tiny", "tiny", "--threads", 1, "--prompt", "Aphids?", "--seconds", 0
    yield "bench", *model, "--suite", folder / "suite.jsonl", "--k", 2, "--no-stock"
    yield "doctor", *model
    yield "memory", "show"
    yield "memory", "clear"


def serve():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    server = start("serve", "-m", "tiny", "--threads", 1, "--port", 0)
    try:
        url = re.search(r"http://[\d.:]+", server.stderr.readline().decode())[0]
        body = json.dumps({"model": "tiny", "messages": [{"role": "user", "content": "Aphids?"}], "max_tokens": 3})
        chat = urllib.request.Request(f"{url}/v1/chat/completions", body.encode(), {"Content-Type": "application/json"})
        for request in (f"{url}/health", url, chat):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    finally:
        server.send_signal(signal.SIGTERM)
    assert finish(server).status == 0


def train(model):
    """As far as the first saved head. The pairing that would follow is `pair`'s."""
    options = "--tokens", 1000, "--epochs", 1, "--threads", 1
    if importlib.util.find_spec("torch"):
        with mock.patch("edgespec.training.workspace.Workspace.save_head", side_effect=KeyboardInterrupt):
            result = call("train", model, *options)
        assert result.status == 130, result
    else:
        assert "torch" in call("train", model, *options).err
    assert attempts() == 0


def main(folder, onnx, trainable):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    done = {"serve", "pull", "rm", "train", "bundle"}
    for command in commands(folder, onnx):
        result = call(*command)
        assert (result.status, attempts()) == (0, 0), (command, result.err)
        done.add(command[0])
    train(trainable)
    assert done == set(edgespec.commands)
    # The counters work: a download, from a hub on this namespace's own dead loopback, shows in them.
    assert call("pull", "farm/model").is_refusal(1)
    assert (before := attempts()) > 0
    serve()
    assert (call("rm", "tiny").status, attempts()) == (0, before)
    print("no connections")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
