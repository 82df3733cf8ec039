"""Numbers in a text, in digits or spoken."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from edgespec.reports.language.english import numbered
from edgespec.reports.language.measures import dimension
from edgespec.reports.language.words import Span, Words

_SMALL = numbered(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen",
    first=0,
)
_TENS = {word: 10 * tens for word, tens in numbered("twenty thirty forty fifty sixty seventy eighty ninety", 2).items()}
_MOST_DIGITS = 15  # past this it is a code, and a float would lose some of them


@dataclass(frozen=True)
class Numeral:
    span: Span
    value: float
    doubt: str = ""


def format_number(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.10g}"


def tidy_number(value: float) -> int | float:
    return int(value) if value == int(value) else value


def plain_code(text: str) -> str:
    """A form's code 1, which a spreadsheet may save as 1,00 or 1.0E+00. Other text stays, and so does 1,000."""
    if re.fullmatch(r"-?\d{1,9}[.,]0(0|000+)?|-?\d([.,]\d{1,16})?[eE][-+]?0?\d", text):
        return f"{Decimal(text.replace(',', '.')).normalize():f}"
    return text


def find_numerals(words: Words, taken: frozenset[int] = frozenset(), *, decimal_comma: bool = False) -> list[Numeral]:
    """Those that have no word among the `taken` indexes. With a `decimal_comma`, 12.450 is over twelve thousand."""
    found, index = [], 0
    keys = [key if at not in taken else "" for at, key in enumerate(words.keys)] + [""] * 5
    while index < len(words):
        read = _fraction(words, keys, index) or _grouped(keys, index, decimal_comma) or _in_digits(words, keys, index)
        value, end = read or spoken_number(keys, index) or (None, index + 1)
        if value is not None:
            unsure = re.fullmatch(rf"[1-9]\d{{0,2}}{',' if decimal_comma else '[.]'}\d{{3}}", keys[index])
            doubt = f'"{keys[index]}" could also be {value * 1000:.0f}' if unsure else ""
            found.append(Numeral(Span(index, end), value, doubt))
        index = end
    return found


def _fraction(words: Words, keys: list[str], index: int) -> tuple[float, int] | None:
    """ "1/2 per leaf" and "1 3/4 in" have one. "1/2 leaves" is one leaf of two."""
    whole = keys[index].isdecimal() and len(keys[index]) < _MOST_DIGITS and keys[index + 1] != "/"
    at = index + whole
    lead, text = int(keys[index]) if whole else 0, words.all[at].text if keys[at] else ""
    if len(text) == 1 and unicodedata.name(text, "").startswith("VULGAR FRACTION"):
        return lead + unicodedata.numeric(text), at + 1
    top, bar, bottom, after = keys[at : at + 4]
    if bar == "/" and top in list("1357") and bottom in list("2348") and top < bottom:
        return (lead + int(top) / int(bottom), at + 3) if after in ("per", "a", "/") or dimension(after) else None
    return None


def _grouped(keys: list[str], index: int, decimal_comma: bool) -> tuple[float, int] | None:
    if re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", keys[index]) or (
        decimal_comma and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}|\d+,\d{3}", keys[index])
    ):
        return float(keys[index].replace(".", "").replace(",", ".")), index + 1
    if (
        decimal_comma
        and re.fullmatch(r"[1-9]\d? \d{3}", " ".join(keys[index : index + 2]))
        and dimension(keys[index + 2])
    ):
        return float(keys[index] + keys[index + 1]), index + 2
    return None


def _in_digits(words: Words, keys: list[str], index: int) -> tuple[float, int] | None:
    whole, comma, rest = keys[index].partition(",")
    digits = whole + rest.replace(",", "") if len(rest) >= 3 else whole + ("." if comma else "") + rest
    if not digits.replace(".", "", 1).isdecimal() or len(digits) > _MOST_DIGITS:
        return None
    value = float(digits)
    if words.is_attached(index) and not words.is_attached(index - 1):
        if words.key(index - 1) == "." and digits.isdecimal():
            value = float(f"0.{digits}")
        elif words.key(index - 1) in ("-", "\u2212") and index > 1 and words.key(index - 2) != "\n":  # not a bullet
            value = -value
    return (value * 12, index + 2) if keys[index + 1] == "dozen" else (value, index + 1)


def below_hundred(keys: list[str], index: int) -> tuple[int, int] | None:
    """A spoken number and where it ends. `keys` must end in some empty ones."""
    if keys[index] in _SMALL:
        return _SMALL[keys[index]], index + 1
    if keys[index] not in _TENS:
        return None
    ones = index + 1 + (keys[index + 1] == "-")
    if 0 < _SMALL.get(keys[ones], 0) < 10:
        return _TENS[keys[index]] + _SMALL[keys[ones]], ones + 1
    return _TENS[keys[index]], index + 1


def spoken_number(keys: list[str], index: int) -> tuple[float, int] | None:
    if keys[index : index + 3] == ["half", "a", "dozen"]:
        return 6, index + 3
    if keys[index : index + 2] == ["a", "single"]:
        return 1, index + 2
    whole = _whole(keys, index)
    if not whole:
        return None
    value, end = whole
    if keys[end] == "dozen":
        return value * 12, end + 1
    if value < 10 and keys[end] == "oh" and _SMALL.get(keys[end + 1], 10) < 10:
        return 100 * value + _SMALL[keys[end + 1]], end + 2
    if keys[end : end + 3] == ["and", "a", "half"]:
        return value + 0.5, end + 3
    decimals = ""
    while keys[end] == "point" and _SMALL.get(keys[end + 1 + len(decimals)], 10) < 10:
        decimals += str(_SMALL[keys[end + 1 + len(decimals)]])
    if decimals:
        return float(f"{value}.{decimals}"), end + 1 + len(decimals)
    # People repeat a number digit by digit to be clear: "thirteen, one three".
    repeated = "".join(str(_SMALL.get(key, "")) for key in keys[end : end + 2])
    return value, end + 2 * (value > 9 and keys[end + 1] in _SMALL and repeated == str(value))


def _whole(keys: list[str], index: int) -> tuple[int, int] | None:
    lead = (1, index + 1) if keys[index] == "a" and keys[index + 1] in ("dozen", "hundred", "thousand") else None
    if not (first := lead or below_hundred(keys, index)):
        return None
    value, end = first
    for word, scale in (("hundred", 100), ("thousand", 1000)):
        if keys[end] == word:
            value, end = value * scale, end + 1
            after = end + (keys[end] == "and")
            rest = below_hundred(keys, after)
            if rest and scale == 1000 and keys[rest[1]] == "hundred":
                value, end = value + 100 * rest[0], rest[1] + 1
                rest = below_hundred(keys, end + (keys[end] == "and"))
            if rest:
                value, end = value + rest[0], rest[1]
    return value, end
