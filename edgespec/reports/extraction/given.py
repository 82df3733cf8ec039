"""Values that a form or a spreadsheet already holds. They are converted, and never second-guessed."""

import datetime
import math
import unicodedata
from collections.abc import Mapping
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.extraction.lexicon import spellings
from edgespec.reports.extraction.result import Extraction
from edgespec.reports.language.dates import AmbiguousDate, parse_date
from edgespec.reports.language.measures import converted, dimension
from edgespec.reports.language.numerals import find_numerals, format_number, plain_code, tidy_number
from edgespec.reports.language.words import Words, fold
from edgespec.reports.template import Field, Template
from edgespec.system.validation import valid_text

_BOOLEANS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)


def given_values(template: Template, given: Mapping[str, Any]) -> Extraction:
    """`given` maps a field's key to its value, or to a pair of a column's header and its value."""
    if not isinstance(given, Mapping):
        raise InputError(f"given must map fields to values, not be {type(given).__name__}")
    fields, result = {field.key: field for field in template.fields}, Extraction()
    for key, entry in given.items():
        if key not in fields:
            raise InputError(f"{template.name} has no field {key!r}; it has {', '.join(fields)}")
        column, cell = entry if isinstance(entry, tuple) and len(entry) == 2 else (None, entry)
        if cell is None:
            continue
        text = _as_text(key, cell)
        code = text if text in fields[key].codes else plain_code(text)
        meant = fields[key].codes.get(code, text)
        try:
            value = result.record[key] = _converted(fields[key], meant, template)
            is_wrong = value is None and (meant or code not in fields[key].codes)
            result.flag(key, f'"{text}" was given, which is not {_wanted(fields[key])}' if is_wrong else "")
        except AmbiguousDate as error:
            result.record[key] = None
            result.flag(key, str(error))
        result.evidence[key] = f"column {column}: {text}" if column else f"given: {text}"
    return result


def _as_text(key: str, cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return format_number(cell) if math.isfinite(cell) else str(cell)
    return valid_text(
        f"the value of {key}", str(cell) if isinstance(cell, int | datetime.date | datetime.time) else cell
    ).strip()


def _wanted(field: Field) -> str:
    names = {"date": "a date", "integer": "a whole number", "number": "a number", "boolean": "yes or no"}
    return names.get(field.type, "text") + (" from zero up" if _is_count(field) else "")


def _is_count(field: Field) -> bool:
    """Surveys write -9 or -99 for an answer that is missing."""
    return field.type == "integer" and field.alert_below is None and not any(map(dimension, field.units))


def _converted(field: Field, text: str, template: Template) -> Any:
    if field.type == "date":
        date = parse_date(text, template.date_order)
        return date and date.isoformat()
    if field.type == "choice":
        # A form's own choices need not be the template's.
        wanted = fold(text).replace("_", " ")
        return next((term for spelling, term in spellings(field.choices) if fold(spelling) == wanted), text) or None
    if field.type in ("name", "text"):
        return unicodedata.normalize("NFC", text) or None  # or a Mac's "Côte" would be another place
    if field.type == "boolean":
        return _BOOLEANS.get(fold(plain_code(text)))
    number = _number(text, field)
    if number is None or (field.type == "integer" and number != int(number)) or (number < 0 and _is_count(field)):
        return None
    return tidy_number(number)


def _number(text: str, field: Field) -> float | None:
    words = Words(text.removeprefix("-"))
    numerals = find_numerals(words)
    if len(numerals) != 1 or words.keys[: numerals[0].span.start] not in ([], ["."]):
        return None
    rest = words.phrase(numerals[0].span.end, len(words))
    value = numerals[0].value * (-1 if text[0] == "-" else 1)
    if rest and field.units and dimension(rest) and dimension(field.units[0]):
        return converted(value, rest, field.units[0])
    return None if rest and rest not in map(fold, field.units) else value
