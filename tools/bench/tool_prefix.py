"""Time the first token of each turn as two clients, each with a long list of invented tools, take turns on a server.

URL is the /v1 of a server that has just started.
"""

import itertools
import time
from typing import Any

import click
import httpx

_THINGS = ("pump", "valve", "gate", "heater", "fan", "lamp", "feeder", "sprayer", "camera", "siren", "mower", "door")


def tools_of(place: str, count: int) -> list[dict[str, Any]]:
    tools = []
    for thing, verb in itertools.islice(itertools.product(_THINGS, ("start", "stop", "check")), count):
        number = {"type": "integer", "description": f"The number of the {thing}, as painted on its side."}
        delay = {"type": "integer", "description": "How many minutes to wait first."}
        parameters = {"type": "object", "properties": {"number": number, "delay": delay}, "required": ["number"]}
        function = {"name": f"{place}_{verb}_{thing}", "description": f"Use this to {verb} a {thing} in the {place}."}
        tools.append({"type": "function", "function": function | {"parameters": parameters}})
    return tools


@click.command(help=__doc__)
@click.argument("url")
@click.option("--tools", "count", default=17, show_default=True, help="For the first client. The other has a quarter.")
def main(url: str, count: int) -> None:
    tools = {"barn": tools_of("barn", count), "shed": tools_of("shed", count // 4)}
    chats: dict[str, list[dict[str, Any]]] = {place: [] for place in tools}
    with httpx.Client(base_url=url, timeout=3600, trust_env=False) as client:
        for number, place in enumerate(["barn", "barn", "shed", "barn"], 1):
            chats[place].append({"role": "user", "content": f"Start pump {number} in the {place}."})
            request, began = {"messages": chats[place], "tools": tools[place], "max_tokens": 1}, time.perf_counter()
            reply = client.post("/chat/completions", json=request).raise_for_status().json()
            seconds, timings = time.perf_counter() - began, reply["timings"]
            click.echo(f"{place}: {seconds:.2f} s, {timings['prompt_n']} tokens read and {timings['cache_n']} reused")
            chats[place].append({"role": "assistant", "content": f"Pump {number} is running."})


if __name__ == "__main__":
    main()
