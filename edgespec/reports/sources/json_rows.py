"""JSON Lines, or one JSON list of the same objects, as the form servers give."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.sources.columns import is_form_export
from edgespec.reports.sources.table import (
    MAX_COLUMNS,
    MAX_HEADER_CHARACTERS,
    Cell,
    Row,
    Table,
    check_cells,
    check_lines,
    check_width,
    limited,
)

# Where ODK Central and KoboToolbox put the list.
_LIST_KEYS = ("value", "results")
MAX_GROUP_DEPTH = 30


def read_json_rows(text: str, source: str) -> Table:
    columns: dict[str, int] = {}
    counted = itertools.count(1)

    def row(place: str, item: object) -> Row:
        if not isinstance(item, dict):
            return Row(place, [], str(item) if isinstance(item, InputError) else "it is not a JSON object")
        try:
            named = list(itertools.islice(_cells(item, is_form_export(item)), MAX_COLUMNS + 1))
        except InputError as error:
            return Row(place, [], str(error))
        cells = {columns.setdefault(key, len(columns)): cell for key, cell in named}
        check_width(len(columns), source)
        check_cells(next(counted) * len(columns), source)
        return Row(place, [cells.get(column) for column in range(len(columns))])

    rows = limited((row(place, item) for place, item in _items(text, source)), source)
    if rows and not columns:
        raise InputError(f"{source}, {rows[0].place}: {rows[0].error or 'the object is empty'}")
    return Table(list(columns), rows)


def looks_like_json(text: str, source: str) -> bool:
    first = next(_items(text, source), (None, None))[1] if text.lstrip()[:1] in ("{", "[") else None
    return isinstance(first, dict)


def _parsed(text: str) -> object:
    """The value, or an error for the caller to place."""
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        return InputError(f"it is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})")
    except (RecursionError, ValueError):
        return InputError("it is nested too deeply, or holds too long a number")


def _items(text: str, source: str) -> Iterator[tuple[str, object]]:
    check_lines(text, source)
    check_cells(sum(map(text.count, ",[{")), source)  # each begins a value, which takes many times its text's memory
    whole = _parsed(text)
    if isinstance(whole, dict):
        lists = [whole[key] for key in _LIST_KEYS if isinstance(whole.get(key), list) and "note" not in whole]
        whole = lists[0] if lists else [whole]
    if isinstance(whole, list):
        yield from ((f"item {number}", item) for number, item in enumerate(whole, 1))
        return
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.lstrip("\ufeff").strip()) and not line.startswith(("#", "//")):
            yield f"line {number}", _parsed(line.removesuffix(","))


def _cells(item: dict[str, Any], has_groups: bool, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Cell]]:
    """Only a form's nested objects are groups of answers. Any other's may be anything, and stay JSON."""
    if depth > MAX_GROUP_DEPTH:
        raise InputError(f"its groups are nested more than {MAX_GROUP_DEPTH} deep")
    for whole_key, value in item.items():
        key = whole_key[:MAX_HEADER_CHARACTERS]
        if isinstance(value, dict) and has_groups:
            yield from _cells(value, has_groups, f"{prefix}{key}/", depth + 1)
        elif isinstance(value, list) and all(isinstance(part, str) for part in value):
            yield prefix + key, "\n".join(value)
        else:
            is_nested = isinstance(value, dict | list)
            yield prefix + key, (json.dumps(value, ensure_ascii=False) if value else None) if is_nested else value
