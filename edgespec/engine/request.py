"""A request's options and prompt, checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from edgespec.backends.tokenizer import PIECE_CHARACTERS, text_pieces
from edgespec.decoding.logprobs import MAX_ALTERNATIVES
from edgespec.decoding.sampler import Sampling
from edgespec.engine.core import EngineCore
from edgespec.errors import InputError
from edgespec.system.validation import valid_text, whole_number
from edgespec.text.prompt import checked_messages

# About a million tokens, which is far beyond the context that a small device has memory for.
MAX_PROMPT_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class RequestOptions:
    sampling: Sampling = field(default_factory=Sampling)
    stops: Sequence[str] = ()
    max_tokens: int | None = None
    grammar: str | None = None  # in llguidance's form
    logprobs: int | None = None  # how many alternatives to score beside each token
    prediction: str | None = None
    system: str | None = None
    raw: bool = False
    thinking: bool | None = None  # None leaves it to the chat template


class Prompt(NamedTuple):
    tokens: list[int]
    prefix: list[int]  # the start of them that holds nothing of the user's, and so may be kept on disk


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
    thinking: bool | None = None,
    **sampling: Any,
) -> RequestOptions:
    """From the options of `Engine.generate`."""
    if raw and system is not None:
        raise InputError("a raw prompt has no system message; write it into the prompt")
    stops = [stop] if isinstance(stop, str) else [] if stop is None else stop
    if not isinstance(stops, Sequence):
        raise InputError(f"stop must be text or a list of texts, not {stop!r}")
    if not all(valid_text("a stop string", text) for text in stops):
        raise InputError("a stop string can't be empty")
    if prediction is not None and len(valid_text("the prediction", prediction)) > MAX_PROMPT_CHARACTERS:
        raise InputError(f"the prediction is longer than {MAX_PROMPT_CHARACTERS:,} characters")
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
        prediction,
        system,
        raw,
        _checked_thinking(thinking, raw, schema is not None),
    )


def _checked_thinking(thinking: object, raw: bool, has_schema: bool) -> bool | None:
    if thinking is None:
        return False if has_schema else None
    if not isinstance(thinking, bool):
        raise InputError(f"thinking must be True, False or None, not {thinking!r}")
    if raw:
        raise InputError("thinking is set through the chat template, which a raw prompt doesn't use")
    if thinking and has_schema:
        raise InputError("a schema holds a reply from its first token, which leaves no room for thinking")
    return thinking


def encode_prompt(core: EngineCore, prompt: object, options: RequestOptions) -> Prompt:
    encoder, verifier, prefix = core.encoder, core.verifier, []
    if options.raw:
        text = valid_text("a raw prompt", prompt)
        _check_length(core, [text])
        tokens = encoder.raw(text)
    else:
        messages = checked_messages(prompt, options.system)
        _check_length(core, [message["content"] for message in messages])
        tokens = encoder.chat(messages, options.thinking)
        prefix = encoder.system_prefix(messages, tokens, options.thinking) if core.shares_text else []
    if not tokens:
        raise InputError("the prompt is empty")
    if len(tokens) >= verifier.context_limit:
        raise _too_long(core, str(len(tokens)), len(tokens) < verifier.trained_context)
    return Prompt(tokens, prefix)


def _check_length(core: EngineCore, texts: Sequence[str]) -> None:
    """Refuse what is far too long before the template and the tokenizer spend memory on all of it."""
    characters, count = sum(map(len, texts)), 0
    if characters > MAX_PROMPT_CHARACTERS:
        raise InputError(f"the prompt is longer than {MAX_PROMPT_CHARACTERS:,} characters, more than a context holds")
    most = 4 * core.verifier.context_limit  # with a margin, as a template may leave out past thoughts
    if characters > max(PIECE_CHARACTERS, most):
        for piece in (piece for text in texts for piece in text_pieces(text)):
            count += len(core.tokenizer.encode(piece, parse_special=True))
            if count > most:
                raise _too_long(core, f"over {count}", False)


def _too_long(core: EngineCore, count: str, would_fit: bool) -> InputError:
    return InputError(
        f"the prompt has {count} tokens, and the context holds {core.verifier.context_limit}, reply included; "
        + ("raise --context" if would_fit else "shorten it")
    )
