"""Cutting a long text into pieces that a small verifier can keep in mind."""

import re
from collections.abc import Iterator

CHUNK_CHARACTERS = 600
# Best first: a paragraph's end, a line's, a sentence's (but not after "Dr." or an initial), a clause's, a word's.
_BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"\n", r"(?<=[a-z\d]{4})[.!?] ", r"[,;] ", r"\s")))


def chunks(text: str) -> Iterator[tuple[int, int]]:
    """Starts and ends, which cover all but the white space between chunks."""
    for start, end in _cuts(text):
        if words := text[start:end].strip():
            first = text.index(words, start)
            yield first, first + len(words)


def _cuts(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while len(text) - start > CHUNK_CHARACTERS:
        low, high = start + CHUNK_CHARACTERS // 3, start + CHUNK_CHARACTERS
        ends = ([found.end() for found in pattern.finditer(text, low, high)] for pattern in _BREAKS)
        end = next(filter(None, ends), [high])[-1]
        yield start, end
        start = end
    yield start, len(text)
