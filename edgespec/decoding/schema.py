"""Holding a reply to a JSON schema, with llguidance."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import shared_length
from edgespec.backends.tokenizer import Tokenizer, encode_within_text
from edgespec.drafters.memory.suffix_index import DEPTH, Match
from edgespec.errors import EdgespecError, InputError
from edgespec.system.packages import needing_packages

with needing_packages("a schema"):
    import llguidance

MAX_SCHEMA_BYTES = 200_000
MAX_SCHEMA_DEPTH = 60
# Given free white space, a small model can fill its whole reply with it.
_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def schema_grammar(schema: object) -> str:
    """Raise InputError for a schema that is malformed, can't be met, or has a keyword that can't be enforced."""
    if not isinstance(schema, Mapping):
        raise InputError(f"a schema must be a JSON object, not {type(schema).__name__}")
    level: list[Any] = [schema]
    for _ in range(MAX_SCHEMA_DEPTH):
        inner = (item.values() if isinstance(item, Mapping) else item for item in level)
        level = [child for items in inner for child in items if isinstance(child, Mapping | list | tuple)]
        if len(level) > MAX_SCHEMA_BYTES:
            break
    if level:
        raise InputError(f"the schema is nested more than {MAX_SCHEMA_DEPTH} deep")
    try:
        text = json.dumps(dict(schema), allow_nan=False)
        if len(text) > MAX_SCHEMA_BYTES:
            raise ValueError(f"it is larger than {MAX_SCHEMA_BYTES:,} bytes")
        grammar = llguidance.LLMatcher.grammar_from_json_schema(text, defaults=_LAYOUT)
        if fault := llguidance.LLMatcher.validate_grammar(grammar):
            raise ValueError(fault)
    except (TypeError, ValueError) as error:
        raise InputError(f"the schema can't be used: {_one_line(str(error))}") from None
    return grammar


def _one_line(message: str) -> str:
    """A fault in a pattern takes several: a heading, the pattern, a line of carets and then the cause."""
    lines = [line.strip() for line in message.strip().splitlines()] or [""]
    if cause := next((line for line in lines[1:] if line.startswith("error: ")), None):
        return f"{cause.removeprefix('error: ')}, in the pattern {lines[1]}"[:300]
    return lines[0][:300]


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
        self.eos_token_id, self.bos_token_id = ends[0], None
        self.compiled = llguidance.LLTokenizer(llguidance.TokenizerWrapper(self), eos_token=ends)

    def __call__(self, text: str) -> list[int]:
        return encode_within_text(self.tokenizer, text)


class SchemaConstraint:
    """A pure function of the context, like the sampler, so drafts may explore any branch in any order."""

    def __init__(self, vocabulary: SchemaTokenizer, grammar: str, reply_start: int) -> None:
        self._matcher = llguidance.LLMatcher(vocabulary.compiled, grammar, log_level=0)
        self._size, self._ends_reply = vocabulary.tokenizer.size, vocabulary.tokenizer.ends_reply
        self._reply_start = reply_start
        self._consumed: list[int] = []
        if self._matcher.is_error():
            raise InputError(f"the schema can't be used: {_one_line(self._matcher.get_error())}")

    def allowed(self, context: Sequence[int]) -> NDArray[np.bool_] | None:
        """Which tokens may follow, [vocabulary]. None if the context has already broken or finished the schema."""
        if not self._move_to(context):
            return None
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._raise_if_failed()
        return np.unpackbits(bits, count=self._size, bitorder="little").view(np.bool_)

    def guide(self, context: Sequence[int], look_up: Callable[[Sequence[int]], list[Match]]) -> list[Match]:
        """The schema's forced token as a certain guess, or else those of memory's that wouldn't break it."""
        if not self._move_to(context) or self._matcher.is_stopped():
            return []
        if forced := self._matcher.compute_ff_tokens():
            return [Match(forced[0], length=DEPTH, votes=DEPTH, share=1.0, from_past=False)]
        return [match for match in look_up(context) if self._matcher.validate_tokens([match.token])]

    def _move_to(self, context: Sequence[int]) -> bool:
        reply = list(context[self._reply_start :])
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
