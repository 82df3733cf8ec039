"""Reading the list of things looked for: which, whether each was there, and how many."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from edgespec.errors import InputError
from edgespec.reports.extraction.note import Note, Quantity, indexes_of
from edgespec.reports.extraction.polarity import ABSENT, PRESENT, UNCHECKED, polarity
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.surroundings import (
    around,
    denominator_of,
    is_denominator,
    is_of_another_time,
    is_total,
    is_withdrawn,
    measures_something_else,
    unit_of_count,
)
from edgespec.reports.extraction.weighing import NOTHING, Candidate, Reading, weigh
from edgespec.reports.language import english
from edgespec.reports.language.numerals import format_number, tidy_number
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span, fold
from edgespec.reports.template import OTHER, Findings

_ANSWERS = {PRESENT: "yes", ABSENT: "no", UNCHECKED: "not checked"}
MAX_FINDINGS = 40
_COUNT_REACH = 30  # words
_MOST_MENTIONS = 8  # of one thing, beside which its count is sought


@dataclass
class Finding:
    choice: str
    name: str  # as the model is shown it
    mentions: list[Mention]
    status: Reading = NOTHING
    count: Reading = NOTHING
    unit: Mention | None = None
    doubt: str = ""  # about which thing it is

    @functools.cached_property
    def starts(self) -> set[int]:
        return {mention.span.start for mention in self.mentions}


def read_findings(note: Note, findings: Findings, questions: Questions, taken: frozenset[int]) -> list[Finding]:
    """`taken` holds the words that are fields' values."""
    found = _grouped(note, findings, questions, taken)
    if len(found) > MAX_FINDINGS:
        raise InputError(f"the note names {len(found)} things, and a report holds {MAX_FINDINGS}; split the note")
    for finding in found:
        counts = list(_counts(note, finding, taken)) if findings.units else []
        finding.status = weigh(questions, f"Was {finding.name} found?", list(_statuses(note, finding, counts)))
        if finding.status.value != PRESENT:
            continue
        count = weigh(questions, f"What is the count for {finding.name}?", [_no_count(note, finding), *counts])
        if count.value == 0:
            finding.status = dataclasses.replace(count, value=ABSENT)
        finding.count = dataclasses.replace(
            count, value=count.value or None, doubt=count.doubt if count.value != 0 else ""
        )
        if count.span:
            taken |= indexes_of(count.span)
            finding.unit = unit_of_count(
                note, next(quantity for quantity in note.quantities if quantity.span == count.span)
            )
    return found


def _grouped(note: Note, findings: Findings, questions: Questions, taken: frozenset[int]) -> list[Finding]:
    groups: dict[str, Finding] = {}
    clear = {mention.meanings[0] for mention in note.mentions if len(mention.meanings) == 1}
    previous: tuple[Mention, Finding] | None = None
    for mention in note.mentions:
        if mention.unlisted and not taken.isdisjoint(mention.span.indexes):
            continue
        if is_withdrawn(note, mention.span) and any(
            0 < m.span.start - mention.span.end < 9 for m in note.mentions_near(mention.span, 9)
        ):
            continue
        # A word with two meanings may be a short way of naming something that the note names in full.
        meanings = [meaning for meaning in mention.meanings if meaning in clear] or mention.meanings
        choice, doubt = meanings[0], ""
        if len(meanings) > 1:
            if choice in clear:
                continue
            options = [Candidate(meaning, meaning, 0.0) for meaning in mention.meanings]
            written = note.words.quote(mention.span)
            choice = weigh(questions, f'Which {findings.noun} is meant by "{written}"?', options).value
            doubt = f'"{written}" could be {" or ".join(mention.meanings)}'
        elif mention.unlisted:
            doubt = f'the template does not list "{note.words.quote(mention.span)}"; is it a {findings.noun}?'
        name = note.plain(mention.span) if choice == OTHER else choice
        key = singular(fold(name).split()[-1]) if choice == OTHER and mention.unlisted else fold(name)
        if previous and choice == OTHER == previous[1].choice and _renames(note, previous[0], mention):
            finding = previous[1]
        else:
            same = next((known for known in groups if choice == OTHER and known.endswith(f" {key}")), key)
            finding = groups.setdefault(same, Finding(choice, name, [], doubt=doubt))
        finding.mentions.append(mention)
        previous = mention, finding
    return list(groups.values())


def _renames(note: Note, first: Mention, second: Mention) -> bool:
    """ "Flea beetle (FB)", or "erineum blister mite"."""
    return note.words.phrase(first.span.end, second.span.start) in ("", "(")


