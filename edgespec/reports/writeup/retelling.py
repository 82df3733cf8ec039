"""A passage of a note as finished sentences: drafted, checked, drafted again, and failing that quoted and flagged."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from edgespec.reports.document import one_line
from edgespec.reports.drafting.retelling_check import RetellingCheck
from edgespec.reports.extraction.note import Note
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.words import Words
from edgespec.reports.template import Template
from edgespec.reports.wording import capitalized
from edgespec.reports.writeup import prompt
from edgespec.reports.writeup.author import Author
from edgespec.reports.writeup.phrases import language_name, tables
from edgespec.reports.writeup.reading import Marker, any_trade

# With more of a draft's words unknown, the note may be in a language that we can't tell from English.
_FOREIGN_SHARE = 0.6
_SMALL_WORDS = "a an and are be but had has is it not of on so that the to was we were with"
_MOST_TERM_WORDS = 5


class Retelling(NamedTuple):
    text: str
    flag: str | None = None


def shown(note: Note) -> str:
    """As the model reads it best. A placeholder such as <id> says nothing."""
    text = note.plain() if note.language == ENGLISH else one_line(note.words.text)
    return one_line(re.sub(r"<\w{1,12}>", "", text)).lstrip("-; ") or text


class Reteller:
    def __init__(self, author: Author, mark: Marker, language: str) -> None:
        self._author, self._mark, self._language = author, mark, language

    def retell(self, passage: str, template: Template, *, is_open: bool = False) -> Retelling:
        text = shown(self._mark(passage, template))
        note, fault = self._mark(text, template), ""
        check = RetellingCheck(note, self._author.is_common_word, is_open=is_open)
        for draft, is_translation in self._drafts(note, check):
            marked = self._mark(draft, template)
            fault = "was unfinished" if not draft else check.fault(marked, is_translation=is_translation)
            if not fault and is_translation and self._is_untranslated(note, marked):
                fault = f"was not in {language_name(self._language)}"
            if not fault:
                return Retelling(_finished(draft))
        return Retelling(f"“{one_line(passage)}”", f"quoted from the note, as the draft {fault}")

    def message(self, words: str) -> Retelling:
        """What the instruction wants said to the reader."""
        draft = self._author.write(words, prompt.ADDRESS)
        known = f"{words}. Could you please thank you note remember"
        figures = RetellingCheck(self._mark(known, any_trade()), self._author.is_common_word)
        marked = self._mark(draft, any_trade())
        if not draft or figures.fault(marked, is_translation=True) or figures.unknown_share(marked) > 0:
            return Retelling(_finished(words), "copied from the instruction; reword it for the reader")
        return self.translate(_finished(draft)) if self._language != ENGLISH else Retelling(_finished(draft))

    def translate(self, sentence: str) -> Retelling:
        """One that code has written in English."""
        return self.retell(sentence, any_trade())

    def term(self, term: str) -> str:
        said = self._author.write(term, prompt.term_question(language_name(self._language))).strip(' ."')
        is_term = said and len(said.split()) <= len(term.split()) + _MOST_TERM_WORDS
        return said if is_term and re.findall(r"\d+", said) == re.findall(r"\d+", term) else term

    def _drafts(self, note: Note, check: RetellingCheck) -> Iterator[tuple[str, bool]]:
        """Each is made only if the one before has failed."""
        write, text, name = self._author.write, note.words.text, language_name(self._language)
        if note.language == self._language:
            draft = write(text, prompt.RETELL if note.language == ENGLISH else prompt.TIDY)
            yield draft, False
            if check.unknown_share(self._mark(draft, note.template)) < _FOREIGN_SHARE or self._is_in_language(text):
                words = [word.text for word in Words(text).all if not word.is_mark]
                yield write(text, prompt.TIDY, [*words, *_SMALL_WORDS.split() * (note.language == ENGLISH)]), False
                return
        for is_literal in (False, True):
            yield write(text, prompt.translation_question(name, is_literal)), True

    def _is_in_language(self, text: str) -> bool:
        own = language_name(self._language)
        others = [name for name in ("English", "Dutch", "German", "French", "Spanish", "Polish") if name != own]
        return self._author.chances(text, prompt.LANGUAGE_QUESTION, [own, *others])[0] > 0.5

    def _is_untranslated(self, note: Note, draft: Note) -> bool:
        own = {word.key for word in note.words.all if word.key.isalpha()}
        words = [word.key for word in draft.words.all if word.key.isalpha()]
        is_copy = len(words) > 2 and sum(word in own for word in words) > 0.7 * len(words)
        is_english = sum(word in english.FUNCTION_WORDS and len(word) > 2 for word in words) > 0.15 * len(words)
        return is_copy or (self._language in tables() and self._language != ENGLISH and is_english)


def _finished(text: str) -> str:
    text = capitalized(one_line(text))
    return text if text.rstrip("\"')”").endswith((".", "!", "?", "\u3002")) else f"{text.rstrip(',;:')}."
