"""Score a running server's tool calls through the openai SDK, and report how fast they were decoded.

ITEMS is JSON Lines from the Berkeley Function Calling Leaderboard, with `id`, `messages`, `tools` in OpenAI's form and
`ground_truth`. URL is the server's /v1: edgespec's, or llama-server's, which is told not to think.
"""

import json
import re
import statistics
from pathlib import Path
from typing import Any, TextIO

import click
import jsonschema
import openai

Json = dict[str, Any]


def _plain(text: str) -> str:
    """The leaderboard compares strings without their case, spaces and some punctuation."""
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


def matches(value: object, right: object) -> bool:
    """In a right object, each key has a list of right values, among which "" means that it may be left out."""
    if isinstance(right, dict):
        if not isinstance(value, dict) or value.keys() - right.keys():
            return False
        return all(
            any(matches(value[key], one) for one in options) if key in value else "" in options
            for key, options in right.items()
        )
    if isinstance(right, list):
        return isinstance(value, list) and len(value) == len(right) and all(map(matches, value, right))
    if isinstance(right, str):
        return isinstance(value, str) and _plain(value) == _plain(right)
    return value == right and isinstance(value, bool) == isinstance(right, bool)


def _fits(item: Json, name: str, arguments: object) -> bool:
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in item["tools"]}
    return name in schemas and bool(jsonschema.Draft202012Validator(schemas[name]).is_valid(arguments))


def judge(client: openai.OpenAI, model: str, item: Json, extra: Json) -> Json:
    reply = client.chat.completions.create(
        model=model, messages=item["messages"], tools=item["tools"], temperature=0, max_tokens=256, extra_body=extra
    ).to_dict()
    answer: Json = json.loads(json.dumps(reply))
    message = answer["choices"][0]["message"]
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = [(function["name"], json.loads(function["arguments"])) for function in functions]
    truths = [truth for one in item["ground_truth"] for truth in one.items()]
    found = all(any(name == wanted and matches(values, right) for name, values in calls) for wanted, right in truths)
    return {
        "id": item["id"],
        "right": found and len(calls) == len(truths),
        "fit": [_fits(item, *call) for call in calls],
        "calls": calls,
        "content": message.get("content"),
        "timings": answer["timings"],
    }


@click.command(help=__doc__)
@click.argument("items", type=Path)
@click.argument("url")
@click.option("-m", "--model", help="[default: the first that is listed]")
@click.option("--every", type=click.IntRange(1), default=1, help="Take every Nth item.")
@click.option("--llama-server", is_flag=True)
@click.option("--out", type=click.File("w", lazy=False), help="Write each result here, as JSON Lines.")
def main(items: Path, url: str, model: str | None, every: int, llama_server: bool, out: TextIO | None) -> None:
    client = openai.OpenAI(base_url=url, api_key="unused", timeout=3600, max_retries=0)
    model = model or client.models.list().data[0].id
    extra = {"chat_template_kwargs": {"enable_thinking": False}} if llama_server else {}
    results = []
    for line in items.read_text(encoding="utf-8").splitlines()[::every]:
        results.append(judge(client, model, json.loads(line), extra))
        if out:
            print(json.dumps(results[-1]), file=out, flush=True)
    fits = [fit for result in results for fit in result["fit"]]
    click.echo(f"{sum(result['right'] for result in results)} of {len(results)} right")
    click.echo(f"{sum(fits)} of {len(fits)} calls fit their schemas")
    if timings := [result["timings"] for result in results if result["calls"]]:
        tokens = sum(one["predicted_n"] - 1 for one in timings)
        speed = 1000 * tokens / sum(one["predicted_ms"] for one in timings)
        median = statistics.median(one["predicted_ms"] for one in timings)
        click.echo(f"{speed:.1f} tokens/s over {tokens} tokens of calls; the median call took {median:.0f} ms")


if __name__ == "__main__":
    main()
