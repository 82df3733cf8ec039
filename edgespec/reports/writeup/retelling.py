"""A passage of a note as finished sentences: drafted, checked, drafted again, and failing that quoted and flagged."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from edgespec.reports.document import one_line
from edgespec.reports.drafting.retelling_check import RetellingCheck
from edgespec.reports.drafting.translation_check import is_still_english, survives_return, translation_fault
from edgespec.reports.extraction.note import Note
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.words import fold
from edgespec.reports.template import Template
from edgespec.reports.wording import capitalized
from edgespec.reports.writeup import prompt
from edgespec.reports.writeup.author import Author
from edgespec.reports.writeup.phrases import language_name
from edgespec.reports.writeup.reading import Marker, any_trade

_ENGLISH = language_name(ENGLISH)
# Those that a note is tried for if its words are neither English nor of a language that reports know.
_LIKELY_LANGUAGES = (_ENGLISH, "Dutch", "German", "French", "Spanish", "Italian", "Portuguese", "Polish", "Russian")
_LEAST_COMMON_SHARE = 0.6
# A sentence with this share of small words, and this many words, is no longer shorthand.
_PROSE_SHARE, _PROSE_WORDS = 0.3, 6
_MOST_TERM_WORDS = 5
_POLITE = "could you please thank note remember"


class Retelling(NamedTuple):
    text: str
    flag: str | None = None


def shown(note: Note) -> str:
    """As the model reads it best. An opening placeholder such as <id> says nothing."""
    if note.language != ENGLISH:
        return one_line(note.words.text.replace("\n", "; "))
    text = re.sub(r"^(?:<\w{1,12}>|[-; ])+(?=\w)", "", one_line(note.plain(keeps_codes=True)))
    return re.sub(r"(?i)\b(re-?check|revisit)(?: in)? (\d+) ?d\b", r"\1 in \2 days", text)


class Reteller:
    def __init__(self, author: Author, mark: Marker, language: str) -> None:
        self._author, self._mark, self._language = author, mark, language_name(language)

    def retell(self, passage: str, template: Template, state: str) -> Retelling:
        note = self._shown(passage, template)
        language = self.language_of(note)
        if language == _ENGLISH:
            said = self._tidied(note, state)
            if self._language == _ENGLISH or said.flag:
                return said
            note = self._mark(said.text, template)
        return Retelling(_finished(note.words.text)) if language == self._language else self._translated(note, language)

    def in_english(self, passage: str, template: Template) -> str:
        """Unchecked, and only for sorting notes by what they say."""
        note = self._shown(passage, template)
        if self.language_of(note) == _ENGLISH:
            return passage
        return self._author.write(note.words.text, prompt.translation_question(_ENGLISH)) or passage

    def language_of(self, note: Note) -> str:
        """Its name in English."""
        if note.language != ENGLISH:
            return language_name(note.language)
        words = [word.key for word in note.words.all if word.key.isalpha() and len(word.key) > 3]
        if sum(map(self._author.is_common_word, words)) >= _LEAST_COMMON_SHARE * len(words):
            return _ENGLISH
        own, *others = self._author.chances(note.words.text[:400], prompt.LANGUAGE_QUESTION, _LIKELY_LANGUAGES)
        return _ENGLISH if own > 0.2 else _LIKELY_LANGUAGES[1 + others.index(max(others))]

    def message(self, words: str) -> Retelling:
        """What the instruction wants said to the reader."""
        draft = self._author.write(words, prompt.ADDRESS)
        check = RetellingCheck(self._mark(f"{words}. {_POLITE}", any_trade()), self._author.is_common_word)
        said = self._mark(draft.replace("?", "."), any_trade())
        # The first word only asks for the rest to be said.
        kept = RetellingCheck(said, self._author.is_common_word)
        if not draft or check.added(said) or kept.added(self._mark(words.partition(" ")[2], any_trade())):
            return Retelling(_finished(words), "copied from the instruction; reword it for the reader")
        return self.translate(_finished(draft))

    def translate(self, sentence: str) -> Retelling:
        """One that is in English."""
        if self._language == _ENGLISH:
            return Retelling(sentence)
        return self._translated(self._mark(sentence, any_trade()), _ENGLISH)

    def term(self, term: str) -> str:
        said = self._author.write(term, prompt.term_question(self._language)).strip(' ."')
        is_term = said and len(said.split()) <= len(term.split()) + _MOST_TERM_WORDS
        return said if is_term and re.findall(r"\d+", said) == re.findall(r"\d+", term) else term

    def _shown(self, passage: str, template: Template) -> Note:
        return self._mark(shown(self._mark(passage, template)), template)

    def _tidied(self, note: Note, state: str) -> Retelling:
        text, fault = note.words.text, ""
        if _is_prose(note):
            return Retelling(_finished(text))
        check = RetellingCheck(note, self._author.is_common_word, is_open=state == prompt.OPEN)
        for draft in self._drafts(note, state):
            if not (fault := check.fault(self._mark(draft, note.template)) if draft else "was unfinished"):
                return Retelling(_finished(draft))
        return _quoted(text, fault)

    def _drafts(self, note: Note, state: str) -> Iterator[str]:
        """The second, which is made only if the first fails, is held to the note's very words."""
        is_past = state == prompt.DONE or (note.template.personal and state != prompt.OPEN)
        yield self._author.write(note.words.text, prompt.AS_PAST if is_past else prompt.AS_NOW)
        yield self._author.write(note.words.text, prompt.COPY, _punctuating(note.words.text))

    def _translated(self, note: Note, source: str) -> Retelling:
        write, text, fault = self._author.write, note.words.text, ""
        for is_literal in (False, True):
            draft = write(text, prompt.translation_question(self._language, is_literal))
            said = self._mark(draft, note.template)
            fault = translation_fault(note, said) if draft else "was unfinished"
            if not fault and self._language != _ENGLISH and is_still_english(said):
                fault = "was not translated"
            if fault:
                continue
            if source != _ENGLISH:  # shorthand is often misread, and nonsense can survive being translated back
                return Retelling(_finished(draft), f"translated by the model from “{text}”")
            returned = self._mark(write(draft, prompt.translation_question(source)), note.template)
            doubt = None if survives_return(note, returned) else f"a doubtful translation of “{text}”"
            return Retelling(_finished(draft), doubt)
        return _quoted(text, fault)


