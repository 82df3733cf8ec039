"""Reading text as people's tools save it."""

import codecs
import json
from pathlib import Path

from edgespec.errors import InputError

# Far beyond any context, and beyond what draft memory holds.
MAX_TEXT_BYTES = 32_000_000
# Parsed, JSON takes up to 30 times its size in memory.
MAX_JSON_CHARACTERS = 2_000_000


def decode_text(data: bytes, source: str) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or else Windows-1252; with line ends as \\n."""
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{source} is larger than {MAX_TEXT_BYTES:,} bytes")
    marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if marked else ("utf-8-sig", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{source} is not plain text in UTF-8, UTF-16 or Windows-1252")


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
