"""Questions about one note, which the verifier answers by choosing among answers or by quoting the note."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from edgespec.engine.request import RequestOptions
from edgespec.engine.scorer import REACH, Scorer
from edgespec.errors import InputError
from edgespec.reports.extraction.prompt import NONE, NOT_STATED, asked, opening
from edgespec.reports.language.words import Span

# How much too ready the default verifier is to give these answers, in nats, whatever the note says.
_LEANINGS = {NOT_STATED: 2.0, "yes": 2.0, "not checked": -1.0}
_SHARE_OF_OTHER_ANSWERS = 0.1
# A small model ends a list too soon, and what it adds is checked afterwards.
_URGE_TO_GO_ON = 0.5
# A quote that is less likely was forced on the model, which has no more to list.
_LEAST_QUOTE_CHANCE = 0.03
_MOST_QUOTES = 12
# Asked "Is it A or B?", a model may answer neither yes nor no, and that is no "no".
_LEAST_YES_OR_NO = 0.3
_MOST_SECTION_TOKENS = 160
# For a question and its answer, or for a drafted section.
_ROOM = _MOST_SECTION_TOKENS + 16


class Quote(NamedTuple):
    span: Span
    chance: float  # that the model, left free, would have begun its answer so


class Questions:
    """Each is asked alone, so no answer sways another. The note is not fed until the first."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._note = scorer, ""
        self._context: list[int] = []

    def turn_to(self, note: str) -> None:
        if note != self._note:
            self._note, self._context = note, []

    def is_common_word(self, word: str) -> bool:
        """The vocabulary serves as a dictionary: a misspelling is seldom one token."""
        return len(self._scorer.encode(f" {word.lower()}")) == 1

    def _begin(self, request: str) -> tuple[list[int], list[int]]:
        try:
            return self._scorer.begin([*opening(), {"role": "user", "content": request}], _ROOM)
        except InputError:
            return self._scorer.begin([*opening(brief=True), {"role": "user", "content": request}], _ROOM)

    def _context_for(self, question: str) -> list[int]:
        self._context = self._context or self._begin(f"Note: {self._note}")[0]
        return self._context + self._scorer.encode(asked(question))

    def likelihoods(self, question: str, answers: Sequence[str]) -> list[float]:
        """Each answer's log-probability among all that the model might say. They must all differ."""

        def ending(answer: str) -> str:
            """A number may go on with its unit, so it has none, unless another answer starts with it."""
            is_open = answer[-1].isdigit() and sum(other.startswith(answer) for other in answers) == 1
            return "" if is_open else "\n"

        options = [self._scorer.encode(f" {answer}{ending(answer)}") for answer in answers]
        firsts = [option[:1] for option in options]
        # The first token of "yes" or "no" says it all, and saves a pass.
        is_closed = set(answers) <= {"yes", "no", NOT_STATED} and len({first[0] for first in firsts}) == len(firsts)
        return self._scorer.choose(self._context_for(question), firsts if is_closed else options)

    def chances(self, question: str, answers: Sequence[str], *, quoting: bool = False) -> list[float]:
        """Each answer's log-probability among those allowed, and no less than -REACH.

        When the answers are `quoting` the note, a wish to say something else counts a little for NOT_STATED.
        """
        raw = self.likelihoods(question, answers)
        scores = [score - _LEANINGS.get(answer, 0.0) for answer, score in zip(answers, raw, strict=True)]
        if quoting:
            elsewhere, at = max(1 - sum(map(math.exp, raw)), 1e-9), answers.index(NOT_STATED)
            scores[at] = math.log(math.exp(scores[at]) + _SHARE_OF_OTHER_ANSWERS * elsewhere)
        best = max(scores)
        total = best + math.log(sum(math.exp(score - best) for score in scores))
        return [max(score - total, -REACH) for score in scores]

    def first_words(self, question: str, answers: Sequence[str]) -> list[float]:
        """The chance that the model's answer begins as each of these does. It takes one pass."""
        firsts = [self._scorer.encode(f" {answer}")[:1] for answer in answers]
        return [math.exp(score) for score in self._scorer.choose(self._context_for(question), firsts)]

    def chance_of_yes(self, question: str) -> float:
        yes, no = self.first_words(question, ["yes", "no"])
        return 1 - no / max(yes + no, _LEAST_YES_OR_NO)

    def quotes(
        self,
        question: str,
        phrases: Mapping[Span, str],
        expected: Sequence[Span] = (),
        most: int = _MOST_QUOTES,
        urge: float = 0,
    ) -> list[Quote]:
        """A list of `phrases` that don't overlap. Those `expected` serve as drafts, and don't change the answer.

        `urge` counts against an empty list, in nats.
        """
        if not phrases:
            return []
        encode, context, found = self._scorer.encode, self._context_for(question), list[Quote]()
        comma, end = (encode(f"a{mark}")[-1] for mark in ",\n")
        spelled = {
            (span, text): encode(f" {text}") for span, shown in phrases.items() for text in (shown, shown.lower())
        }
        bias = {comma: _URGE_TO_GO_ON} | {encode(f" {NONE}")[0]: -urge}
        while len(found) < most:
            options: dict[tuple[int, ...], Span | None] = {(*encode(f" {no}"), end): None for no in (NONE, NOT_STATED)}
            for (span, _), tokens in spelled.items():
                if comma not in tokens and not any(span.overlaps(quote.span) for quote in found):
                    for mark in (comma, end):
                        options.setdefault((*tokens, mark), span)
            next_up = [span for span in expected if span in phrases and all(span > quote.span for quote in found)]
            guess = [*spelled[next_up[0], phrases[next_up[0]]], end] if next_up else []
            index, scores = self._scorer.pick(context, [*options], guess, bias)
            picked = [*options][index]
            if (quoted := options[picked]) is None or math.exp(scores[0]) < _LEAST_QUOTE_CHANCE:
                break
            found.append(Quote(quoted, math.exp(scores[0])))
            if picked[-1] == end or len(context) + len(picked) > len(self._context) + _MOST_SECTION_TOKENS:
                break
            context = [*context, *picked]
        return found

    def draft(self, instruction: str, facts: str) -> Iterator[str]:
        """The pieces of one paragraph. Drafting stops when the caller stops reading."""
        options = RequestOptions(stops=["\n"], max_tokens=_MOST_SECTION_TOKENS)
        reply = self._scorer.write(*self._begin(f"{instruction}\nFacts: {facts}"), options)
        for piece in reply:
            self._scorer.raise_if_cancelled()
            yield piece
        self._scorer.raise_if_cancelled()  # or a draft cut short would pass for the model's own
