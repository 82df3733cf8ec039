"""`edgespec serve` as a process."""

import contextlib
import os
import signal
import socket
import subprocess

import httpx
import pytest
from serving import chat

from edgespec.system.cache import cached_files

from support.commands import call, finish, start


@contextlib.contextmanager
def command(model, *arguments, **options):
    process = start("serve", "-m", model, "--threads", 1, "--offline", "--port", 0, *arguments, **options)
    try:
        ready = next(line for line in process.stderr if line.startswith(b"serving"))
        url = f"http://127.0.0.1:{int(ready.rpartition(b':')[2])}"
        with httpx.Client(base_url=url, trust_env=False, timeout=60, verify=False) as client:
            yield process, client
    finally:
        process.kill()
        process.communicate()


def repeat_acceptance(client):
    """Drafts accepted in the second of two like requests."""
    messages = [{"role": "system", "content": "zebra crossing " * 5}, {"role": "user", "content": "zebra"}]
    replies = [client.post("/v1/chat/completions", json=chat(messages=messages, max_tokens=40)) for _ in range(2)]
    assert replies[0].json()["choices"] == replies[1].json()["choices"]
    return replies[1].json()["timings"]["draft_n_accepted"]


def test_requests_are_kept_apart_and_nothing_of_them_is_logged_or_stored(tiny, home):
    with command(tiny(), "--k", 4) as (process, client):
        assert repeat_acceptance(client) < 8
        assert client.post("/v1/chat/completions?zebra", json=chat("zebra", zebra="zebra")).status_code == 400
        process.send_signal(signal.SIGINT)
        assert finish(process) == (130, "", "\n")
    assert not cached_files(home, "prefixes")
    assert not any(b"zebra" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_signal_that_does_not_wake_the_main_thread_still_stops_it(tiny):
    code = """
import signal, sys, threading
from edgespec.cli import main
def signal_this_thread():
    sys.stdin.read()
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
threading.Thread(target=signal_this_thread, daemon=True).start()
sys.exit(main(sys.argv[1:]))
"""
    with command(tiny(), entry=("-c", code), stdin=subprocess.PIPE) as (process, client):
        assert client.get("/health").status_code == 200
        assert finish(process) == (0, "", "")


def test_the_operator_can_share_drafts_and_open_the_server_with_a_key(tiny, home, monkeypatch):
    monkeypatch.setenv("EDGESPEC_API_KEY", key := os.urandom(16).hex())
    with command(tiny(), "--k", 4, "--share-drafts", "--host", "0.0.0.0") as (process, client):
        assert client.get("/v1/models").status_code == 401
        client.headers["Authorization"] = f"Bearer {key}"
        assert repeat_acceptance(client) > 24
        process.terminate()
        assert finish(process) == (0, "", "")
    assert cached_files(home, "prefixes")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", "0.0.0.0"], "needs --api-key"),
        (["--host", "0.0.0.0", "--api-key", ""], "--api-key"),
        (["--port", "70000"], "--port"),
        (["--share-drafts", "--no-memory"], "--no-memory"),
        (["--template", "nothing"], "nothing"),
    ],
)
def test_bad_options_are_refused_before_any_model_is_sought(arguments, cause):
    result = call("serve", "-m", "./missing.gguf", *arguments)
    assert result.is_refusal()
    assert cause in result.err


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = call("serve", "-m", "./missing.gguf", "--port", port := taken.getsockname()[1])
    assert result.is_refusal(1)
    assert f"port {port}" in result.err


def test_other_commands_do_not_import_the_servers_libraries():
    code = (
        "import sys, edgespec.cli; sys.exit(bool({'fastapi', 'uvicorn', 'pydantic', 'starlette'} & set(sys.modules)))"
    )
    assert finish(start(entry=("-c", code))).status == 0
