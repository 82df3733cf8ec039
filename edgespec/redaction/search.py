"""Finding what patterns can't in one chunk: what to ask the verifier, and what its answers mean."""

import functools
import re
from collections.abc import Iterator, Sequence

from edgespec.engine.scorer import Scorer
from edgespec.redaction.address_parts import Outline
from edgespec.redaction.checking import Doubt, check_words
from edgespec.redaction.numbers import unexplained_codes
from edgespec.redaction.prompt import BULLET, HEADING, messages_for
from edgespec.redaction.questions import Question, Questions
from edgespec.redaction.spans import Span, touches
from edgespec.redaction.words import Word, is_rare, read_words

# All in nats, and tuned with the default verifier on tools/eval/data/redaction-tuning.txt.
_SURPRISE = 4.0  # an everyday word in lower case is asked about if it is this unexpected...
_CAPITAL = -5.0  # ...and wouldn't have been much more so with a capital
_PERSON = -0.5
_CUE = 2.0  # added for standing where a person's name would
_NOT_A_NAME = -0.5
_ID = -1.5
_ADDRESS = -1.5
_HINT = 2.0  # added for each hint that an outline is an address

_MOST_WORDS = 6
_BEFORE_ADDRESS = re.compile(r",? ?|,?\s*\n\s*")
# Each stand-in is one character, so offsets still hold.
_AS_SHOWN = str.maketrans("\r\u00a0", "  ")


class Search:
    def __init__(self, scorer: Scorer, note: str, known: Sequence[Span], labels: Sequence[tuple[int, int]]) -> None:
        """`labels` are only there to be read."""
        self._scorer, self._note, self._spans = scorer, note.translate(_AS_SHOWN), list(known)
        opening = scorer.encode(HEADING + BULLET)
        tokens, self._prefix = scorer.begin(messages_for(self._note), len(opening))
        self._context = tokens + opening
        self._questions = Questions(scorer, self._context)
        self._words = read_words(self._note)
        self._in_labels = {place for label in labels for place in range(*label)}
        self._settled = {index for index, word in enumerate(self._words) if word.start in self._in_labels}

    @functools.cached_property
    def _doubts(self) -> dict[int, Doubt]:
        return check_words(self._scorer, self._context, len(self._prefix), self._note)

    def run(self, outlines: Sequence[Outline]) -> list[Span]:
        """The known spans and the new ones. An address may run on past the note's end."""
        doubtful = [index for index, word in enumerate(self._words) if self._is_open(index) and self._is_doubtful(word)]
        self._questions.prepare((self._note[outline.start : outline.end], "") for outline in outlines)
        for outline in outlines:
            if self._odds(outline.start, outline.end)["address"] + _HINT * outline.hints > _ADDRESS:
                self._spans.append(outline.whole)
        doubtful = list(filter(self._is_open, doubtful))
        codes = [code for code in unexplained_codes(self._note) if not touches(self._spans, *code)]
        codes = [code for code in codes if code[0] not in self._in_labels]
        self._questions.prepare(
            [*self._likely_questions(doubtful), *((self._note[slice(*code)], "") for code in codes)]
        )
        for code in codes:
            odds = self._odds(*code)
            # A number that the verifier takes for a person stands for one.
            if max(identifies := max(odds["ID"], odds["person"]), odds["phone"]) > _ID:
                self._spans.append(Span(*code, "id" if identifies > odds["phone"] else "phone"))
        for index in doubtful:
            self._judge_term(index)
        for index, word in enumerate(self._words):
            if self._is_open(index) and self._is_beside_name(word) and self._doubt(word).surprise > _SURPRISE:
                self._judge_term(index)
        return self._spans

    def _odds(self, start: int, end: int) -> dict[str, float]:
        return self._questions.ask(self._note[start:end]).odds

    def _doubt(self, word: Word) -> Doubt:
        return self._doubts.get(word.start, Doubt())

    def _is_free(self, index: int) -> bool:
        word = self._words[index]
        return index not in self._settled and not touches(self._spans, word.start, word.end)

    def _is_open(self, index: int) -> bool:
        return self._words[index].may_start_name and self._is_free(index)

    def _is_doubtful(self, word: Word) -> bool:
        if word.is_capitalised or word.after_honorific:
            return True
        if word.after_article:
            return False
        doubt, among_lower_case = self._doubt(word), word.in_dictation or word.is_cued
        if is_rare(self._scorer, word.text):
            return among_lower_case or doubt.surprise > _SURPRISE
        return among_lower_case and doubt.surprise > _SURPRISE and doubt.capital > _CAPITAL

    def _is_beside_name(self, word: Word) -> bool:
        return any(
            span.kind == "name"
            and self._note[max(span.start, 0)].isupper() == word.is_capitalised
            and (span.end + 1 == word.start or word.end + 1 == span.start)
            for span in self._spans
        )

    def _address_after(self, index: int) -> Span | None:
        end = self._words[index].end
        addresses = (span for span in self._spans if span.kind == "address" and span.start >= end)
        return next((span for span in addresses if _BEFORE_ADDRESS.fullmatch(self._note, end, span.start)), None)

    def _likely_questions(self, doubtful: Sequence[int]) -> Iterator[Question]:
        """A run of capitalised words usually turns out to be one term."""
        first = last = -2
        for index in doubtful:
            if not (index == last + 1 and self._words[first].is_capitalised and self._question(first, last)[1]):
                first = index
            last = index
            yield self._question(first, last)

    def _question(self, first: int, last: int) -> Question:
        start, end = self._words[first].start, self._words[last].end
        may_go_on = self._words[last].may_go_on and last - first + 1 < _MOST_WORDS and self._is_free(last + 1)
        return self._note[start:end], self._note[end : self._words[last + 1].end] if may_go_on else ""

    def _judge_term(self, first: int) -> None:
        """Ask about the term that starts at this word, taking in one more word for as long as the verifier would."""
        if not self._is_open(first):
            return
        word, last, answer = self._words[first], first, self._questions.ask(*self._question(first, first))
        lead = _CUE * (word.is_cued or (word.is_capitalised and self._is_beside_name(word)))
        # "Welder" and "Called" are no part of the name after them.
        is_plain = max(answer.odds["job"], answer.odds["word"]) > max(_NOT_A_NAME, answer.odds["person"] + lead)
        if word.after_honorific or not is_plain:
            while answer.goes_on > 0:
                last += 1
                answer = self._questions.ask(*self._question(first, last))
            if word.after_honorific or answer.odds["person"] + lead > _PERSON:
                self._spans.append(Span(word.start, self._words[last].end, "name"))
            elif max(answer.odds["address"], answer.odds["place"]) > _ADDRESS and (after := self._address_after(last)):
                self._spans.append(Span(word.start, after.end, "address"))  # a house's name
            elif word.is_initial:  # it may have ended a sentence, as in "Bay C. Ana said"
                last = first
        self._settled.update(range(first, last + 1))
