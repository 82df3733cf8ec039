"""The grammar that holds a reply's tool calls or its JSON, and the place in the reply from which it does."""

import codecs
import functools
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edgespec.backends.base import shared_length
from edgespec.backends.tokenizer import Tokenizer
from edgespec.decoding.schema import SchemaConstraint, SchemaTokenizer, inline_json
from edgespec.decoding.schema_rules import Schema, as_arguments
from edgespec.drafters.memory.suffix_index import Match
from edgespec.text.call_formats.base import ArgumentTags, CallFormat, is_bare
from edgespec.text.call_guess import CallGuesser
from edgespec.text.messages import Tool
from edgespec.text.reply_parser import ReplyParser, State

# Longer calls hold documents or code, which draft memory follows better.
_MOST_GUESSED_TOKENS = 400


class CallRules(NamedTuple):
    callable: Sequence[Tool]
    is_required: bool
    parallel: bool


def reply_constraint(
    vocabulary: SchemaTokenizer, parser: ReplyParser, schema: Schema | None, rules: CallRules | None, reply_start: int
) -> SchemaConstraint:
    grammar, held = _grammar(parser, schema, rules), HeldPart(parser, vocabulary.tokenizer)
    guess = None
    if rules and parser.call_format:
        guesser = CallGuesser(parser.call_format, rules.callable, parser.layout.request)
        guess = functools.partial(_guessed_token, guesser, parser, vocabulary)
    return SchemaConstraint(vocabulary, grammar, reply_start, held, is_optional=not parser.layout.is_held, guess=guess)


def _guessed_token(
    guesser: CallGuesser, parser: ReplyParser, vocabulary: SchemaTokenizer, held: list[int]
) -> Match | None:
    if len(held) > _MOST_GUESSED_TOKENS:
        return None
    pieces = (parser.stand_ins.of(token) or vocabulary.tokens[token].decode(errors="replace") for token in held)
    if not (guess := guesser.guess("".join(pieces).lstrip())) or not (tokens := parser.stand_ins.encode(guess.text)):
        return None
    # As the kinds of match in draft memory that are right about as often.
    length, votes = (1, 1) if guess.is_doubtful else (6, 2)
    return Match(tokens[0], length, votes, share=1.0, from_past=False)


def _grammar(parser: ReplyParser, schema: Schema | None, rules: CallRules | None) -> str:
    """In llguidance's Lark syntax."""
    lines: list[str] = []
    answers = []
    if rules and parser.call_format:
        lines += _call_rules(parser, parser.call_format, rules)
        answers.append("calls")
    if schema is not None and not (rules and rules.is_required):
        answers.append(inline_json(schema))
    follows_thought = parser.layout.is_held and parser.begin()[0].phase in ("opened", "thought")
    space = r"/[ \n]{1,3}/?" if follows_thought else ""
    return "\n".join([f"start: {space} ({' | '.join(answers)})", *lines])


def _call_rules(parser: ReplyParser, form: CallFormat, rules: CallRules) -> Iterator[str]:
    def literal(text: str) -> str:
        parts = parser.stand_ins.split(text)
        return " ".join(f"<[{part}]>" if isinstance(part, int) else _quoted(part) for part in parts)

    # The usual marker alone, where nothing has been written yet and a choice would only cost a round.
    markers = form.markers[:1] if rules.is_required else form.markers
    leads = " | ".join(literal(marker + form.opening) for marker in markers)
    more = f"({literal(form.separator)} call)*" if form.separator and rules.parallel else ""
    yield f"calls: ({leads}) call {more} {literal(form.closing)}"
    yield "call: " + " | ".join(f"call_{index}" for index in range(len(rules.callable)))
    for index, tool in enumerate(rules.callable):
        schema = as_arguments(tool["parameters"])
        arguments = _tagged(schema, form.tags) if form.tags else inline_json(schema, lenient=True)
        named = literal(tool["name"] + form.before_arguments)
        yield f"call_{index}: {named} {arguments} {literal(form.after_arguments)}"
    if form.tags:
        yield f"bare[lazy]: /(?s:.*)/ {_quoted(form.tags.after_value)}"


def _tagged(schema: Schema, tags: ArgumentTags) -> str:
    definitions = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    arguments = []
    for key, one in schema["properties"].items():
        if not is_bare(one):
            value = inline_json((one if isinstance(one, dict) else {}) | definitions, lenient=True)
            value += f" {_quoted(tags.after_value)}"
        else:
            value = " | ".join(_quoted(choice + tags.after_value) for choice in one.get("enum", ())) or "bare"
        optional = "" if key in schema.get("required", ()) else "?"
        arguments.append(f"({_quoted(tags.before_key + key + tags.before_value)} ({value})){optional}")
    return " ".join(arguments)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class _Step(NamedTuple):
    state: State
    undecoded: bytes


class HeldPart:
    """Finds the part of a reply that the grammar holds. A pure function of the reply, so any draft may be given."""

    def __init__(self, parser: ReplyParser, tokenizer: Tokenizer) -> None:
        self._parser, self._tokenizer = parser, tokenizer
        self._free: list[int] = []  # the reply's tokens that were last read, as far as the grammar's start
        self._steps = [_Step(parser.begin()[0], b"")]  # before each of those, and after the last
        self._lead = self._lead_at(self._steps[0].state, parser.begun_answer)

    def __call__(self, reply: list[int]) -> list[int] | None:
        """The tokens to give the grammar, or None while the reply is free."""
        if (kept := shared_length(self._free, reply)) < len(self._free):
            del self._free[kept:], self._steps[kept + 1 :]
            self._lead = None
        while self._lead is None and len(self._free) < len(reply):
            token, (state, undecoded) = reply[len(self._free)], self._steps[-1]
            data = undecoded + self._tokenizer.piece(token)
            text, used = codecs.utf_8_decode(data, "replace", False)
            state = self._parser.step(state, text + self._parser.stand_ins.of(token))[0]
            self._free.append(token)
            self._steps.append(_Step(state, data[used:]))
            self._lead = self._lead_at(state, "")
        return None if self._lead is None else self._lead + reply[len(self._free) :]

    def _lead_at(self, state: State, answer: str) -> list[int] | None:
        """What has been written of the held part by the time that it is known to have begun."""
        if state.phase == "calls":
            return self._parser.stand_ins.encode(state.held)
        if self._parser.layout.is_held and state.phase in ("closed", "answer"):
            return self._parser.stand_ins.encode(answer)
        return None
