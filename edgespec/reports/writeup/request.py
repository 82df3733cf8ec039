"""What an instruction asks for. Code reads it, as a small model that is told to write an e-mail invents one."""

import itertools
import re
from dataclasses import dataclass
from typing import Literal

from edgespec.errors import InputError
from edgespec.reports.document import one_line
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH, language_of
from edgespec.reports.language.words import fold
from edgespec.reports.writeup.phrases import tables
from edgespec.system.validation import valid_text

Form = Literal["email", "summary", "handover"]
MAX_INSTRUCTION_CHARACTERS = 2000

_OTHER_LANGUAGES = (
    "afrikaans arabic bengali bulgarian catalan chinese croatian czech danish dutch finnish greek hebrew hindi "
    "hungarian indonesian japanese korean malay norwegian persian polish romanian russian serbian slovak swahili "
    "swedish tagalog tamil thai turkish ukrainian urdu vietnamese"
)
_CAPITALIZED = r"(?:(?:Mrs?|Ms|Dr|Sra?|Mme)\.? )?[A-ZÀ-ÖØ-Þ][\w'\u2019-]+"
_NAME = rf"({_CAPITALIZED}(?: (?:and |& |(?:van|von|der?|da|di) )*{_CAPITALIZED}){{0,3}})"
# What the writer wants said, besides what the notes say.
_MESSAGE = re.compile(
    r"(?:^|(?<=[.;!]) |,? and |, )(?:(?:also|please) )*((?:(?:ask|remind|thank|invite)(?:ing)? |"
    r"(?:tell(?:ing)? \w+(?: \w+)?|say(?:ing)?|mention(?:ing)?|add(?:ing)?) (?:that|to|i|we)\b).+?)(?=[.;!](?: |$)|$)"
    r"|(?<= )((?:asking|reminding|thanking|inviting) .+?)(?=[.;!](?: |$)|$)",
    re.IGNORECASE,
)
_FOCUS = re.compile(r"\b(?:focus\w*|concentrat\w*|especially|highlight\w*|mainly|about|on|of)\b(.*)", re.IGNORECASE)
_TOPIC = re.compile(r"^(.*?)\s*\b(?:e-?mail|summary|hand-? ?over|update|report)\b", re.IGNORECASE)
_NO_TOPIC = english.FUNCTION_WORDS | english.words_of(
    """brief concise create detailed draft formal friendly full give need please polite prepare quick send short want
    write"""
)


@dataclass(frozen=True)
class Request:
    form: Form
    language: str  # a code among the phrases' tables, or else a name in English
    recipient: str
    sender: str
    length: Literal["short", "usual", "full"]
    is_prose: bool  # in paragraphs, and not in lists
    messages: tuple[str, ...]  # such as "ask her to order belts"
    topic: str  # such as "weekly scouting", for the title
    focus: str  # the words that may name what matters most
    is_narrow: bool  # nothing else is wanted, but for alerts and what is open


def parse_request(instruction: str) -> Request:
    text = one_line(valid_text("the instruction", instruction))
    if not any(map(str.isalnum, text)):
        raise InputError('the instruction is empty; say what to write, such as "a weekly e-mail to Ana"')
    if len(text) > MAX_INSTRUCTION_CHARACTERS:
        raise InputError(
            f"the instruction has {len(text):,} characters, and the most is {MAX_INSTRUCTION_CHARACTERS:,}"
        )
    messages = tuple(found[1] or found[2] for found in _MESSAGE.finditer(text))
    rest = _MESSAGE.sub("", text)
    sender = re.search(rf"\b(?i:{_cues('sender')}) {_NAME}", rest)
    names = (found[1] for found in re.finditer(rf"\b(?i:{_cues('recipient')}) {_NAME}", rest))
    forms: tuple[Form, ...] = ("email", "handover")
    return Request(
        next((form for form in forms if _has(rest, form)), "summary"),
        _language(text),
        next(filter(_is_a_name, names), ""),
        sender[1] if sender and _is_a_name(sender[1]) else "",
        "short" if _has(rest, "short") else "full" if _has(rest, "full") else "usual",
        _has(rest, "prose"),
        messages,
        _topic(rest),
        focus[1] if (focus := _FOCUS.search(rest)) else rest,
        bool(re.search(r"\b(?:only|just)\b", rest, re.IGNORECASE)),
    )


def _topic(text: str) -> str:
    """The few words that describe the form, as in "write a short weekly scouting e-mail"."""
    words = found[1].split() if (found := _TOPIC.search(text)) else []
    last = list(itertools.takewhile(lambda word: word.isalpha() and fold(word) not in _NO_TOPIC, reversed(words)))
    return " ".join(
        word for word in reversed(last[:3]) if _language(f"in {word}") == ENGLISH and fold(word) != "english"
    )


def _cues(key: str) -> str:
    """A pattern for its words in every language."""
    return "|".join(table["asked"][key] for table in tables().values())


def _has(text: str, key: str) -> bool:
    return bool(re.search(rf"\b(?:{_cues(key)})\b", fold(text)))


def _is_a_name(words: str) -> bool:
    first = fold(words.split()[0])
    calendar = (fold(word) for table in tables().values() for word in (*table["months"].split(), *table["names"]))
    labels = (*calendar, *_OTHER_LANGUAGES.split(), "block", "the", "week")
    return first not in labels and not (first.endswith("day") and len(first) > 5) and not _has(first, "handover")


def _language(text: str) -> str:
    """The one that it names, or else its own."""
    known = {fold(name): code for code, table in tables().items() for name in table["names"]}
    known |= {name: name.title() for name in _OTHER_LANGUAGES.split()}
    names, folded = "|".join(known), fold(text)
    # "The notes are in German" and "the Spanish site" ask for no language.
    named = rf"(?<!notes )(?<!are )\b(?:in|into|to|en|auf|em|ins) (?:(?:plain|simple|formal) )?({names})\b"
    if found := re.search(
        rf"{named}|(?<!in )\b({names})(?: ?\)|\W*$|[- ]language| (?:{_cues('email')}|summary|handover))", folded
    ):
        return known[found[1] or found[2]]
    own = (code for code, table in tables().items() if re.search(rf"\b(?:{table['asked']['write']})\b", folded))
    return language_of(text, {}) if language_of(text, {}) != ENGLISH else next(own, ENGLISH)
