"""E-mail and street addresses that are known by their form."""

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
_COMPASS = r"(?:[NSEW]|[NS][EW])\b"
_FLAT = (
    rf"(?:\b(?i:apartment|apt|flat|unit|suite|ste|house|plot|lot|floor)\b\.? ?#?|#)"
    rf"(?:\d{{1,5}}[A-Za-z]?\b|[A-Z]\d{{0,3}}\b|{NUMBER_WORD})"
)
_POSTCODE = (
    r"(?:(?i:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2})|[A-Z]\d[A-Z] ?\d[A-Z]\d|[A-Z]\d\d [A-Z\d]{4}|\d{4} [A-Z]{2}"
    r"|\d{3} \d{2,3}|\d{2,5}-\d{3,4}|\d{4,6})(?![\w/]|[-.:]\d)"
)
_TOWN = rf"(?!{_PLAIN}|(?i:tel|phone|ph|mobile|fax|email|\w+day)\b)(?:St\.? )?{_NAME}"
_BREAK = r"(?:\.?,? {0,2}\r?\n {0,8}|\.?, ?| )"
_LOCALITY = (
    rf"(?:\.?,? {_FLAT})?(?:(?:{_BREAK}{_TOWN}){{1,3}}{_BREAK}{_POSTCODE}|{_BREAK}{_POSTCODE} {_TOWN}"
    rf"|(?:\.?, {_TOWN}){{1,2}}(?= ?[.,;)|\r\n]| \(| {_PLAIN}|$)| (?i:[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}})\b)?"
)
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
    # 350 Broadway, if a town and a postcode follow
    rf"{_HOUSE},? (?:The )?{_TOWN}"
    rf"(?=(?:, {_TOWN}){{1,2}},? (?:[A-Z]{{2,3}} \d{{4,5}}|[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}})\b)",
    r"\b(?i:p\.? ?o\.? box|post office box|private bag|postfach) \d{1,6}\b",
    # House 12, Gandhi Nagar
    rf"{_FLAT},? (?:{_WORD} ){{1,3}}(?={_CAPITAL})(?i:{_STREET}|{_VAGUE_STREET})\b",
)
_POSSIBLE_FORMS = (
    rf"{_HOUSE},? {_TOWN}(?=, {_CAPITAL}|,? {_POSTCODE})",
    rf"\b{_TOWN},? {_HOUSE}(?=,? {_POSTCODE} {_CAPITAL})",
    rf"{_AFTER_AT}(?:{_HOUSE},? {_TOWN}|{_TOWN} {_HOUSE}\b|{_LOWER_HOUSE} {_LOWER_WORDS}(?:{_VAGUE_STREET})\b)",
    rf"\b(?:(?!{_PLAIN}){_WORD} ){{1,3}}(?={_CAPITAL})(?i:{_STREET})\b",
)
_ADDRESS, _POSSIBLE_ADDRESS = (
    re.compile(rf"(?:{_FLAT}(?:,? |/))?(?:{'|'.join(forms)}){_LOCALITY}") for forms in (_STREET_FORMS, _POSSIBLE_FORMS)
)


def possible_addresses(text: str) -> list[tuple[int, int]]:
    """What has an address's outline, but might be a block or a machine. It is for the verifier to judge."""
    return [found.span() for found in _POSSIBLE_ADDRESS.finditer(text)]


def find_addresses(text: str) -> list[Span]:
    emails = [Span(*found.span(), "email") for form in (_EMAIL, _SPOKEN_EMAIL) for found in form.finditer(text)]
    return emails + [Span(*found.span(), "address") for found in _ADDRESS.finditer(text)]
