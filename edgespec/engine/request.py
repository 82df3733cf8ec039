"""A request's options and prompt, checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from edgespec.backends.tokenizer import PIECE_CHARACTERS, text_pieces
from edgespec.decoding.logprobs import MAX_ALTERNATIVES
from edgespec.decoding.sampler import Sampling
from edgespec.decoding.schema_rules import Schema
from edgespec.engine.core import EngineCore
from edgespec.errors import InputError, PromptTooLong
from edgespec.system.validation import valid_text, whole_number
from edgespec.text.messages import Tool, checked_messages, checked_tools
from edgespec.text.prompt import PromptEncoder
from edgespec.text.reply_parser import ReplyLayout
from edgespec.text.template import Thinking

if TYPE_CHECKING:
    from edgespec.engine.grammar import CallRules

# About a million tokens, which is far beyond the context that a small device has memory for.
MAX_PROMPT_CHARACTERS = 4_000_000
EFFORTS = ("low", "medium", "high")
_RANDOM_SEED = -1  # as in llama.cpp and Ollama


@dataclass(frozen=True)
class RequestOptions:
    sampling: Sampling = field(default_factory=Sampling)
    stops: Sequence[str] = ()
    max_tokens: int | None = None
    schema: Schema | None = None
    logprobs: int | None = None  # how many alternatives to score beside each token
    prediction: str | None = None
    system: str | None = None
    raw: bool = False
    thinking: Thinking = None
    tools: Sequence[Tool] = ()  # those that the prompt lists
    calls: "CallRules | None" = None

    @property
    def holds_answer(self) -> bool:
        return self.schema is not None or bool(self.calls and self.calls.is_required)


class Prompt(NamedTuple):
    tokens: list[int]
    prefix: list[int]  # the start of them that holds nothing of the user's, and so may be kept on disk
    layout: ReplyLayout = ReplyLayout()


def check_options(
    *,
    max_tokens: int | None = None,
    stop: object = None,
    system: str | None = None,
    raw: bool = False,
    seed: int | None = None,
    schema: object = None,
    logprobs: int | None = None,
    prediction: str | None = None,
    thinking: object = None,
    tools: object = None,
    tool_choice: object = "auto",
    parallel_tool_calls: bool = True,
    logit_bias: Any = None,
    **sampling: Any,
) -> RequestOptions:
    """From the options of `Engine.generate`."""
    if raw and system is not None:
        raise InputError("a raw prompt has no system message; write it into the prompt")
    if raw and tools:
        raise InputError("tools are listed through the chat template, which a raw prompt doesn't use")
    stops = [stop] if isinstance(stop, str) else [] if stop is None else stop
    if not isinstance(stops, Sequence):
        raise InputError(f"stop must be text or a list of texts, not {stop!r}")
    if not all(valid_text("a stop string", text) for text in stops):
        raise InputError("a stop string can't be empty")
    if prediction is not None and len(valid_text("the prediction", prediction)) > MAX_PROMPT_CHARACTERS:
        raise InputError(f"the prediction is longer than {MAX_PROMPT_CHARACTERS:,} characters")
    if schema is not None:
        from edgespec.decoding.schema import checked_schema

        schema = checked_schema(schema)
    listed = checked_tools([] if tools is None else tools)
    calls = _call_rules(listed, tool_choice, parallel_tool_calls)
    seed = int.from_bytes(os.urandom(4)) if seed is None or seed == _RANDOM_SEED else seed
    return RequestOptions(
        Sampling(**sampling, logit_bias={} if logit_bias is None else logit_bias, seed=seed),
        list(stops),
        None if max_tokens is None else whole_number("max_tokens", max_tokens, 1),
        schema,
        None if logprobs is None else whole_number("logprobs", logprobs, 0, MAX_ALTERNATIVES),
        prediction,
        system,
        raw,
        _checked_thinking(thinking, raw, schema is not None or calls is not None),
        listed if calls else (),
        calls,
    )


def _call_rules(tools: Sequence[Tool], choice: object, parallel: bool) -> "CallRules | None":
    if not isinstance(parallel, bool):
        raise InputError(f"parallel_tool_calls must be True or False, not {parallel!r}")
    match choice:
        case "none":
            return None
        case "auto" | "required":
            chosen = tools
        case {"function": {"name": str(name)}}:
            chosen, parallel = [tool for tool in tools if tool["name"] == name], False
        case _:
            raise InputError('tool_choice must be "auto", "none", "required" or {"function": {"name": ...}}')
    if not chosen:
        if choice != "auto":
            raise InputError("tool_choice asks for a tool that is not among the tools")
        return None
    from edgespec.decoding.schema import check_parameters
    from edgespec.engine.grammar import CallRules

    for tool in tools:
        check_parameters(tool["name"], tool["parameters"])
    return CallRules(chosen, choice != "auto", parallel)


def _checked_thinking(thinking: object, raw: bool, is_structured: bool) -> Thinking:
    if thinking is None:
        return False if is_structured else None
    if not isinstance(thinking, bool | str) or thinking not in (True, False, *EFFORTS):
        raise InputError(f"thinking must be True, False, None or one of {', '.join(EFFORTS)}, not {thinking!r}")
    if raw:
        raise InputError("thinking is set through the chat template, which a raw prompt doesn't use")
    return thinking


def encode_prompt(
    core: EngineCore, prompt: object, options: RequestOptions, encoder: PromptEncoder | None = None
) -> Prompt:
    """Outside a turn of the core, give it an encoder of your own: a template's sandbox serves one thread."""
    encoder, verifier, prefix = encoder or core.encoder, core.verifier, []
    if (token := max(options.sampling.logit_bias, default=0)) >= core.tokenizer.size:
        raise InputError(f"logit_bias names token {token}, and this model has {core.tokenizer.size}")
    if options.raw:
        text = valid_text("a raw prompt", prompt)
        _check_length(core, [text])
        tokens, layout = encoder.raw(text), ReplyLayout(is_held=options.holds_answer)
    else:
        messages, thinking, tools = checked_messages(prompt, options.system), options.thinking, options.tools
        _check_length(core, [*(message["content"] for message in messages), *map(str, tools)])
        tokens, layout = encoder.chat_and_layout(messages, thinking, tools, is_held=options.holds_answer)
        prefix = encoder.system_prefix(messages, tokens, thinking, tools) if core.shares_text else []
    if not tokens:
        raise InputError("the prompt is empty")
    if len(tokens) >= verifier.context_limit:
        raise _too_long(core, str(len(tokens)), len(tokens) < verifier.trained_context)
    return Prompt(tokens, prefix, layout)


def _check_length(core: EngineCore, texts: Sequence[str]) -> None:
    """Refuse what is far too long before the template and the tokenizer spend memory on all of it."""
    characters, count = sum(map(len, texts)), 0
    if characters > MAX_PROMPT_CHARACTERS:
        raise PromptTooLong(
            f"the prompt is longer than {MAX_PROMPT_CHARACTERS:,} characters, more than a context holds"
        )
    most = 4 * core.verifier.context_limit  # with a margin, as a template may leave out past thoughts
    if characters > max(PIECE_CHARACTERS, most):
        for piece in (piece for text in texts for piece in text_pieces(text)):
            count += len(core.tokenizer.encode(piece, parse_special=True))
            if count > most:
                raise _too_long(core, f"over {count}", False)


def _too_long(core: EngineCore, count: str, would_fit: bool) -> PromptTooLong:
    return PromptTooLong(
        f"the prompt has {count} tokens, and the context holds {core.verifier.context_limit}, reply included; "
        + ("raise --context" if would_fit else "shorten it")
    )
