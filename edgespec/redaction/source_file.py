"""Decoding a file so that it can be written back with the same bytes: encoding, byte-order mark and line ends."""

import codecs
from dataclasses import dataclass

from edgespec.errors import InputError

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class SourceFile:
    text: str  # without the mark
    encoding: str
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding)


def decode_source(data: bytes, name: str) -> SourceFile:
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    for encoding in (_MARKS[mark],) if mark else ("utf-8", "cp1252"):
        try:
            text = data[len(mark) :].decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return SourceFile(text, encoding, mark)
    raise InputError(f"{name} is not plain text in UTF-8, UTF-16 or Windows-1252")
