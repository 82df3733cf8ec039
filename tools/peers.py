"""Running a request on the peers: llama-server, and llama-cpp-python's prompt lookup."""

import contextlib
import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgespec import EdgespecError
from edgespec.bench.requests import Runner, Sample
from edgespec.bench.suites import Case

_START_SECONDS = 120
_REQUEST_SECONDS = 1200


@dataclass(frozen=True)
class Setup:
    """What every peer shares with edgespec: the files, the threads and the prompt's very tokens."""

    server: Path
    model: Path
    drafter: Path | None
    threads: int
    context: int
    encode: Callable[[Case], list[int]]


@contextlib.contextmanager
def started_server(setup: Setup, flags: Sequence[str]) -> Iterator[int]:
    """Yield the port of a llama-server on loopback, once it is ready."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
    command = [str(setup.server), "--model", str(setup.model), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--threads", str(setup.threads), "--ctx-size", str(setup.context), "--parallel", "1", "--no-webui"]
    if any("draft-simple" in flag for flag in flags):
        command += ["--model-draft", str(setup.drafter)]
    with tempfile.TemporaryFile() as log, subprocess.Popen([*command, *flags], stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last_lines = " ".join(log.read().decode(errors="replace").splitlines()[-3:])
                    raise EdgespecError(f"llama-server {' '.join(flags)} did not start: {last_lines}")
                time.sleep(0.01)
            yield port
        finally:
            process.kill()


def _is_ready(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=1)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False


def _complete(port: int, prompt: list[int], max_tokens: int) -> Any:
    body = {"prompt": prompt, "n_predict": max_tokens, "temperature": 0, "top_k": 1, "return_tokens": True}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_REQUEST_SECONDS)) as connection:
        connection.request("POST", "/completion", json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise EdgespecError(f"llama-server answered {response.status}: {response.read()[:200]!r}")
        return json.load(response)


@contextlib.contextmanager
def server_runner(setup: Setup, flags: Sequence[str]) -> Iterator[Runner]:
    with started_server(setup, flags) as port:

        def run(case: Case) -> Sample:
            answer = _complete(port, setup.encode(case), case.max_tokens)
            timings = answer["timings"]
            return Sample(
                case.id,
                case.category,
                answer["tokens"],
                timings["predicted_n"] - 1,
                timings["prompt_ms"] / 1e3,
                timings["predicted_ms"] / 1e3,
                timings.get("draft_n", 0),
                timings.get("draft_n_accepted", 0),
            )

        yield run


def server_first_token_seconds(setup: Setup, flags: Sequence[str], case: Case) -> float:
    """From starting the process to its first token."""
    prompt, began = setup.encode(case), time.perf_counter()
    with started_server(setup, flags) as port:
        _complete(port, prompt, 1)
        return time.perf_counter() - began


@contextlib.contextmanager
def lookup_runner(setup: Setup, flags: Sequence[str]) -> Iterator[Runner]:
    """`flags` are the longest n-gram, the draft's length, and "--flash-attn" with "on" or "off"."""
    import llama_cpp
    from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

    model = llama_cpp.Llama(
        str(setup.model),
        n_ctx=setup.context,
        n_threads=setup.threads,
        n_threads_batch=setup.threads,
        flash_attn=flags[-1] == "on",
        logits_all=True,
        draft_model=LlamaPromptLookupDecoding(*map(int, flags[:2])),
        verbose=False,
    )

    def run(case: Case) -> Sample:
        tokens, moments = [], [time.perf_counter()]
        for token in model.generate(setup.encode(case), temp=0, top_k=1, repeat_penalty=1):
            tokens.append(token)
            moments.append(time.perf_counter())
            if token == model.token_eos() or len(tokens) == case.max_tokens:
                break
        return Sample(
            case.id, case.category, tokens, len(tokens) - 1, moments[1] - moments[0], moments[-1] - moments[1]
        )

    with contextlib.closing(model):
        yield run
