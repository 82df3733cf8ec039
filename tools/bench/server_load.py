"""Load `edgespec serve` with clients of which a quarter hang up, and check its replies and its memory.

Each finished reply, with its log-probabilities, has to equal that of the same request sent alone to another server
that doesn't draft. Options after `--` go to both servers, and `--draft` and `--k` only to the loaded one. The
requests mix the two APIs and tool calls, and with `--other` some of them switch to that model.
"""

import contextlib
import itertools
import json
import random
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click
import httpx

Json = dict[str, Any]

_TOPICS = ("mealybugs", "a leaking pump", "powdery mildew", "a fall from a ladder", "bee hives", "frost", "thrips")
_SCHEMA = {"type": "object", "properties": {"risk": {"enum": ["low", "high"]}, "why": {"type": "string"}}}
_KINDS: tuple[Json, ...] = (
    {},
    {"temperature": 0.8, "top_p": 0.9, "frequency_penalty": 0.5},
    {"response_format": {"type": "json_schema", "json_schema": {"name": "risk", "schema": _SCHEMA}}},
    {"logprobs": True, "top_logprobs": 2, "stop": "."},
    {
        "tools": [{"function": {"name": "rate_risk", "parameters": _SCHEMA}}],
        "tool_choice": "required",
        "max_tokens": 48,
    },
    {"options": {"num_predict": 12, "repeat_penalty": 1.2}},  # Ollama's
    {"prediction": {"type": "content", "content": "It is a common problem, and it can be prevented."}},
)
# A leak of 30 kB a request would pass this within the usual run.
_MOST_GROWTH_MB = 4.0
_MOST_DISTINCT = 50
_OTHER_EVERY = 13


def megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


@contextlib.contextmanager
def started(options: Sequence[str]) -> Iterator[tuple[httpx.Client, int]]:
    """A client of a new server, and the server's process id."""
    command = [sys.executable, "-m", "edgespec", "serve", *options, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            for line in process.stderr:
                if line.startswith("serving "):
                    break
                click.echo(line, err=True, nl=False)
            else:
                raise click.ClickException("the server did not start")
            with httpx.Client(base_url=line.split()[-1], timeout=600, trust_env=False) as client:
                yield client, process.pid
        finally:
            process.terminate()
        if (logged := process.stderr.read()) or process.wait():
            raise click.ClickException(f"the server ended with status {process.wait()}, and logged {logged!r}")


def make_request(number: int, dice: random.Random) -> Json:
    messages = [{"role": "user", "content": f"Block {number}: what should I know about {dice.choice(_TOPICS)}?"}]
    return {"messages": messages, "max_tokens": dice.randint(4, 24), "seed": number} | _KINDS[number % len(_KINDS)]


def _route(request: Json) -> str:
    return "/api/chat" if "options" in request else "/v1/chat/completions"


def reply_to(client: httpx.Client, request: Json) -> tuple[str, list[Json], str]:
    """Its text and calls, log-probabilities and finish reason, whether or not it is streamed."""
    response = client.post(_route(request), json=request)
    body = response.text
    if response.status_code != 200:
        raise click.ClickException(f"status {response.status_code}: {body}")
    if "options" in request:
        lines = list(map(json.loads, body.splitlines()))
        return "".join(line["message"]["content"] for line in lines), [], lines[-1]["done_reason"]
    parts = [frame.removeprefix("data: ") for frame in body.split("\n\n")[:-2]] if request.get("stream") else [body]
    choices = [json.loads(part)["choices"][0] for part in parts]
    messages = [choice.get("message", choice.get("delta")) for choice in choices]
    functions = [call["function"] for message in messages for call in message.get("tool_calls", ())]
    text = "".join(message.get("content") or "" for message in messages)
    text += "".join(function.get("name", "") + function["arguments"] for function in functions)
    scores = [score for choice in choices if choice["logprobs"] for score in choice["logprobs"]["content"]]
    return text, scores, choices[-1]["finish_reason"]


def hang_up(client: httpx.Client, request: Json, pause: float) -> None:
    """A stream is left after its first text, and any other request after a pause, most likely in the queue."""
    request = request | ({"options": {"num_predict": 400}} if "options" in request else {"max_tokens": 400})
    if request["stream"]:
        with client.stream("POST", _route(request), json=request) as response:
            list(itertools.islice(response.iter_lines(), 3))  # the role, a blank line, the text
    else:
        with contextlib.suppress(httpx.ReadTimeout):
            client.post(_route(request), json=request, timeout=httpx.Timeout(600, read=pause))


@click.command(help=__doc__)
@click.option("-m", "--model", default="smollm2-135m", show_default=True)
@click.option("--other", metavar="MODEL", help="An installed model to switch to.")
@click.option("--draft", default="auto")
@click.option("--k", default="auto")
@click.option("--requests", "count", type=click.IntRange(8), default=200, show_default=True)
@click.option("--clients", type=click.IntRange(1), default=8, show_default=True)
@click.argument("options", nargs=-1)
def main(model: str, other: str | None, draft: str, k: str, count: int, clients: int, options: tuple[str, ...]) -> None:
    dice, distinct = random.Random(0), min(count, _MOST_DISTINCT)
    requests = [make_request(number, dice) for number in range(distinct)]
    for request in requests[::_OTHER_EVERY]:
        request["model"] = other
    with started(["-m", model, "--draft", "none", *options]) as (client, _):
        alone = [reply_to(client, request | {"prediction": None}) for request in requests]

    plan = [(at % distinct, dice.random() < 0.5, dice.uniform(0, 0.3) if at % 4 == 3 else None) for at in range(count)]
    dice.shuffle(plan)
    memory: list[float] = []
    with started(["-m", model, "--draft", draft, "--k", k, "--queue", str(2 * clients), *options]) as (client, pid):

        def run(step: tuple[int, bool, float | None]) -> bool | None:
            number, stream, pause = step
            if pause is not None:
                hang_up(client, requests[number] | {"stream": stream}, pause)
                return None
            return reply_to(client, requests[number] | {"stream": stream}) == alone[number]

        results: list[bool | None] = []
        with ThreadPoolExecutor(clients) as pool:
            for quarter in range(1, 5):
                results += pool.map(run, plan[len(results) : count * quarter // 4])
                # The same last requests each time, as memory depends on the model and schemas in hand.
                for request in requests[: len(_KINDS)]:
                    reply_to(client, request)
                memory.append(megabytes(pid))

    finished = count - results.count(None)
    click.echo(f"{count} requests from {clients} clients, of which {results.count(None)} hung up")
    click.echo(f"{results.count(True)} of {finished} finished replies equal the same request alone")
    click.echo(f"resident MB after each quarter: {', '.join(f'{one:.1f}' for one in memory)}")
    if False in results or memory[-1] - memory[0] > _MOST_GROWTH_MB:
        raise click.ClickException("a reply differed" if False in results else "memory grew")


if __name__ == "__main__":
    main()
