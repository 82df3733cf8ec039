"""What a column's header or a key says about its values. Labels that aren't known here are left to the verifier."""

import re

from edgespec.redaction.numbers import is_date_or_amount, names_an_id
from edgespec.redaction.spans import Kind
from edgespec.redaction.words import ROLES

_SUFFIX = r"(?: (?:number|num|no|nr|code|line|value|home|work|\d+))*"
_WHOSE = "|".join([*sorted(ROLES), "first|last|middle|full|given|family|maiden|legal|nick|sur|fore|contact|vor|nach"])
_KINDS: dict[Kind, re.Pattern[str]] = {
    "email": re.compile(rf"\be ?mails?(?: address)?{_SUFFIX}$"),
    "phone": re.compile(
        rf"\b(?:(?:t[eé]l[eé]|cell)?(?:ph|f)on[eo]?|t[eé]l|mobile|cell|fax|whatsapp|landline|msisdn)s?{_SUFFIX}$"
    ),
    "address": re.compile(
        r"(?<!\bip )(?<!mac )(?<!web )\b(?:add?resse?s?|addr|direcci[oó]n|indirizzo|endere[cç]o|street"
        rf"|post ?code|postal|zip ?code|zip){_SUFFIX}$"
    ),
    "name": re.compile(
        rf"^(?:(?:{_WHOSE})(?: ?s)? ?)*(?:name|nom|nome|nombre|pr[eé]nom|cognome|apellido)s?(?: (?:of|{_WHOSE}|\d+))*$"
    ),
}
_LOCALITY = re.compile(r"\b(?:city|town|village|suburb|district|county|state|province|country|unit|apt|apartment)$")
# These keys mean little without the key above them.
_DEPENDENT = re.compile(rf"id|name|first|last|middle|given|family|full|{_SUFFIX.replace(' (', ' ?(', 1)}")
_NOTHING = re.compile(r"\W*|n/?a|none|null|nil|unknown|yes|no|true|false", re.I)
_MOST_NAME_WORDS = 8


def spelled_out(label: str) -> str:
    """`staffId` and `STAFF_ID` become "staff id"."""
    return " ".join(
        re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label.replace("#", " no")))
    ).lower()


def nested_label(parent: str, key: str) -> str:
    return f"{parent[-40:]} {key}".strip() if _DEPENDENT.fullmatch(spelled_out(key)) else key


def kind_of_label(label: str, beside_address: bool = False) -> Kind | None:
    """A town is part of an address only where a street is given too."""
    words = spelled_out(re.sub(r"(?<=\w) ?\(.*\)$", "", label[-80:]))
    if beside_address and _LOCALITY.search(words):
        return "address"
    known = next((kind for kind, pattern in _KINDS.items() if pattern.search(words)), None)
    return known or ("id" if names_an_id(words) or names_an_id(words.removesuffix("s")) else None)


def could_be(kind: Kind, value: str) -> bool:
    if _NOTHING.fullmatch(value):
        return False
    if kind == "name":
        return any(map(str.isalpha, value)) and len(value.split()) <= _MOST_NAME_WORDS
    if kind == "phone":
        return sum(map(str.isdecimal, value)) >= 4
    if kind == "id":
        is_code = any(map(str.isdecimal, value)) or (value.isupper() and len(value) > 4)
        return is_code and len(value.split()) <= 8 and (value.isalnum() or not is_date_or_amount(value, 0, len(value)))
    return True
