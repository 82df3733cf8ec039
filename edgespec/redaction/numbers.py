"""Phone and ID numbers that are known by their form, or by the words before them."""

import re
from collections.abc import Iterator

from edgespec.redaction.spans import Kind, Span, touches

_DASH = r"\-\u2010-\u2013"
_BLANK = r" \u00a0\u202f"
_START, _END = rf"(?<![\w+$£€])(?<!\w[{_DASH}./])", rf"(?![\w%°]|[{_DASH}./:]\d)"
_DIGIT_WORD = r"(?:zero|oh|nought|one|two|three|four|five|six|seven|eight|nine)"
NUMBER_WORD = (
    rf"(?:{_DIGIT_WORD}|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand)\b"
)

_PHONE_CUE = (
    r"(?:tele|cell)?phoned?|tel|ph|mob|mobile|cell|fax|call(?:ed|back|s)?|ring|rang|dial|text(?:ed)?|sms|whatsapp"
    r"|reach(?:ed|able)?|contact|landline|pager|hotline|(?:his|her|my|their|your) (?:new )?number"
)
_ID_CUE = (
    r"id|i\.d|identity|identification|ssn|social(?: security)?|passport|visa|licen[cs]e|lic|dl|cdl|permit|badge|mrn"
    r"|nhs|medicare|medicaid|insurance|policy|claim|account|acct|a/c|iban|sort code|routing|card|plate|rego"
    r"|cert|certificate|tax|tin|itin|ein|npi|nin|nino|aadhaar|pan|cpf|dni|nie|curp|rut|c[eé]dula|pesel|bsn|nric|cnic"
    r"|(?:employee|emp|staff|payroll|worker|patient|hospital|record|chart|member|membership|student|customer|ni"
    r"|personnel|clock|case|registration)\.? ?(?:number|num|no|nr|#)|registration"
)
_THING_CUE = (
    r"part|p/n|pn|serial|s/n|sn|model|lot|batch|order|po|wo|invoice|ticket|sku|item|asset|sample|trap|pump|block|plot"
    r"|site|unit|device|sensor|meter|product|equipment|machine|tag|epa|isbn|waybill|tracking|firmware|version"
    r"|counts?|counted|readings?|rows?|odometer|job|report"
)
_LINK = r"(?:[\s.:#=*|>\"'(-]|\b(?:number|num|no|nr|id|code|ref|reg|is|was|are|were|of|as)\b){0,12}"
_NAMES_AN_ID = re.compile(rf"(?:\b|(?-i:(?<=[a-z])(?=[A-Z])))(?:{_ID_CUE})(?:(?<=#)|(?![^\W\d])){_LINK}", re.I)
_AFTER_AN_ID_CUE = re.compile(rf"{_NAMES_AN_ID.pattern}$", re.I)
_ID_KEY = re.compile(r"(?:id|no|number)\W{0,2}[:=]", re.I)
_AFTER_A_THING = re.compile(rf"\b(?:{_THING_CUE})s?\b{_LINK}$", re.I)
_AFTER_A_PHONE_CUE = re.compile(rf"\b(?:(?:{_PHONE_CUE})\b[^\d\n]{{0,30}}(?::\s+)?|[mtpf]: ?)$", re.I)
_BEFORE_A_PHONE_CUE = re.compile(r"[ (-]{1,3}(?:office|home|work|mobile|cell|fax)\)?[ \t]*(?:[,;.\r\n]|\Z)", re.I)
_LABEL_WORD = re.compile(rf"{_PHONE_CUE}|{_ID_CUE}|{_THING_CUE}|e-?mail|address", re.I)

