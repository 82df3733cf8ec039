"""Documents as one HTML page that needs no other file, runs no script and prints well."""

from collections.abc import Sequence
from html import escape

from edgespec.reports.document import (
    MARKS,
    Block,
    Bullets,
    Chart,
    Document,
    Entries,
    Heading,
    Quote,
    Table,
    Text,
    cell_tone,
    printable,
)

_STYLE = """
@page { margin: 18mm; }
html { color: #1c1c1c; background: #fff; font: 15px/1.45 system-ui, sans-serif; print-color-adjust: exact; }
body { max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
article + article { margin-top: 4rem; break-before: page; }
h1 { font-size: 1.6rem; margin: 0 0 .8rem; padding-bottom: .3rem; border-bottom: 2px solid #24485a; }
h2 { font-size: 1.15rem; margin: 1.5rem 0 .4rem; }
h1, h2 { color: #24485a; break-after: avoid; }
p, ul, blockquote, figure { margin: .5rem 0; }
p, blockquote { white-space: pre-wrap; }
blockquote { padding: .5rem .8rem; border-left: 4px solid #b9c4ca; background: #f5f7f8; }
.wide { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid #d5dadd; text-align: left; vertical-align: top; }
th { background: #e9eef0; }
td div { max-width: 24rem; }
.short { white-space: nowrap; }
.entries { table-layout: fixed; }
.entries th:first-child { width: 22%; }
.entries .short { white-space: normal; }
tr, figure { break-inside: avoid; }
figcaption { margin-top: 1rem; font-weight: 600; }
svg { width: 100%; height: auto; }
.quiet { color: #5a5f63; font-style: italic; }
p.flag, p.alert { padding: .4rem .8rem; border-left: 4px solid; }
p.flag, td.flag { background: #fff1c2; border-left-color: #b87a00; }
p.alert, td.alert { background: #fde3e0; border-left-color: #b3261e; }
.flag > strong { color: #7a4f00; }
.alert > strong { color: #b3261e; }
@media print {
  html { font-size: 10pt; }
  body { max-width: none; margin: 0; padding: 0; }
  article + article { margin-top: 0; }
  .wide { overflow-x: visible; }
}
"""
# Up to the length of a date, a cell isn't broken at its hyphens.
_SHORT_CHARACTERS = 10


def documents_html(documents: Sequence[Document]) -> str:
    articles = "\n".join(
        "\n".join(["<article>", f"<h1>{_escaped(one.title)}</h1>", *map(_block, one.blocks), "</article>"])
        for one in documents
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{_escaped(documents[0].title)}</title>
<style>{_STYLE}</style>
</head>
<body>
{articles}
</body>
</html>
"""


def _escaped(text: str) -> str:
    return escape(printable(text))


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"<h2>{_escaped(block.text)}</h2>"
        case Text():
            return f'<p class="{block.tone}" dir="auto">{_marked(block)}</p>'
        case Quote():
            return f'<blockquote dir="auto">{_escaped(block.text)}</blockquote>'
        case Bullets():
            return f"<ul>{''.join(f'<li>{_escaped(item)}</li>' for item in block.items)}</ul>"
        case Entries():
            return f'<table class="entries">{_rows(block.as_table())}</table>'
        case Table():
            return f'<div class="wide"><table>{_rows(block)}</table></div>'
        case Chart():
            from edgespec.reports.render.chart import chart_svg

            return f"<figure><figcaption>{_escaped(block.title)}</figcaption>{chart_svg(block)}</figure>"


def _marked(line: Text) -> str:
    return (f"<strong>{MARKS[line.tone]}:</strong> " if line.tone in MARKS else "") + _escaped(line.text)


def _rows(table: Table) -> str:
    headers = "".join(f'<th scope="col">{_escaped(header)}</th>' for header in table.headers)
    rows = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in table.rows)
    return f"<thead><tr>{headers}</tr></thead>\n<tbody>\n{rows}\n</tbody>"


def _cell(lines: list[Text]) -> str:
    short = " short" if all(len(line.text) <= _SHORT_CHARACTERS for line in lines) else ""
    content = "".join(f'<div class="{line.tone}">{_marked(line)}</div>' for line in lines)
    return f'<td class="{cell_tone(lines)}{short}">{content}</td>'
