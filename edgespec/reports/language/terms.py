"""Finding a template's terms in a text, however they are spaced, inflected or misspelt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from edgespec.reports.language.english import COMMON_WORDS, IRREGULAR
from edgespec.reports.language.words import Gloss, Span, Words

_MOST_WORDS = 6
# A term needs this many letters to be recognised with one slip or cut short, and with two slips.
_ONE_SLIP, _TWO_SLIPS = 6, 11
_LEAST_SHARE_WHEN_CUT = 0.6
_ENDINGS = ("ation", "ment", "age", "ing", "ed", "ly", "e", "y", "i")


@dataclass(frozen=True)
class Mention:
    span: Span
    meanings: tuple[str, ...]  # several if the template gives the spelling to more than one term
    spelling: str  # as the template has it
    misspelt: bool = False
    unlisted: bool = False  # the template does not know it by name
    doubt: str = ""


def singular(letters: str) -> str:
    if letters.endswith("ies") and len(letters) > 4:
        return letters[:-3] + "y"
    if letters.endswith(("ches", "shes", "sses", "xes")):
        return letters[:-2]
    return letters[:-1] if len(letters) > 3 and letters.endswith("s") and not letters.endswith("ss") else letters


def stem(key: str) -> str:
    """The same for a word's forms, such as "breaks", "broken" and "breakage"."""
    key = singular(IRREGULAR.get(key, key))
    for ending in _ENDINGS:
        if key.endswith(ending) and len(key) - len(ending) >= 3:
            key = key.removesuffix(ending)
    return key[:-1] if key[-2:] == key[-1] * 2 else key


def _letters(keys: Iterable[str]) -> str:
    return "".join(key for key in keys if key not in ("-", ".")).replace(" ", "")


def _sound(letters: str) -> str:
    """Spellings that sound alike come out the same."""
    return re.sub(r"(.)\1+", r"\1", letters.replace("ph", "f").replace("ie", "i").replace("y", "i"))


def slips(first: str, second: str) -> int:
    """Letters added, dropped, changed or swapped with a neighbour."""
    earlier: list[int] = []
    above = list(range(len(second) + 1))
    for row, left in enumerate(first, 1):
        here = [row]
        for column, right in enumerate(second, 1):
            cost = min(above[column] + 1, here[-1] + 1, above[column - 1] + (left != right))
            if row > 1 and column > 1 and (left, right) == (second[column - 2], first[row - 2]):
                cost = min(cost, earlier[column - 2] + 1)
            here.append(cost)
        earlier, above = above, here
    return above[-1]


class TermFinder:
    def __init__(
        self, spellings: Iterable[tuple[str, str]], least_for_slips: int = _ONE_SLIP, gloss: Gloss | None = None
    ) -> None:
        """Pairs of a spelling and what it means. `gloss` is one that the texts will have had applied."""
        self._least_for_slips = least_for_slips
        self._known: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._by_initial: dict[str, list[tuple[str, int]]] = {}  # letters, and where the last word starts
        forms = (
            (spelling, meaning, letters)
            for spelling, meaning in spellings
            for letters in dict.fromkeys(_letters(Words(spelling, one).keys) for one in (None, gloss))
        )
        for spelling, meaning, letters in forms:
            first, meanings = self._known.get(singular(letters), (spelling, ()))
            self._known[singular(letters)] = first, meanings if meaning in meanings else (*meanings, meaning)
            if len(letters) >= least_for_slips:
                self._by_initial.setdefault(_sound(letters[:2])[0], []).append(
                    (letters, len(letters) - len(spelling.split()[-1]))
                )

    @classmethod
    def of(cls, *spellings: str, gloss: Gloss | None = None) -> "TermFinder":
        """For cues and units, which mean themselves, and do little harm if found where they aren't."""
        return cls(((spelling, spelling) for spelling in spellings), _ONE_SLIP - 1, gloss)

    def find(self, words: Words, taken: frozenset[int] = frozenset()) -> list[Mention]:
        """In order and without overlaps; the longest wins."""
        matches = [
            mention
            for start in range(len(words))
            for end in range(start + 1, min(start + _MOST_WORDS, len(words)) + 1)
            if taken.isdisjoint(range(start, end)) and (mention := self._match(words, Span(start, end)))
        ]
        # "9 books louse" holds "louse", and no misspelling of "book louse".
        exact = [mention for mention in matches if not mention.misspelt]
        matches = exact + [
            mention
            for mention in matches
            if not any(other.span.end == mention.span.end and other.meanings == mention.meanings for other in exact)
        ]
        kept: list[Mention] = []
        claimed: set[int] = set()
        for mention in sorted(matches, key=lambda found: (-len(_letters(found.spelling.split())), found.misspelt)):
            if claimed.isdisjoint(mention.span.indexes):
                claimed.update(mention.span.indexes)
                kept.append(mention)
        return sorted(kept, key=lambda mention: mention.span)

    def _match(self, words: Words, span: Span) -> Mention | None:
        keys = words.keys[span.start : span.end]
        if {keys[0], keys[-1]} & {"-", "."} or ("." in keys and words.sentence(span.start).end < span.end):
            return None
        letters = _letters(keys)
        if known := self._known.get(singular(letters)):
            return Mention(span, known[1], known[0])
        if len(letters) < self._least_for_slips - 1 or not letters.isalpha() or not COMMON_WORDS.isdisjoint(keys):
            return None
        if len(keys) > 1 and min(len(keys[0]), len(keys[-1])) < 3:
            return None
        for term, last_word in self._by_initial.get(_sound(letters[:2])[0], ()):
            cut = len(letters) >= max(_ONE_SLIP, _LEAST_SHARE_WHEN_CUT * len(term), last_word + 3)
            if (cut and term.startswith(letters)) or _is_misspelling(letters, term):
                spelling, meanings = self._known[singular(term)]
                return Mention(span, meanings, spelling, misspelt=True)
        return None


def _is_misspelling(letters: str, term: str) -> bool:
    # The quick test first. Plurals and sounds can bring in four letters that the term lacks.
    allowed = 1 + (len(term) >= _TWO_SLIPS)
    if abs(len(term) - len(letters)) > allowed + 2 or len(set(letters) - set(term) - set("efis")) > allowed:
        return False
    if len(term) < _ONE_SLIP:  # a changed letter would make another word
        return slips(letters, term) == 1 and set(letters) <= set(term)
    pairs = [(letters, term), (letters, term + "s")]
    if len(term) > _ONE_SLIP + 1:
        pairs += [(_sound(written), _sound(meant)) for written, meant in pairs]
    return any(
        abs(len(written) - len(meant)) <= allowed and slips(written, meant) <= allowed for written, meant in pairs
    )
