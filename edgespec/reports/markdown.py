"""Documents as Markdown that also reads well on a terminal."""

import re

from edgespec.reports.document import (
    MARKS,
    Block,
    Bullets,
    Chart,
    Document,
    Entries,
    Entry,
    Heading,
    Quote,
    Table,
    Text,
    one_line,
    printable,
)

_BAR_CHARACTERS = 24
# A longer cell runs past its column, and doesn't widen the other rows.
_MAX_PADDING = 40

# Only what could be markup is escaped: "vines_checked", "<5" and "R&D" stay as they are.
_INLINE = re.compile(r"[\\`*\[\]|]|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#(?=#*$)")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[#>=:]|[-+](?!\d)))")


def document_markdown(document: Document) -> str:
    return "\n\n".join([f"# {_escaped(document.title)}", *map(_block, document.blocks)]) + "\n"


def _escaped(text: str, paragraph: str = "") -> str:
    """`paragraph` is the whole that the text is part of, in which a ~ or a $ might find its pair."""
    text = _INLINE.sub(r"\\\g<0>", one_line(text))
    for paired in "~$":
        if (paragraph or text).count(paired) > 1:
            text = text.replace(paired, f"\\{paired}")
    text = re.sub(r"&(?=#?\w+;)", "&amp;", text)
    return re.sub(r"<(?![\s\d=])|<(?=\S*@)", "&lt;", text)


def _lines(text: str) -> list[str]:
    lines = printable(text).strip().split("\n")
    escaped = [_OPENS_A_BLOCK.sub(r"\1\\", _escaped(line, text)) for line in lines]
    # Two spaces keep a line break.
    return [line + "  " * bool(line and after) for line, after in zip(escaped, [*escaped[1:], ""], strict=True)]


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"## {_escaped(block.text)}"
        case Text(tone="plain"):
            return "\n".join(_lines(block.text))
        case Text(tone="quiet"):
            return f"*{_escaped(block.text)}*"
        case Text():
            return _marked(block)
        case Quote():
            return "\n".join(f"> {line}" if line else ">" for line in _lines(block.text))
        case Bullets():
            return "\n".join(f"- {_lines(one_line(item))[0]}" for item in block.items)
        case Entries():
            return "\n".join(map(_entry, block.entries))
        case Table():
            return _table(block)
        case Chart():
            return _chart(block)


def _marked(line: Text, paragraph: str = "") -> str:
    return (f"**{MARKS[line.tone]}:** " if line.tone in MARKS else "") + _escaped(line.text, paragraph)


def _entry(entry: Entry) -> str:
    whole = entry.label + entry.value.text + entry.source
    first = f"- **{_escaped(entry.label, whole)}:** {_escaped(entry.value.text, whole)}"
    if entry.source:
        first += f" — {_escaped(entry.source, whole)}"
    return "\n".join([first, *(f"  - {_marked(remark)}" for remark in entry.remarks)])


def _table(table: Table) -> str:
    def cell(lines: list[Text]) -> str:
        return "; ".join(_marked(line, "".join(other.text for other in lines)) for line in lines)

    rows = [[_escaped(header) for header in table.headers], *([cell(lines) for lines in row] for row in table.rows)]
    widths = [max(3, min(_MAX_PADDING, max(map(len, column)))) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _chart(chart: Chart) -> str:
    longest = max(bar.value for bar in chart.bars)
    rows = []
    for bar in chart.bars:
        length = max(1, round(_BAR_CHARACTERS * bar.value / longest)) if bar.value > 0 else 0
        rows.append([[Text(bar.label)], [Text(f"{'█' * length} {bar.caption}")]])
    return f"### {_escaped(chart.title)}\n\n{_table(Table(['', ''], rows))}"
