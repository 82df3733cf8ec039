"""Which of a note's numbers could count a thing, and how well each fits."""

import dataclasses
from collections.abc import Iterator

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.quantities import Quantity
from edgespec.reports.extraction.surroundings import (
    denominator_of,
    is_denominator,
    is_examined,
    is_of_another_time,
    is_supposed,
    is_total,
    led_thing,
    measures_something_else,
    stage_of,
    unit_of_count,
)
from edgespec.reports.extraction.weighing import NOTHING, Candidate, Reading
from edgespec.reports.language import english
from edgespec.reports.language.numerals import format_number, tidy_number
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span

COUNT_REACH = 30  # words
_MOST_MENTIONS = 8  # of one thing, beside which its count is sought
# A second count of one thing has to fit this well, and any count this well to be put to the model.
_SECOND_SCORE, _LEAST_SCORE = 2.5, -4.0


def quantity_of(note: Note, count: Reading) -> Quantity:
    return next(quantity for quantity in note.quantities if quantity.span == count.span)


def no_count(note: Note, own: list[Mention]) -> Reading:
    """Likelier where the note says that it didn't count, before any number or other thing."""
    for start in (mention.span.end for mention in own):
        after = Span(start, start)
        stops = [one.span.start for one in note.quantities_near(after, 14)]
        stops += [one.span.start for one in note.mentions_near(after, 14)]
        if english.UNCOUNTED.search(note.words.phrase(start, min([start + 14, *(at for at in stops if at >= start)]))):
            return dataclasses.replace(NOTHING, score=3.0)
    return NOTHING


def count_candidates(note: Note, own: list[Mention], taken: frozenset[int]) -> Iterator[Reading]:
    """`own` are the thing's mentions."""
    near: dict[Quantity, list[Mention]] = {}
    for mention in own[:_MOST_MENTIONS]:
        for quantity in note.quantities_near(mention.span, COUNT_REACH):
            near.setdefault(quantity, []).append(mention)
    for quantity, mentions in near.items():
        if (
            not taken.isdisjoint(quantity.numerals[-1].span.indexes)
            or quantity.value < 0
            or is_examined(note, quantity)
        ):
            continue
        unit = unit_of_count(note, quantity)
        nearness = {mention: _nearness(note, own, mention.span, quantity) for mention in mentions}
        mention = max(mentions, key=nearness.__getitem__)
        score = nearness[mention]
        if led := led_thing(note, quantity):
            score = max(score, 2.5) if led in own else score - 9.0
        score += 3.0 * bool(unit)
        rate = english.RATE.match(note.words.phrase(quantity.span.end, quantity.span.end + 3))
        score += 1.0 * bool(rate or denominator_of(note, quantity)) - 6.0 * is_denominator(note, quantity)
        score += 2.0 * is_total(note, quantity)
        score -= 6.0 * is_of_another_time(note, quantity.span) + 4.0 * is_supposed(note, quantity.span.start)
        if not (unit and unit.span.start == quantity.span.end):
            score -= 9.0 * measures_something_else(note, quantity)
        if note.words.phrase(*quantity.span) in ("one", "a single") and not unit:
            score -= 3.0
        after = quantity.span.end + (note.words.key(quantity.span.end) in ("more", "%"))
        if (
            note.is_free(after)
            and (not unit or unit.span.end == after)
            and not _leads_into(note, quantity.span, mention.span)
            and not (note.words.key(quantity.span.start - 1) == "on" and unlisted_unit(note, quantity))
        ):
            score -= 2.0 if unit or singular(note.words.keys[after]) == note.words.keys[after] else 4.0  # "2 releases"
        support = quantity.span.joined(mention.span).joined(unit.span if unit else mention.span)
        if score >= _LEAST_SCORE:
            value, doubt = quantity.value, quantity.numerals[-1].doubt
            doubt = doubt or ("" if unit else _bare_doubt(note, quantity, mention))
            yield Candidate(tidy_number(value), format_number(value), score, quantity.span, support, doubt)