_UNIT = r"(?:kg|g|mg|lbs?|t|l|ml|gal|m|km|ft|ha|acres?|h|hrs?|hours?|days?|min|v|kwh?|rpm|psi|bar|vines|times)\b"
_DATE_OR_AMOUNT = re.compile(
    rf"(?:\d\d?([-./])\d\d?\1(?:19|20)?\d\d|(?:19|20)\d\d([-./])[01]?\d\2[0-3]?\d)(?![-./]?\d)"
    rf"|(?:19|20)\d\d(?:-(?:19|20)?\d\d)?(?![-./ ]?\d|[-/]?[a-z])|[-+]?\d{{1,3}}\.\d+(?![-. ]?\d)|[\d.]+ ?{_UNIT}",
    re.I,
)
_GROUP = rf"(?=[^\s,;]{{0,16}}\d)[^\W_]{{1,24}}(?:[{_DASH}./][^\W_]{{1,24}}){{0,6}}"
_LATER_GROUP = rf"(?!\d\d?[/:]\d|\d+ ?(?i:{_UNIT}))(?:\d[\dA-Z{_DASH}]*|[A-Z]{{1,4}}\d+)(?!\w)"
_ID_VALUE = re.compile(
    rf"(?:[A-Z]{{1,3}} (?=\d))?{_GROUP}(?:[{_BLANK}]{_LATER_GROUP}){{0,6}}(?: [A-Z]{{1,3}}(?=[.,;)]|$))?", re.M
)
_CODE = re.compile(rf"{_START}(?<!\d,){_GROUP}(?:[{_BLANK}]\d{{3,}}{_END}){{0,4}}")
_SPOKEN = re.compile(
    rf"\b(?:plus )?(?:(?:double|triple) )?{NUMBER_WORD}"
    rf"(?:,?[ -](?:(?:double|triple|dash) )?(?:{NUMBER_WORD}|o\b(?= {NUMBER_WORD}))){{3,24}}",
    re.I,
)
_SPOKEN_ID = re.compile(rf"(?:[a-z] ){{0,4}}{_SPOKEN.pattern}", re.I)
_DIALLED = re.compile(
    rf"{_START}(?:\(?\+ ?)?\(?\d{{1,15}}(?:(?:\)[{_BLANK}{_DASH}]?|[{_BLANK}]?\(|[{_BLANK}{_DASH}./])"
    rf"(?!\d\d?[/:]\d\d?\b|\d+ ?{_UNIT})\d{{1,10}}){{0,7}}(?P<extension>,? ?(?:x|ext\.?|extension) ?\d{{1,5}})?{_END}",
    re.I,
)
_PHONE_FORM = re.compile(
    rf"\(?\+.*|(?:1\D)?(?:\(\d{{3}}\)\D?|\d{{3}}\D)\d{{3}}\D\d{{4}}|\(\d{{2,5}}\).{{7,}}|\(?0\d{{1,4}}\D.{{6,}}"
    rf"|0[1-9]\d{{8,9}}|[2-9]\d\d[{_DASH}](?!\d\d00)\d{{4}}"
)
_GROUPED = re.compile(rf"{_START}(?:\(\d{{1,5}}\)|\d{{1,5}})(?:[ -]\d{{2,8}}\b(?! ?{_UNIT})){{1,4}}{_END}")
_AMONG_NUMBERS = re.compile(r"(?<![\d.-])(?:\(\d{3}\) ?|\d{3}[-.])?\d{3}[-.]\d{4}(?![-.]?\d)")
_SOCIAL_SECURITY = re.compile(rf"{_START}\d{{3}}-\d\d-\d{{4}}{_END}")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b|\b[a-z]{2}\d\d[a-z\d]{11,30}\b")
_CARD = re.compile(rf"{_START}(?:\d{{12,19}}|[2-6]\d{{3}}([ -])\d{{4,6}}\1\d{{4,5}}(?:\1\d{{4}})?){_END}")
# How far back a cue is looked for.
_CUE_CHARACTERS = 48


def find_numbers(text: str) -> list[Span]:
    text = text.replace("_", " ")  # as in staff_id=4471
    ids = [*_named_ids(text), *_self_evident_ids(text)]
    phones = [span for span in _phones(text) if not touches(ids, span.start, span.end)]
    return [*ids, *phones, *_spoken_numbers(text)]


