"""Which rows are headers. Exports that were joined have several, and each rules the rows under it."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice

from edgespec.errors import InputError
from edgespec.reports.document import one_line
from edgespec.reports.sources.table import Row, Table, cell_text, check_width, filled, header_names, limited

log = logging.getLogger("edgespec")

# The first header is looked for in this many rows that aren't empty.
HEADER_WITHIN = 30
# More than any number of matching fields, so that the row with the note's column is the header.
HAS_NOTE = 10_000
# How well a row would do as the header: HAS_NOTE if it names the note, and 1 for each other name that is known.
HeaderScore = Callable[[list[str]], int]

_VALUE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")  # a number, a date or a time
_MAX_SUBTITLES = 2
_SHOWN_CHARACTERS = 50


def tables_of(rows: Iterable[Row], score: HeaderScore, source: str, most_rows: int | None = None) -> list[Table]:
    """A table for each header. Titles are named and left out; a header that comes again unchanged is skipped."""
    rest = filled(rows)
    opening = list(islice(rest, HEADER_WITHIN))
    if not opening:
        raise InputError(f"{source} is empty")
    start = first_header(opening, score)
    if opening[start].error:
        raise InputError(f"{source}, {opening[start].place}: {opening[start].error}")
    body = limited(chain(opening[start + 1 :], rest), source, most_rows)
    tables, titles = [Table(header_names(opening[start]), [])], {_spelling(row) for row in opening[:start]}
    for row in opening[:start]:
        log.warning("%s is above the header, and left out: %s", row.place, excerpt(row))
    for row, following in zip(body, [*body[1:], None], strict=False):
        table = tables[-1]
        again = not row.error and _spelling(row) == tuple(map(str.casefold, table.headers))
        if again or _is_new_header(row, following, table.headers, score):
            while table.rows and _spelling(table.rows[-1]) in titles:  # titles come again with their header
                table.rows.pop()
            if not again:
                log.warning("%s is another header, for the rows under it: %s", row.place, excerpt(row))
                tables.append(Table(header_names(row), []))
        else:
            table.rows.append(row)
    for table in tables:
        check_width(len(table.headers), source)
    return [table for table in tables if table.rows] or tables[-1:]


def first_header(opening: Sequence[Row], score: HeaderScore) -> int:
    """The first row that names the note, unless it is a title such as "Field notes"; else the likeliest."""
    ranks = [rank_as_header(row, score) for row in opening]
    best = ranks.index(max(ranks))
    for index, row in enumerate(opening[:best]):
        names = [name for name in header_names(row) if name]
        if ranks[index][0] < HAS_NOTE:
            continue
        is_title = len(names) == 1 and not names[0].islower() and best - index - 1 <= _MAX_SUBTITLES
        if not is_title and (ranks[index][0] > HAS_NOTE or not names[0].endswith(":")):
            return index
    return best


def rank_as_header(row: Row, score: HeaderScore) -> tuple[int, int]:
    names = header_names(row)
    return (-1, 0) if row.error else (score(names), sum(any(map(str.isalpha, name)) for name in names))


def excerpt(row: Row) -> str:
    text = one_line(", ".join(filter(None, map(cell_text, row.cells))))
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")


def _is_new_header(row: Row, following: Row | None, current: list[str], score: HeaderScore) -> bool:
    """One known word is not enough, since a cell may well say "comments"."""
    if row.error or following is None:
        return False
    names = header_names(row)
    if sorted(map(str.casefold, names)) == sorted(map(str.casefold, current)):
        return True
    if any(_VALUE.fullmatch(name) for name in names) or not (points := score(names)):
        return False
    if len(current) == 1 and len(names) != len(header_names(following)):  # a note's commas separate nothing
        return False
    notes, others = divmod(points, HAS_NOTE)
    if notes + others > 1 or len({*filter(None, names)} & {*current}) > 1:
        return True
    below = [cell_text(following.cell(column)) for column, name in enumerate(names) if score([name]) >= HAS_NOTE]
    return any(" " in text for text in below) and not re.search(r"\d", "".join(names))


def _spelling(row: Row) -> tuple[str, ...]:
    return tuple(name.casefold() for name in header_names(row))