def unlisted_unit(note: Note, quantity: Quantity) -> Span | None:
    """A plural that the template doesn't know, as in "on 6 crates"."""
    key, end = note.words.key(quantity.span.end), quantity.span.end
    return Span(end, end + 1) if note.is_free(end) and singular(key) != key else None


def _bare_doubt(note: Note, quantity: Quantity, mention: Mention) -> str:
    """A number with no unit may belong to the words before it: "in case 2", "threw out 12"."""
    words, (start, end) = note.words, quantity.span
    clause = words.clause(start)
    is_label = words.key(start - 2) in ("on", "in", "at") and not note.is_free(end) and words.key(start - 1).isalpha()
    is_apart = not clause.overlaps(mention.span) and end == clause.end and note.free_in(Span(clause.start, start))
    is_doubtful = start > mention.span.end and ((is_label and start - 1 not in note.things) or is_apart)
    return f'"{words.quote(Span(max(clause.start, start - 2), end))}" may not be its count' * bool(is_doubtful)


def rival_sets(note: Note, own: list[Mention], counts: list[Reading], limited: set[str]) -> list[list[Reading]]:
    """The candidates for each of a thing's findings. `limited` are the units in which it has thresholds.

    Counts of adults and of nymphs are no rivals, nor are counts in two units that each matter.
    """
    strong = [count for count in counts if count.score >= _SECOND_SCORE and _is_about(note, count)]
    by_stage: dict[str, list[Reading]] = {}
    by_unit: dict[str, list[Reading]] = {}
    for count in strong:
        quantity = quantity_of(note, count)
        if stage := stage_of(note, quantity.span):
            by_stage.setdefault(stage.spelling, []).append(count)
        if unit := unit_of_count(note, quantity):
            by_unit.setdefault(unit.meanings[0], []).append(count)
    if len(by_stage) > 1:
        return list(by_stage.values())
    named_apart = {next(m for m in own if m.span.overlaps(c.support or m.span)) for c, *_ in by_unit.values()}
    return list(by_unit.values()) if len(by_unit) > 1 and (limited or len(named_apart) > 1) else [counts]


def _is_about(note: Note, count: Reading) -> bool:
    """Whether no word between the thing and the number could name something else."""
    return count.support is not None and len(note.free_in(count.support)) < 2


def _nearness(note: Note, own: list[Mention], mention: Span, quantity: Quantity) -> float:
    words, span = note.words, quantity.span
    follows = span.start >= mention.end
    gap = range(mention.end, span.start) if follows else range(span.end, mention.start)
    things = (*note.mentions_near(span.joined(mention), 4), *note.ignored)
    rivals = [other.span for other in things if other not in own]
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
    clause = words.clause(span.start)
    if mention.start not in clause.indexes and any(rival.start in clause.indexes for rival in rivals):
        score -= 10.0 if any(rival.end == clause.end for rival in rivals) else 4.0
    if len(gap) > 1 and any(_leads_into(note, span, rival) for rival in rivals):
        score -= 4.0
    if follows:
        only_marks = all(words.all[index].is_mark or words.keys[index] == "x" for index in gap)
        return score + 2.0 * (only_marks and same_sentence)
    follows_a_rival = any(0 <= span.start - rival.end <= 2 and clause.start <= rival.start for rival in rivals)
    # In "seventeen booklouse nymphs four per shelf", the count is the number after.
    later = note.quantity_after(mention.end)
    has_its_own = later is not None and later.span.start - mention.end <= 1 and words.key(mention.end).isalnum()
    score += 2.0 * ((span.start, mention.end) == clause)  # "3 shelves mould"
    return score - 1.0 + 3.5 * (_leads_into(note, span, mention) and not has_its_own) - 5.0 * follows_a_rival


def _leads_into(note: Note, number: Span, thing: Span) -> bool:
    """Whether only qualifiers stand between, as in "5 adult silverfish". A plural is the number's own unit."""
    between = note.words.keys[number.end : thing.start]
    plain = (
        key == "-" or (key.isalpha() and key not in english.FUNCTION_WORDS and singular(key) == key) for key in between
    )
    return 0 <= thing.start - number.end <= 4 and all(plain)
