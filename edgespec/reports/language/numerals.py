"""Numbers in a text, in digits or spoken."""

from dataclasses import dataclass

from edgespec.reports.language.english import numbered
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


def format_number(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.10g}"


def tidy_number(value: float) -> int | float:
    return int(value) if value == int(value) else value


def find_numerals(words: Words, taken: frozenset[int] = frozenset()) -> list[Numeral]:
    """Those that have no word among the `taken` indexes."""
    found, index = [], 0
    keys = [key if at not in taken else "" for at, key in enumerate(words.keys)] + [""] * 4
    while index < len(words):
        value, end = _in_digits(words, keys, index) or spoken_number(keys, index) or (None, index + 1)
        if value is not None:
            found.append(Numeral(Span(index, end), value))
        index = end
    return found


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
