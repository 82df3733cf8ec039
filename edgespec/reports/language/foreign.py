"""Notes in Spanish, French, German, Italian and Portuguese. Their small words are read as English ones, in place.

So one set of checks serves every language, and each quote stays in the note's own words.
"""

import functools
import itertools
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from edgespec.reports.language.english import FUNCTION_WORDS, WEEKDAYS
from edgespec.reports.language.words import Gloss, Words

ENGLISH = "en"
LANGUAGES = ("es", "fr", "de", "it", "pt")
_SHORT_NOTE = 10  # words
# These turn up in English notes, so they say nothing of the language.
_ALSO_ENGLISH = FUNCTION_WORDS | frozenset(
    [
        "absent",
        "den",
        "die",
        "due",
        "fort",
        "grave",
        "ha",
        "hay",
        "null",
        "once",
        "ore",
        "par",
        "pour",
        "pro",
        "sept",
        "sign",
        "six",
        "trace",
        "traces",
        "vista",
        "zero",
    ]
)


def gloss_of(terms: Iterable[tuple[str, str]]) -> Gloss:
    """From pairs of a phrase and its English."""
    return {tuple(Words(phrase.removesuffix("'")).keys): " ".join(Words(english).keys) for phrase, english in terms}


@functools.cache
def small_words() -> dict[str, Gloss]:
    """By language."""
    glosses = {}
    for language, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        numbers, tens = table["numbers"].split(), table["tens"].split()
        terms = [(word, "one" if value == 1 else str(value)) for value, word in enumerate(numbers)]
        for value, word in zip(range(20, 101, 10), tens, strict=True):
            terms += [(word, str(value))]
            terms += [(table["compound"].format(tens=word, ones=numbers[n]), str(value + n)) for n in range(1, 10)]
        terms += zip(table["weekdays"].split(), WEEKDAYS, strict=True)
        terms += [(phrase, english) for english, phrases in table["words"].items() for phrase in phrases.split(", ")]
        glosses[language] = gloss_of(terms)
    return glosses


def language_of(text: str, known: Mapping[str, Gloss]) -> str:
    """By which language has the most of its words. `known` has a template's own, by language."""
    keys = Words(text).keys
    telling = [key for key in keys if key.isalpha() and len(key) > 1 and key not in _ALSO_ENGLISH]

    def votes(language: str) -> float:
        phrases = (*small_words()[language], *known.get(language, ()))
        words = {phrase[0] for phrase in phrases if len(phrase) == 1}
        pairs = {phrase[:2] for phrase in phrases}
        single = sum(1 if len(key) > 2 else 0.5 for key in telling if key in words)
        return single + sum(pair in pairs for pair in itertools.pairwise(keys))

    best = max(LANGUAGES, key=votes)
    english = sum(key in FUNCTION_WORDS and (key,) not in small_words()[best] for key in keys)
    # Portuguese "no" is no denial, so it takes more to read it so.
    least = 1 if not english and (best != "pt" or "no" not in keys) and len(keys) < _SHORT_NOTE else 1.5
    return best if votes(best) > english and votes(best) >= least else ENGLISH
