"""JSON objects that carry their own checksum, so that a changed byte is never read as another value."""

import json
import zlib
from collections.abc import Mapping
from typing import Any


def _check(fields: Mapping[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(fields).encode()):08x}"


def dump_checksummed(fields: Mapping[str, Any]) -> bytes:
    """One line."""
    return json.dumps({**fields, "check": _check(fields)}).encode() + b"\n"


def load_checksummed(data: bytes) -> dict[str, Any]:
    """Empty if it is damaged."""
    try:
        fields = json.loads(data)
        if isinstance(fields, dict) and fields.pop("check", None) == _check(fields):
            return fields
    except (ValueError, RecursionError):
        pass
    return {}
