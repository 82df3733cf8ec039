"""E-mail addresses, streets and post boxes that are known by their form."""

import re

from edgespec.redaction.numbers import NUMBER_WORD
from edgespec.redaction.spans import Span
from edgespec.redaction.words import FUNCTION_WORDS

_PLAIN = rf"(?i:{'|'.join(sorted(FUNCTION_WORDS))})\b"
_AT = r"(?:@|\uff20| ?[\[(]at[\])] ?)"
_EMAIL = re.compile(
    rf"(?<![\w.+%-])\w[\w.+%'-]{{0,63}}{_AT}[^\W\d][\w-]{{0,62}}(?:(?:\.| ?[\[(]dot[\])] ?)[\w-]{{1,63}}){{0,6}}"
    rf"|(?<![\w.+%-])[\w.+%-]{{1,64}}@\d[\w-]{{0,62}}(?:\.[a-z]{{2,24}}){{1,3}}\b",
    re.I,
)
_SPOKEN_EMAIL = re.compile(
    rf"\b(?:[b-hj-z] ){{0,12}}[\w.]{{1,40}}(?: (?:dot|underscore|dash|hyphen) \w{{1,40}}){{0,4}}"
    rf"(?: {NUMBER_WORD}){{0,4}} at (?:(?!{_PLAIN})[\w-]{{1,40}} ){{1,3}}(?:dot \w{{1,40}} ){{0,2}}"
    r"dot (?:com|org|net|edu|gov|info|example|[a-z]{2})\b",
    re.I,
)

# Exact for Western European letters. A list of every capital would take long to compile.
_CAPITAL = r"[^\W\d_a-zß-ÿ]"
_WORD = rf"{_CAPITAL}[\w'\u2019-]{{0,30}}"
_LINKING = r"(?:de|del|des|du|da|das|do|dos|di|della|la|las|los|le|van|upon|am)"
_NAME = rf"(?:{_LINKING} ){{0,2}}(?:[dl]['\u2019])?{_WORD}(?: (?:{_LINKING} ){{0,2}}(?!{_PLAIN}){_WORD}){{0,3}}"
_HOUSE = r"(?<![\w.:$-])(?:(?i:no)\.? ?|#)?\d{1,5}[A-Za-z]?(?:[-/]\d{1,5}){0,2}"
_STREET = r"street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|crescent|terrace|highway|hwy|parkway|pkwy"
# These are everyday words too, so they count only after capitals, or after words such as "lives at".
_VAGUE_STREET = (
    r"drive|dr|way|close|court|ct|place|pl|circle|cir|trail|square|sq|grove|gardens|mews|parade|row|walk|loop|alley"
    r"|rise|hill|view|quay|plaza|pike|route|marg|nagar|colony"
)
_LEADING_STREET = (
    r"Rue|Avenue|Av\.|Avda\.|Boulevard|Chemin|All[ée]e|Impasse|Route|Calle|Carrera|Camino|Avenida|Paseo|Plaza|Rua"
    r"|Estrada|Travessa|Via|Viale|Piazza|Corso|Strada|Jalan|Jl\.|ul\.|Ulica"
)
_JOINED_STREET = r"stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|straat|laan|gracht|gatan|vägen|gata|veien|vej|gade|katu"
_DOT = r"\."
_COMPASS = r"(?:[NSEW]|[NS][EW])\b"
STREET_WORD = re.compile(rf"{_STREET}|{_VAGUE_STREET}|{_LEADING_STREET.replace(_DOT, '')}", re.I)
UNIT_WORD = re.compile(
    r"apartment|apt|apto|flat|unit|suite|ste|house|plot|lot|floor|fl|piso|level|room|building|bldg|tower|box|no", re.I
)
_CROSS_STREET = rf"(?:\d+(?:st|nd|rd|th)? )?{_NAME}"
_LOWER_WORDS = rf"(?:(?!{_PLAIN}|(?:miles?|km|m|feet|ft|metres|meters|rows?|vines?)\b)[a-z\d][a-z']{{1,20}} ){{1,3}}"
_LOWER_HOUSE = rf"(?:{_HOUSE}|\b{NUMBER_WORD}(?:[ -]{NUMBER_WORD}){{0,4}})"
_AFTER_AT = r"(?:(?<=\b(?:at|to|is|of) )|(?<=[Aa]ddress )|(?<=[Aa]ddress: ))"
_STREET_FORMS = (
    # 12 N. Main St, but not "at 4 Main Dr. Ruiz left"
    rf"{_HOUSE},? (?:(?!{_PLAIN})(?:{_WORD}|[NSEW]\.|St\.|Mt\.|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}}"
    rf"(?:(?i:{_STREET})|(?={_CAPITAL})(?i:{_VAGUE_STREET})(?<!Row)(?!(?<=Dr)\.? (?!{_PLAIN})[A-Z][a-z]+ [a-z]))\b"
    r"(?:(?:(?<=Road)|(?<=Rd)|(?<=Route)|(?<=Highway)|(?<=Hwy)) \d{1,3}\b)?"
    rf"(?: {_COMPASS}| (?:North|South|East|West)\b)?",
    # 900 Highway 29
    rf"{_HOUSE} (?:{_COMPASS}\.? )?(?:Highway|Hwy|Route) \d{{1,3}}\b",
    # ten pine road; at ten pine court
    rf"{_LOWER_HOUSE} {_LOWER_WORDS}(?:{_STREET})\b",
    rf"{_AFTER_AT}{_LOWER_HOUSE} {_LOWER_WORDS}(?:drive|way|close|court|place|circle)\b",
    # 7 Rue des Lilas; Via Roma 12; Bahnhofstraße 3
    rf"{_HOUSE},? (?i:{_LEADING_STREET})(?<!via)(?<!route) {_NAME}",
    rf"\b(?:{_LEADING_STREET}) (?:{_NAME},? |\d{{1,3}} ){_HOUSE}\b",
    rf"\b(?:{_WORD}(?:{_JOINED_STREET})|{_WORD}[ -](?:Stra(?:ß|ss)e|Str\.|Weg|Platz|Allee)) {_HOUSE}\b",
    r"\b(?i:p\.? ?o\.? box|post office box|private bag|postfach|postbus|apartado|caixa postal) \d{1,6}\b",
    # House 12, Gandhi Nagar
    rf"\b(?i:{UNIT_WORD.pattern}) \d{{1,5}},? (?:{_WORD} ){{1,3}}(?={_CAPITAL})(?i:{_STREET}|{_VAGUE_STREET})\b",
    # Forces' mail: a unit or a ship, and then its post office
    r"(?i:\b(?:(?:psc|cmr|unit) \d{1,5},? box \d{1,5}|(?:uss|usns|usnv|uscgc|hms)(?: [\w'-]{1,30}){1,3})[,\s]{1,12})?"
    r"\b(?i:[adf]po,? a[aep],? \d{5}(?:-\d{4})?|bfpo \d{1,4})\b",
    r"\b(?i:(?:psc|cmr) \d{1,5},? box \d{1,5})\b",
    rf"\b(?i:(?:the )?(?:corner|intersection|junction) of) {_CROSS_STREET}(?: \d+)?\.? (?:and|&) {_CROSS_STREET}",
)
_ADDRESS = re.compile("|".join(_STREET_FORMS))


def find_emails(text: str) -> list[Span]:
    return [Span(*found.span(), "email") for form in (_EMAIL, _SPOKEN_EMAIL) for found in form.finditer(text)]


def find_streets(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _ADDRESS.finditer(text)]
