"""Answers requests with onnxruntime-genai, one JSON line each. It runs in that package's own environment."""

import importlib
import json
import os
import sys
import time
from typing import Any


def answer(genai: Any, model: Any, prompt: list[int], max_tokens: int, speculation: dict[str, Any]) -> dict[str, Any]:
    params = genai.GeneratorParams(model)
    params.set_search_options(do_sample=False, max_length=len(prompt) + max_tokens)
    if speculation:
        params.set_speculative_options(**speculation)
    generator, began = genai.Generator(model, params), time.perf_counter()
    generator.append_tokens(prompt)
    # With speculation, its first step is a whole round, so the clock starts before that and counts every token.
    if not speculation:
        generator.generate_next_token()
    first, steps = time.perf_counter(), 0
    while not generator.is_done():
        generator.generate_next_token()
        steps += 1
    seconds = time.perf_counter() - first
    tokens = [int(token) for token in generator.get_sequence(0)[len(prompt) :]]
    return {"tokens": tokens, "decoded": steps, "prompt_seconds": first - began, "decode_seconds": seconds}


def main(folder: str) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    genai = importlib.import_module("onnxruntime_genai")
    model = genai.Model(folder)
    for line in sys.stdin:
        print(json.dumps(answer(genai, model, **json.loads(line))), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
