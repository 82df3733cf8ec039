"""The options of one reply, checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edgespec.checks import valid_text, whole_number
from edgespec.decoding.logprobs import MAX_ALTERNATIVES
from edgespec.decoding.sampler import Sampling
from edgespec.errors import InputError


@dataclass(frozen=True)
class RequestOptions:
    sampling: Sampling
    stops: list[str]
    max_tokens: int | None
    grammar: str | None = None  # of the schema
    logprobs: int | None = None  # how many alternatives to score beside each token
    prediction: str | None = None


def check_options(
    *,
    max_tokens: int | None,
    stop: object,
    system: str | None,
    raw: bool,
    seed: int | None,
    schema: object,
    logprobs: int | None = None,
    prediction: str | None = None,
    **sampling: Any,
) -> RequestOptions:
    if raw and system is not None:
        raise InputError("a raw prompt has no system message; write it into the prompt")
    stops = [stop] if isinstance(stop, str) else [] if stop is None else stop
    if not isinstance(stops, Sequence):
        raise InputError(f"stop must be text or a list of texts, not {stop!r}")
    if not all(valid_text("a stop string", text) for text in stops):
        raise InputError("a stop string can't be empty")
    grammar = None
    if schema is not None:
        from edgespec.decoding.schema import schema_grammar

        grammar = schema_grammar(schema)
    return RequestOptions(
        Sampling(**sampling, seed=int.from_bytes(os.urandom(4)) if seed is None else seed),
        list(stops),
        None if max_tokens is None else whole_number("max_tokens", max_tokens, 1),
        grammar,
        None if logprobs is None else whole_number("logprobs", logprobs, 0, MAX_ALTERNATIVES),
        None if prediction is None else valid_text("the prediction", prediction),
    )
