"""Reading the list of things looked for: which, whether each was there, and how many."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from edgespec.reports import english
from edgespec.reports.fields import NOTHING, Reading
from edgespec.reports.note import Note, Quantity, indexes_of
from edgespec.reports.numerals import format_number, tidy_number
from edgespec.reports.polarity import ABSENT, PRESENT, UNCHECKED, polarity
from edgespec.reports.questions import Questions
from edgespec.reports.surroundings import (
    is_denominator,
    is_numerator,
    is_of_another_time,
    measures_something_else,
    unit_after,
)
from edgespec.reports.template import OTHER, Findings
from edgespec.reports.terms import Mention, singular
from edgespec.reports.weighing import Candidate, weigh
from edgespec.reports.words import Span, fold

_ANSWERS = {PRESENT: "yes", ABSENT: "no", UNCHECKED: "not checked"}
_SAME_THING_REACH = 2


@dataclass
class Finding:
    choice: str
    name: str  # as the model is shown it
    mentions: list[Mention]
    status: Reading = NOTHING
    count: Reading = NOTHING
    unit: Mention | None = None
    doubt: str = ""  # about which thing it is


def read_findings(note: Note, findings: Findings, questions: Questions, taken: frozenset[int]) -> list[Finding]:
    """`taken` holds the words that are fields' values."""
    found = _grouped(note, findings, questions, taken)
    for finding in found:
        counts = list(_counts(note, finding, taken))
        finding.status = weigh(questions, f"Was {finding.name} found?", list(_statuses(note, finding, counts)))
        if finding.status.value != PRESENT:
            continue
        count = weigh(questions, f"What is the count for {finding.name}?", [NOTHING, *counts])
        if count.value == 0:
            finding.status = dataclasses.replace(count, value=ABSENT)
        else:
            finding.count = count
        if count.span:
            taken |= indexes_of(count.span)
            finding.unit = _unit(note, next(quantity for quantity in note.quantities if quantity.span == count.span))
    return found


def _grouped(note: Note, findings: Findings, questions: Questions, taken: frozenset[int]) -> list[Finding]:
    groups: dict[str, Finding] = {}
    clear = {mention.meanings[0] for mention in note.mentions if len(mention.meanings) == 1}
    previous: tuple[Mention, Finding] | None = None
    for mention in note.mentions:
        if not taken.isdisjoint(mention.span.indexes) and mention.unlisted:
            continue
        choice, doubt = mention.meanings[0], ""
        if len(mention.meanings) > 1:
            if clear.intersection(mention.meanings):
                continue  # a short way of naming something that the note names in full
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
    counted = max((count for count in counts if count.value), key=lambda count: count.score, default=NOTHING)
    support = counted.support if counted.score > 2 and counted.support else last.support
    scores = {
        PRESENT: max(min(counted.score, 5.0), 0.0) + (0.0 if last.explicit else 1.5),
        ABSENT: 0.0,
        UNCHECKED: -1.0,
    }
    scores[last.status] += (5.0 if last.status == ABSENT else 4.5) * last.explicit
    for status, answer in _ANSWERS.items():
        yield Candidate(status, answer, scores[status], None, support if status == PRESENT else last.support)


def _unit(note: Note, quantity: Quantity) -> Mention | None:
    """Its own, or that of its denominator: "9 of the 35 shelves"."""
    unit = unit_after(note, note.lexicon.count_units, quantity)
    if not unit and is_numerator(note, quantity):
        following = next(other for other in note.quantities if other.span.start >= quantity.span.end)
        unit = unit_after(note, note.lexicon.count_units, following)
    return unit


def _counts(note: Note, finding: Finding, taken: frozenset[int]) -> Iterator[Reading]:
    for quantity in note.quantities:
        if not taken.isdisjoint(quantity.numerals[-1].span.indexes) or quantity.value < 0:
            continue
        unit = _unit(note, quantity)
        mention = max(finding.mentions, key=lambda mention: _nearness(note, finding, mention.span, quantity))
        score = _nearness(note, finding, mention.span, quantity) + (3.0 if unit else 0.0)
        rate = english.RATE.match(note.words.phrase(quantity.span.end, quantity.span.end + 3))
        score += 1.0 * bool(rate or is_numerator(note, quantity)) - 6.0 * is_denominator(note, quantity)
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
    rivals = [other.span for other in (*note.mentions, *note.ignored) if other not in finding.mentions]
    score = 2.5 - 0.2 * len(gap) - (0.0 if follows else 1.0)
    score -= 6.0 * any(rival.start in gap for rival in rivals)
    score -= 2.5 * (words.sentence(span.start) != words.sentence(mention.start))
    score -= (0.5 if follows else 2.0) * (words.clause(span.start) != words.clause(mention.start))
    score -= 1.5 * any(
        other.span.start in gap and not is_of_another_time(note, other.span) for other in note.quantities
    )
    if not follows and _leads_into(note, span, mention):
        score += 3.5
    elif any(_leads_into(note, span, rival) for rival in rivals) and len(gap) > 1:
        score -= 4.0
    if not follows and any(
        0 <= span.start - rival.end <= 2 and words.clause(span.start).start <= rival.start for rival in rivals
    ):
        score -= 5.0
    return score + 2.0 * (
        follows
        and all(words.all[index].is_mark or words.keys[index] == "x" for index in gap)
        and words.sentence(span.start) == words.sentence(mention.start)
    )


def _leads_into(note: Note, number: Span, thing: Span) -> bool:
    """ "5 adult sharpshooters": only qualifiers stand between."""
    between = note.words.keys[number.end : thing.start]
    plain = all(key == "-" or (key.isalpha() and key not in english.FUNCTION_WORDS) for key in between)
    units = indexes_of(
        *(
            unit.span
            for unit in note.find(note.lexicon.count_units)
            if unit.spelling.endswith("s") and note.words.keys[unit.span.end - 1].endswith("s")
        )
    )
    return 0 <= thing.start - number.end <= 4 and plain and units.isdisjoint(range(number.end, thing.start))
