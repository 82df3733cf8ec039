"""A stored report as one word of text, which an exported file carries beside the values that people may edit.

It is "edgespec:" and the Base64 of zlib-compressed JSON, so that a search and replace can't change it unseen.
The first one for each template holds that template too.
"""

import base64
import json
import zlib
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.templates import Templates, parsed

MARK = "edgespec:"
_MAX_BYTES = 20_000_000


def with_templates(stored: StoredReport, written: Templates) -> dict[str, Any]:
    """Its JSON, with those of its templates that the file doesn't hold yet."""
    used = (reading.report.template for reading in stored.readings)
    return stored.as_json() | {"templates": [[one.name, one.source] for one in used if written.add(one)]}


def take_templates(data: Any, templates: Templates) -> None:
    try:
        for name, source in data.pop("templates", ()):
            templates.add(parsed(name, source))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError("its template is damaged") from error


def packed(stored: StoredReport, written: Templates) -> str:
    text = json.dumps(with_templates(stored, written), separators=(",", ":"))
    return MARK + base64.b64encode(zlib.compress(text.encode())).decode()


def unpacked(word: str) -> Any:
    try:
        return json.loads(zlib.decompressobj().decompress(base64.b64decode(word.strip()[len(MARK) :]), _MAX_BYTES))
    except (ValueError, zlib.error, RecursionError) as error:
        raise InputError("its history is damaged") from error