def _statuses(note: Note, finding: Finding, counts: list[Reading]) -> Iterator[Reading]:
    said = [polarity(note, mention) for mention in finding.mentions]
    last = next((one for one in reversed(said) if one.explicit), said[0])
    # "I thought it was on one shelf, but no mould": a count before the last denial is no evidence.
    since = last.support.start if last.explicit and last.status != PRESENT else 0
    standing = [count for count in counts if count.value and count.span and count.span.start >= since]
    counted = max(standing, key=lambda count: count.score, default=NOTHING)
    support = counted.support if counted.score > 2 and counted.support else around(note, last.support)
    scores = {PRESENT: max(min(counted.score, 5.0), 0.0), ABSENT: 0.0, UNCHECKED: -1.0}
    scores[last.status] += 5.0 if last.explicit else 0.5 if all(one.hedged for one in said) else 3.5
    after = note.words.phrase(last.support.end, last.support.end + _COUNT_REACH)
    if last.explicit and last is not said[-1] and not said[-1].hedged and english.RETRACTION.search(after):
        scores[PRESENT] += 5.0
    for status, answer in _ANSWERS.items():
        yield Candidate(status, answer, scores[status], None, support if status == PRESENT else last.support)


def _no_count(note: Note, finding: Finding) -> Reading:
    """Likelier where the note says that it didn't count, before any number or other thing."""
    for start in (mention.span.end for mention in finding.mentions):
        after = Span(start, start)
        stops = [one.span.start for one in note.quantities_near(after, 14)]
        stops += [one.span.start for one in note.mentions_near(after, 14)]
        if english.UNCOUNTED.search(note.words.phrase(start, min([start + 14, *(at for at in stops if at >= start)]))):
            return dataclasses.replace(NOTHING, score=3.0)
    return NOTHING


def _counts(note: Note, finding: Finding, taken: frozenset[int]) -> Iterator[Reading]:
    near: dict[Quantity, list[Mention]] = {}
    for mention in finding.mentions[:_MOST_MENTIONS]:
        for quantity in note.quantities_near(mention.span, _COUNT_REACH):
            near.setdefault(quantity, []).append(mention)
    for quantity, mentions in near.items():
        if not taken.isdisjoint(quantity.numerals[-1].span.indexes) or quantity.value < 0:
            continue
        unit = unit_of_count(note, quantity)
        nearness = {mention: _nearness(note, finding, mention.span, quantity) for mention in mentions}
        mention = max(mentions, key=nearness.__getitem__)
        score = nearness[mention] + (3.0 if unit else 0.0)
        rate = english.RATE.match(note.words.phrase(quantity.span.end, quantity.span.end + 3))
        score += 1.0 * bool(rate or denominator_of(note, quantity)) - 6.0 * is_denominator(note, quantity)
        score += 2.0 * is_total(note, quantity)
        score -= 6.0 * is_of_another_time(note, quantity.span)
        if not (unit and unit.span.start == quantity.span.end):
            score -= 9.0 * measures_something_else(note, quantity)
        if note.words.phrase(*quantity.span) in ("one", "a single") and not unit:
            score -= 3.0
        ranged = english.RANGE.match(note.words.phrase(quantity.span.end, quantity.span.end + 2))
        doubt = "the note gives a range, and this is its low end" if ranged else ""
        support = quantity.span.joined(mention.span).joined(unit.span if unit else mention.span)
        yield Candidate(
            tidy_number(quantity.value), format_number(quantity.value), score, quantity.span, support, doubt
        )


def _nearness(note: Note, finding: Finding, mention: Span, quantity: Quantity) -> float:
    words, span = note.words, quantity.span
    follows = span.start >= mention.end
    gap = range(mention.end, span.start) if follows else range(span.end, mention.start)
    things = (*note.mentions_near(span.joined(mention), 4), *note.ignored)
    rivals = [other.span for other in things if other.span.start not in finding.starts]
    same_sentence = words.sentence(span.start) == words.sentence(mention.start)
    score = (
        2.5
        - 0.2 * min(len(gap), 10 + len(gap) // 4)
        - (2.0 if follows else 2.5) * (not same_sentence)
        - 6.0 * any(rival.start in gap for rival in rivals)
    )
    score -= (0.5 if follows else 2.0) * (words.clause(span.start) != words.clause(mention.start))
    score -= 1.5 * any(
        other.span.start in gap and not is_of_another_time(note, other.span)
        for other in note.quantities_near(span, len(gap))
    )
    if len(gap) > 1 and any(_leads_into(note, span, rival) for rival in rivals):
        score -= 4.0
    if follows:
        only_marks = all(words.all[index].is_mark or words.keys[index] == "x" for index in gap)
        return score + 2.0 * (only_marks and same_sentence)
    clause = words.clause(span.start)
    follows_a_rival = any(0 <= span.start - rival.end <= 2 and clause.start <= rival.start for rival in rivals)
    # In "seventeen booklouse nymphs four per shelf", the count is the number after.
    later = note.quantity_after(mention.end)
    has_its_own = later is not None and later.span.start - mention.end <= 1 and words.key(mention.end).isalnum()
    return score - 1.0 + 3.5 * (_leads_into(note, span, mention) and not has_its_own) - 5.0 * follows_a_rival


def _leads_into(note: Note, number: Span, thing: Span) -> bool:
    """Whether only qualifiers stand between, as in "5 adult silverfish". A plural is the number's own unit."""
    between = note.words.keys[number.end : thing.start]
    plain = (
        key == "-" or (key.isalpha() and key not in english.FUNCTION_WORDS and singular(key) == key) for key in between
    )
    return 0 <= thing.start - number.end <= 4 and all(plain)
