"""The text of a Word file, as it reads with its tracked changes accepted."""

import io
import zipfile
from typing import Any

from edgespec.errors import InputError

# Parsed, XML takes up to 30 times its size in memory. Pictures take only their own.
_MAX_XML_BYTES, _MAX_UNPACKED_BYTES = 10_000_000, 200_000_000
# What was deleted or moved away, a form's unfilled prompts, and the second copy that a text box has for old readers.
_UNSHOWN = "//w:del | //w:moveFrom | //w:sdt[w:sdtPr/w:showingPlcHdr] | //*[local-name() = 'Fallback']"


def is_word_file(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"word/document.xml" in data and b"xl/workbook.xml" not in data


def word_text(data: bytes, source: str) -> str:
    """A line for each paragraph and for each row of a table."""
    import docx

    try:
        sizes = {part.filename: part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()}
        xml = sum(size for name, size in sizes.items() if name.endswith((".xml", ".rels")))
        if xml > _MAX_XML_BYTES or sum(sizes.values()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"{source} is too long a Word file; save the part that you need as text")
        document = docx.Document(io.BytesIO(data)).element
        for element in document.xpath(_UNSHOWN):
            element.getparent().remove(element)
        return _text(document.body).strip()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # python-docx lets through whatever its zip and XML parsers raise
        raise InputError(f"{source} is damaged, or is not a Word file") from error


def _text(element: Any) -> str:
    """python-docx's own text leaves out what is in form fields, tracked insertions and text boxes."""
    kind, inner = str(element.tag).rpartition("}")[2], [_text(child) for child in element]
    if kind == "r":
        return str(element.text) + "".join(f"\n{text}" for text in inner if text)
    if kind == "tr":
        cells = [" ".join(text.split()) for text in inner if text.strip()]
        return (f"{cells[0].removesuffix(':')}: {cells[1]}" if len(cells) == 2 else ", ".join(cells)) + "\n"
    return "".join(inner) + "\n" * (kind == "p")
