"""Reading text as people's tools save it."""

import json
import math
from pathlib import Path

import charset_normalizer

from edgespec.errors import InputError
from edgespec.text.word import is_word_file, word_text

# Far beyond any context, and beyond what draft memory holds.
MAX_TEXT_BYTES = 32_000_000
# Parsed, JSON takes up to 30 times its size in memory.
MAX_JSON_CHARACTERS = 2_000_000
# In order of preference. Left to guess among all encodings, the library misreads short Windows-1252 text.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]


def decode(data: bytes, source: str) -> charset_normalizer.CharsetMatch:
    """Its `str` is the text, with its own line ends and without a byte-order mark."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{source} is not plain text in UTF-8, UTF-16 or Windows-1252")
    return match


def decode_text(data: bytes, source: str) -> str:
    """The text, also of a Word file, with line ends as \\n."""
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{source} is larger than {MAX_TEXT_BYTES:,} bytes")
    if is_word_file(data):
        return word_text(data, source)
    return str(decode(data, source)).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode_text(file.read(MAX_TEXT_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error


def read_json(path: Path) -> object:
    text = read_text(path)
    if len(text) > MAX_JSON_CHARACTERS:
        raise InputError(f"{path} is longer than {MAX_JSON_CHARACTERS:,} characters")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error.msg} at line {error.lineno}, column {error.colno}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} is nested too deeply, or holds too long a number") from None
    if not isinstance(value, dict):
        raise InputError(f"{path} must hold a JSON object")
    return value
