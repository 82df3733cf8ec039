"""Compare the Kotlin library with the Python API and the command. SDK is from tools/sdk.

JAR is from `tools/kotlin JAR tools/bench/Stream.kt`. New processes take turns, all with drafts of 3 tokens.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import click

from edgespec.store import DEFAULT_MODEL

_PROMPT = "Explain how to scout a vineyard for mealybugs."
_K = 3
# As Stream.kt.
_PYTHON_APP = """
import json, sys, time, edgespec
model, threads, k, tokens, prompt = sys.argv[1:]
with edgespec.load(model, threads=int(threads), k=int(k)) as engine:
    reply = engine.generate(prompt, max_tokens=int(tokens))
    times = [time.perf_counter() for _ in reply]
    print("\\n" + json.dumps({"tokens": reply.tokens, "decoding": times[-1] - times[0]}))
"""


def first_line_and_rest(*command: object) -> tuple[float, bytes]:
    """The seconds from a new process's start to its first line, and what it prints after that."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        seconds, rest = time.perf_counter() - began, process.stdout.read()
    if process.returncode:
        raise click.ClickException(f"{command[0]} failed")
    return seconds, rest


@click.command(help=__doc__)
@click.argument("sdk", type=Path)
@click.argument("jar", type=Path)
@click.option("-m", "--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--threads", default=2, show_default=True)
@click.option("--tokens", default=128, show_default=True)
@click.option("--repeats", default=7, show_default=True)
def main(sdk: Path, jar: Path, model: str, threads: int, tokens: int, repeats: int) -> None:
    java, request = ("java", f"-Djna.library.path={sdk}/lib", "-jar", jar), (model, threads, _K, tokens, _PROMPT)
    command = sys.executable, "-m", "edgespec", "run", "-m", model, f"--threads={threads}", f"--k={_K}", "--json"

    def turn() -> dict[str, float]:
        with_jvm, printed = first_line_and_rest(*java, *request)
        kotlin = json.loads(printed)
        python = json.loads(first_line_and_rest(sys.executable, "-c", _PYTHON_APP, *request)[1])
        if kotlin["tokens"] != python["tokens"]:
            raise click.ClickException("the tokens differ")
        return {
            "Kotlin, tokens/s": (len(kotlin["tokens"]) - 1) / kotlin["decoding"],
            "Python, tokens/s": (len(python["tokens"]) - 1) / python["decoding"],
            "Kotlin's speed over Python's": python["decoding"] / kotlin["decoding"],
            "Kotlin, s from open to the first token": kotlin["opening"],
            "Kotlin, s from the JVM's start": with_jvm,
            "the command, s to the first token": first_line_and_rest(*command, "--max-tokens=1", _PROMPT)[0],
        }

    turns = [turn() for _ in range(1 + repeats)][1:]  # the first calibrates
    for name in turns[0]:
        values = [one[name] for one in turns]
        click.echo(f"{name}: {statistics.median(values):.3f} (from {min(values):.3f} to {max(values):.3f})")


if __name__ == "__main__":
    main()
