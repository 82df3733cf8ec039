"""Holding a reply to a JSON schema or a grammar, with llguidance."""

import copy
import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import shared_length
from edgespec.backends.tokenizer import Tokenizer, encode_within_text
from edgespec.decoding.schema_rules import Schema, as_arguments, with_only_named_keys
from edgespec.drafters.memory.suffix_index import DEPTH, Match
from edgespec.errors import EdgespecError, InputError
from edgespec.system.packages import needing_packages

with needing_packages("a schema"):
    import llguidance

MAX_SCHEMA_BYTES = 200_000
MAX_SCHEMA_DEPTH = 60
# Given free white space, a small model can fill its whole reply with it.
_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def checked_schema(schema: object) -> Schema:
    """Raise InputError for a schema that is malformed, can't be met, or has a keyword that can't be enforced."""
    return _checked(schema, "the schema", with_only_named_keys, False)


def check_parameters(name: str, parameters: object) -> None:
    """A tool's schema is seldom its user's to change, so keywords that can't be enforced are passed over."""
    _checked(parameters, f"the schema of the tool {name}", as_arguments, True)


def inline_json(schema: Schema, *, lenient: bool = False) -> str:
    """As a part of a Lark grammar."""
    options = _LAYOUT | {"lenient": lenient, "coerce_one_of": lenient}
    return f"%json {json.dumps(schema | {'x-guidance': options}, allow_nan=False)}"


@functools.lru_cache(maxsize=64)  # clients send the same tools with every request
def _fault_of(inlined: str) -> str:
    return llguidance.LLMatcher.validate_grammar(f"start: {inlined}")


def _checked(schema: object, name: str, prepare: Callable[[Schema], Schema], lenient: bool) -> Schema:
    if not isinstance(schema, Mapping):
        raise InputError(f"a schema must be a JSON object, not {type(schema).__name__}")
    level: list[Any] = [schema]
    for _ in range(MAX_SCHEMA_DEPTH):
        inner = (item.values() if isinstance(item, Mapping) else item for item in level)
        level = [child for items in inner for child in items if isinstance(child, Mapping | list | tuple)]
        if len(level) > MAX_SCHEMA_BYTES:
            break
    if level:
        raise InputError(f"{name} is nested more than {MAX_SCHEMA_DEPTH} deep")
    try:
        text = json.dumps(dict(schema), allow_nan=False)
        if len(text) > MAX_SCHEMA_BYTES:
            raise ValueError(f"it is larger than {MAX_SCHEMA_BYTES:,} bytes")
        prepared = prepare(json.loads(text))
        if fault := _fault_of(inline_json(prepared, lenient=lenient)):
            raise ValueError(fault)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} can't be used: {_one_line(str(error))}") from None
    return prepared


def _one_line(message: str) -> str:
    """A fault in a pattern takes several: a heading, the pattern, a line of carets and then the cause."""
    lines = [line.strip() for line in message.strip().splitlines()] or [""]
    if cause := next((line for line in lines[1:] if line.startswith("error: ")), None):
        return f"{cause.removeprefix('error: ')}, in the pattern {lines[1]}"[:300]
    return re.sub(r"^at \d+\(\d+\): (failed to compile JSON schema: )?", "", lines[0])[:300]


class SchemaTokenizer:
    """A vocabulary as llguidance sees it. Slow to build, so an engine keeps one."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        ends = [token for token in range(tokenizer.size) if tokenizer.ends_reply(token)]
        if not ends:
            raise InputError("this model has no end-of-text token, so it can't finish a schema")
        # The attributes that llguidance's wrapper reads.
        self.tokens = [tokenizer.piece(token) for token in range(tokenizer.size)]
        self.special_token_ids = sorted({token for token, piece in enumerate(self.tokens) if not piece} | set(ends))
        for token in self.special_token_ids:
            self.tokens[token] = b"<[%d]>" % token
        self.everything = np.ones(tokenizer.size, np.bool_)
        self.all_but_ends = ~np.isin(np.arange(tokenizer.size), ends)
        self.eos_token_id, self.bos_token_id = ends[0], None
        # Given a copy: the collector can't see a cycle through llguidance, so every load would leak its vocabulary.
        self.compiled = llguidance.LLTokenizer(llguidance.TokenizerWrapper(copy.copy(self)), eos_token=ends)

    def __call__(self, text: str) -> list[int]:
        return encode_within_text(self.tokenizer, text)


class SchemaConstraint:
    """A pure function of the context, like the sampler, so drafts may explore any branch in any order."""

    def __init__(
        self,
        vocabulary: SchemaTokenizer,
        grammar: str,
        reply_start: int,
        held: Callable[[list[int]], list[int] | None] = list,
        *,
        is_optional: bool = False,
        guess: Callable[[list[int]], Match | None] | None = None,
    ) -> None:
        """`held` gives the part of a reply that the grammar holds, or None until that begins, as it may never.

        `guess` gives a likely token after that part.
        """
        self._matcher = llguidance.LLMatcher(vocabulary.compiled, grammar, log_level=0)
        self._size, self._ends_reply = vocabulary.tokenizer.size, vocabulary.tokenizer.ends_reply
        self._free = vocabulary.everything if is_optional else vocabulary.all_but_ends
        self._reply_start, self._held, self._guess = reply_start, held, guess
        self._consumed: list[int] = []
        if self._matcher.is_error():
            raise InputError(f"the schema can't be used: {_one_line(self._matcher.get_error())}")
        if not self._move_to(held([]) or []):
            raise InputError("the assistant's message that is to be continued already breaks the schema")

    def allowed(self, context: Sequence[int]) -> NDArray[np.bool_] | None:
        """Which tokens may follow, [vocabulary]. None if the context has already broken or finished the schema."""
        if (held := self._held(list(context[self._reply_start :]))) is None:
            return self._free
        if not self._move_to(held):
            return None
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._raise_if_failed()
        return np.unpackbits(bits, count=self._size, bitorder="little").view(np.bool_)

    def guide(self, context: Sequence[int], look_up: Callable[[Sequence[int]], list[Match]]) -> list[Match]:
        """The schema's forced token as a certain guess, or else those of the others that wouldn't break it."""
        if (held := self._held(list(context[self._reply_start :]))) is None:
            return look_up(context)
        if not self._move_to(held) or self._matcher.is_stopped():
            return []
        if forced := self._matcher.compute_ff_tokens():
            return [Match(forced[0], length=DEPTH, votes=DEPTH, share=1.0, from_past=False)]
        matches = [match for match in look_up(context) if self._matcher.validate_tokens([match.token])]
        if self._guess and (guessed := self._guess(held)) and self._matcher.validate_tokens([guessed.token]):
            return [guessed, *(one for one in matches if one.token != guessed.token and one.length > guessed.length)]
        return matches

    def _move_to(self, reply: list[int]) -> bool:
        kept = shared_length(self._consumed, reply)
        if kept < len(self._consumed):
            self._matcher.rollback(len(self._consumed) - kept)
            del self._consumed[kept:]
        for token in reply[kept:]:
            if self._ends_reply(token) or not self._matcher.try_consume_tokens([token]):
                break
            self._consumed.append(token)
        self._raise_if_failed()
        return len(self._consumed) == len(reply)

    def _raise_if_failed(self) -> None:
        if self._matcher.is_error():
            raise EdgespecError(f"the schema could not be enforced: {_one_line(self._matcher.get_error())}")
