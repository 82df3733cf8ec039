"""Units of measure as notes spell them. Pint converts them; it can't find them, as it takes "at" or "are" for one."""

import functools
from typing import Any

from edgespec.reports.language.words import fold
from edgespec.system.packages import needing_packages

# Pint's name for each unit, and its other spellings, by what it measures.
_UNITS = {
    "length": "millimeter mm millimetre, centimeter cm centimetre, meter m metre, kilometer km kilometre, "
    "inch inches in, foot feet ft, yard yd, mile mi",
    "mass": "milligram mg, gram g, kilogram kg kilo, tonne t, ounce oz, pound lb",
    "volume": "milliliter ml millilitre, liter l litre, gallon gal, quart qt, pint pt",
    "area": "hectare ha, acre ac",
    "time": "second sec, minute min, hour h hr, day d, week wk, month mo, year yr",
    "temperature": "degC °c c celsius, degF °f f fahrenheit",
    "pressure": "psi, bar, millibar mbar, kPa, MPa",
    "speed": "mph, kph km/h, knot",
    "voltage": "volt v, millivolt mv, kilovolt kv",
    "current": "ampere amp, milliampere ma",
    "power": "watt, kilowatt kw, horsepower hp",
}
_SPELLINGS = {
    fold(spelling): (unit.split()[0], dimension)
    for dimension, units in _UNITS.items()
    for unit in units.split(", ")
    for spelling in unit.split()
}


def _known(spelling: str) -> tuple[str, str] | None:
    letters = fold(spelling).replace(" ", "").removeprefix("degrees").removeprefix("deg")
    return _SPELLINGS.get(letters) or (_SPELLINGS.get(letters.removesuffix("s")) if len(letters) > 2 else None)


def dimension(spelling: str) -> str | None:
    """Such as "length"; None for what is counted and not measured."""
    known = _known(spelling)
    return known[1] if known else None


@functools.cache
def _registry() -> Any:
    with needing_packages("converting units"):
        import pint

    return pint.UnitRegistry()


def converted(value: float, unit: str, wanted: str) -> float | None:
    """None unless both measure the same thing."""
    source, target = _known(unit), _known(wanted)
    if not source or not target or source[1] != target[1]:
        return None
    if source == target:
        return value
    return float(f"{_registry().Quantity(value, source[0]).to(target[0]).magnitude:.6g}")