def _punctuating(text: str) -> str:
    """A pattern for the text with other capitals, and with commas or stops between words that say something."""
    pattern, words = "", re.sub(r"(?<=[a-z]{2}[.,:])(?=[A-Z][a-z])", " ", text).rstrip(".,;: ").split()
    for word, following in zip(words, [*words[1:], ""], strict=True):
        escaped = re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", word)
        is_plain = word.isascii() and word[0].isalpha() and word[1:] == word[1:].lower()
        pattern += f"[{word[0].upper()}{word[0].lower()}]{escaped[1:]}" if is_plain else escaped
        may_end = word.isalpha() and fold(word) not in english.FUNCTION_WORDS and following[:1].isalpha()
        pattern += (
            r"\.?" if not following else "[,.]? " if may_end and not english.NEGATIVES.fullmatch(fold(word)) else " "
        )
    return f"^{pattern}$"


def _quoted(text: str, fault: str) -> Retelling:
    return Retelling(f"“{text}”", f"quoted from the note, as the draft {fault}")


def _is_prose(note: Note) -> bool:
    """Whole sentences gain nothing by being written again."""
    for span in note.sentences():
        keys = [key for key in note.words.keys[slice(*span)] if key[0].isalnum()]
        is_full = len(keys) >= _PROSE_WORDS and sum(
            key in english.FUNCTION_WORDS for key in keys
        ) >= _PROSE_SHARE * len(keys)
        if not (
            is_full
            and (keys[0] in english.FUNCTION_WORDS | english.PEOPLE)
            and note.words.all[span.start].text.istitle()
        ):
            return False
    return True


def _finished(text: str) -> str:
    text = re.sub(r"(?<=\w{4}\. )[a-z]", lambda letter: letter[0].upper(), capitalized(one_line(text)))
    return text if text.rstrip("\"')”").endswith((".", "!", "?", "\u3002")) else f"{text.rstrip(',;:')}."
