"""Running the benchmark's requests on a llama-server of our own, on loopback."""

import contextlib
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

import click
import httpx

from edgespec.bench.requests import Runner, Sample
from edgespec.bench.suites import Case

_START_SECONDS = 120


@contextlib.contextmanager
def server_runner(command: Sequence[str], encode: Callable[[Case], list[int]]) -> Iterator[Runner]:
    """The server is sent the tokens from `encode`, and reports its own timings."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=log, stderr=log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=1200, trust_env=False) as client,
    ):

        def run(case: Case) -> Sample:
            body = {"prompt": encode(case), "n_predict": case.max_tokens, "temperature": 0, "top_k": 1}
            answer = client.post("/completion", json=body | {"return_tokens": True}).raise_for_status().json()
            timings = answer["timings"]
            seconds = timings["prompt_ms"] / 1e3, timings["predicted_ms"] / 1e3
            output = answer.get("tokens") or answer["content"].encode()  # ik_llama.cpp gives only the text
            return Sample(case.category, output, timings["predicted_n"] - 1, *seconds)

        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_ready(client):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise click.ClickException(f"{' '.join(command)} did not start: {log.read()[-300:]}")
                time.sleep(0.05)
            yield run
        finally:
            process.kill()


def _is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/health", timeout=1).is_success
    except httpx.TransportError:
        return False
