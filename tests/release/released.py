"""The keys and types that version 0.1.0 documents. Later versions may add keys."""

import json

from support.commands import call

NUMBER = int | float

STATS = {
    **dict.fromkeys(["prompt_tokens", "cached_tokens", "completion_tokens", "rounds", "drafted", "accepted"], int),
    **dict.fromkeys(["prediction_accepted", "prediction_rejected"], int),
    **dict.fromkeys(["prompt_seconds", "decode_seconds", "cpu_seconds", "rested_seconds"], NUMBER),
    **dict.fromkeys(["joules", "joules_per_token"], NUMBER),
    **dict.fromkeys(["k_counts", "mode_counts", "thread_counts"], dict),
    **dict.fromkeys(["kernels", "energy", "power_mode", "power_reason"], str),
    **dict.fromkeys(["acceptance", "break_even"], NUMBER | None),
    **dict.fromkeys(["exact", "drafter_parked"], bool),
    "seed": int | None,
}
ROUND = {
    **dict.fromkeys(["k", "accepted", "threads"], int),
    **dict.fromkeys(["seconds", "draft_seconds", "rested_seconds", "joules"], NUMBER),
    **dict.fromkeys(["source", "energy", "mode", "cores"], str),
    "temperature_c": NUMBER | None,
}
REPORT = {"id": str | None, "record": dict, "evidence": dict, "flags": list, "prose": dict, "report": str, "note": str}
REDACTION = {"text": str, "spans": [{"start": int, "end": int, "kind": str}]}

# Invented. The fields are given, since a model with meaningless weights can't tell what a note is about.
NOTE = "Chard, checked 25 vines. VMB on 3 vines. LH nymphs 10-15/leaf. no mites"
GIVEN = {"date": "2026-06-12", "block": "7"}


def check(value, shape, place="the value"):
    """`shape` is a type, a dict of shapes, or a list of the one shape that each of one or more items has."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            assert key in value, f"{place} has no {key}"
            check(value[key], inner, f"{place}.{key}")
    elif isinstance(shape, list):
        assert value, f"{place} is empty"
        for item in value:
            check(item, shape[0], f"an item of {place}")
    else:
        assert isinstance(value, shape), f"{place} is {value!r}"


def holds(value, released):
    """Whether it equals `released`, but for added keys."""
    if isinstance(released, dict):
        return all(key in value and holds(value[key], inner) for key, inner in released.items())
    if isinstance(released, list):
        return len(value) == len(released) and all(map(holds, value, released))
    return value == released


def output(*arguments, status=0, **options):
    result = call(*arguments, **options)
    assert result.status == status, result.err
    return result.out


def json_output(*arguments, **options):
    return json.loads(output(*arguments, "--json", **options))


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
