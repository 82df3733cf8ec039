"""What Word and PDF files share: the paper, the colours and the widths of a table's columns."""

from dataclasses import dataclass, field

from edgespec.reports.document import MARKS, Entries, Table

# Width and height, in points.
PAPERS = {"a4": (595.3, 841.9), "letter": (612.0, 792.0)}
FILLS = {"flag": "FFF1C2", "alert": "FDE3E0", "header": "E9EEF0"}
INKS = {"flag": "7A4F00", "alert": "B3261E", "quiet": "5A5F63", "heading": "24485A"}

_LONGEST_UNBROKEN, _MARGINS = 15, 4  # in characters


@dataclass(frozen=True)
class Style:
    paper: str | None = None  # else the reference document's, or A4
    reference: bytes | None = field(default=None, repr=False)  # a Word file whose styles and letterhead are used


def laid_out(block: Entries | Table) -> tuple[Table, list[float]]:
    """With each column's share of the page: by its longest line, within bounds, and with room for its margins."""
    if isinstance(block, Entries):
        return block.as_table(), [0.24, 0.38, 0.38]
    longest = [max(map(len, header.split()), default=0) for header in block.headers]
    for row in block.rows:
        lengths = ([max(len(line.text), 8 * (line.tone in MARKS)) for line in lines] for lines in row)
        longest = [max([known, *each]) for known, each in zip(longest, lengths, strict=True)]
    widths = [min(length, _LONGEST_UNBROKEN) + _MARGINS for length in longest]
    return block, [width / sum(widths) for width in widths]
