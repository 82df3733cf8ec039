"""Replacing names, phone numbers, e-mail and street addresses and ID numbers, and changing nothing else."""

import functools
import threading

from edgespec.engine.engine import Engine
from edgespec.errors import InputError
from edgespec.redaction.addresses import find_addresses
from edgespec.redaction.chunks import chunks
from edgespec.redaction.names import joined, repeats
from edgespec.redaction.numbers import find_numbers
from edgespec.redaction.search import Search
from edgespec.redaction.spans import Redaction, Span, merged, replace_spans
from edgespec.redaction.words import is_rare
from edgespec.system.validation import valid_text

__all__ = ["Redaction", "Span", "redact"]

# Several minutes' work for the default verifier.
MAX_CHARACTERS = 100_000


def check_source(text: object) -> str:
    source = valid_text("the text", text)
    if not source.strip():
        raise InputError("the text is empty, so there is nothing to redact")
    if len(source) > MAX_CHARACTERS:
        raise InputError(f"the text has {len(source):,} characters, and the limit is {MAX_CHARACTERS:,}; split it")
    return source


def find_by_patterns(text: str) -> list[Span]:
    return merged([*find_addresses(text), *find_numbers(text)])


def redact(engine: Engine, text: str, *, cancel: threading.Event | None = None) -> Redaction:
    """Nothing of `text` is stored. Setting `cancel` stops the work with an error, never with a partial result."""
    check_source(text)
    scorer = engine.scorer(cancel)
    known = find_by_patterns(text)
    spans = list(known)
    for start, end in chunks(text):
        inside = [
            Span(max(span.start, start) - start, min(span.end, end) - start, span.kind)
            for span in known
            if span.start < end and start < span.end
        ]
        found = Search(scorer, text[start:end], inside).run()
        spans += [Span(span.start + start, span.end + start, span.kind) for span in found]
    spans = merged(spans)
    spans += repeats(text, spans, functools.partial(is_rare, scorer))
    return replace_spans(text, joined(text, spans))