def unexplained_codes(text: str) -> Iterator[tuple[int, int]]:
    """Long numbers that no date, unit or word such as "part" accounts for. They are for the verifier to judge."""
    grouped = [found for found in _GROUPED.finditer(text) if _digits(found[0]) >= 7]
    within = {place for found in grouped for place in range(*found.span())}
    for found in (*grouped, *(code for code in _CODE.finditer(text) if code.start() not in within)):
        is_explained = is_date_or_amount(text, *found.span()) or _follows(_AFTER_A_THING, text, found.start())
        if _digits(found[0]) >= 4 and not is_explained:
            yield found.span()


def names_an_id(label: str) -> bool:
    cue = _AFTER_AN_ID_CUE.search(label)
    return cue is not None and not _follows(_AFTER_A_THING, label, cue.start())


def is_thing(word: str) -> bool:
    return bool(re.fullmatch(_THING_CUE, word, re.I))


def is_label_word(word: str) -> bool:
    return bool(_LABEL_WORD.fullmatch(word))


def _digits(text: str) -> int:
    return sum(map(str.isdecimal, text))


def _follows(cue: re.Pattern[str], text: str, position: int) -> bool:
    return bool(cue.search(text, max(0, position - _CUE_CHARACTERS), position))


def is_date_or_amount(text: str, start: int, end: int) -> bool:
    found = _DATE_OR_AMOUNT.match(text, start)
    return found is not None and found.end() >= end


def _named_ids(text: str) -> Iterator[Span]:
    for cue in _NAMES_AN_ID.finditer(text):
        if _follows(_AFTER_A_THING, text, cue.start()):  # "pump ID"
            continue
        if spoken := _SPOKEN_ID.match(text, cue.end()):
            yield Span(*spoken.span(), "id")
        elif value := _ID_VALUE.match(text, cue.end()):
            is_date = is_date_or_amount(text, *value.span()) and "sort" not in cue[0].lower()  # as in 20-11-09
            is_long = _digits(value[0]) >= 2 and len(value[0]) >= 4
            if (is_long or _ID_KEY.search(cue[0])) and not is_date:
                yield Span(*value.span(), "id")


def _self_evident_ids(text: str) -> Iterator[Span]:
    """Check digits aren't tested: a mistyped card number gives nearly as much away."""
    for pattern in (_SOCIAL_SECURITY, _IBAN, _CARD):
        for found in pattern.finditer(text):
            if _digits(found[0]) >= 9 and not _follows(_AFTER_A_THING, text, found.start()):
                yield Span(*found.span(), "id")


def _phones(text: str) -> Iterator[Span]:
    for found in _DIALLED.finditer(text):
        start, end = found.span()
        if found[0].startswith("(") and ")" not in found[0]:
            start += 1
        if "(" in text[start:end] and ")" not in found[0]:  # "555-0142 (2 calls)"
            end = start + len(text[start : text.index("(", start)].rstrip())
        if _is_phone(text, start, end, text[start:end].removesuffix(found["extension"] or "")):
            yield Span(start, end, "phone")
        else:
            for inner in _AMONG_NUMBERS.finditer(text, start, end):
                if _is_phone(text, *inner.span(), inner[0]):
                    yield Span(*inner.span(), "phone")


def _is_phone(text: str, start: int, end: int, number: str) -> bool:
    if _digits(number) < 7 or is_date_or_amount(text, start, end):
        return False
    has_form, is_cued = bool(_PHONE_FORM.fullmatch(number)), _follows(_AFTER_A_PHONE_CUE, text, start)
    if _follows(_AFTER_A_THING, text, start):  # a part number, unless as in "call the site: 555-0133"
        return has_form and (is_cued or number[0] in "+(")
    return has_form or is_cued or bool(_BEFORE_A_PHONE_CUE.match(text, end))


def _spoken_numbers(text: str) -> Iterator[Span]:
    for found in _SPOKEN.finditer(text):
        digits = len(re.findall(rf"\b(?:{_DIGIT_WORD}|o|double|triple)\b", found[0], re.I))
        cued = _follows(_AFTER_A_PHONE_CUE, text, found.start()) and len(re.split("[ -]", found[0])) >= 5
        if (cued or digits >= 7) and not _follows(_AFTER_A_THING, text, found.start()):
            kind: Kind = "id" if _follows(_AFTER_AN_ID_CUE, text, found.start()) else "phone"
            yield Span(*found.span(), kind)
