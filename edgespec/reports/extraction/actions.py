"""What a note says was done or applied, with its rate and its interval."""

from collections.abc import Iterator

from edgespec.reports.extraction.note import Note, indexes_of
from edgespec.reports.extraction.polarity import coordinated, polarity
from edgespec.reports.extraction.prompt import ACTIONS_QUESTION
from edgespec.reports.extraction.quantities import Quantity
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.surroundings import measure_after, unit_of_count
from edgespec.reports.language import english
from edgespec.reports.language.measures import dimension
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span

# A longer clause was dictated, and says several things.
_LONGEST_CLAUSE = 16
_MOST_WORDS, _TARGET_REACH = 8, 8
_LEAST_CHANCE = 0.3


def _work_words(note: Note) -> list[int]:
    words, treatments = note.words, {one.span.start for one in note.find(note.lexicon.treatments) if not one.misspelt}

    def is_order(index: int) -> bool:
        before = words.key(index - 1)
        opens = not before.isalnum() or before in ("and", "to", "please")
        has_object = words.key(index + 1).isalnum() and words.key(index + 1) not in ("for", "of")
        return words.keys[index] in english.ORDERS and opens and has_object

    def is_suffered(index: int) -> bool:
        """ "He was sprayed" is what befell someone."""
        return (
            words.key(index - 2) in english.PEOPLE
            and words.key(index - 1) in ("was", "got")
            and words.keys[index] != "treated"
        )

    return [
        index
        for index, key in enumerate(words.keys)
        if index not in note.things and index not in note.headers and not is_suffered(index)
        if english.WORK.fullmatch(key) or is_order(index) or (index in treatments and index - 1 not in note.things)
    ]


def is_target(note: Note, mention: Mention) -> bool:
    """Whether a thing is named only as what a treatment or a warning is for: "fogged against silverfish"."""
    words, group = note.words, coordinated(note, mention)
    count = note.quantity_after(group.end)
    if count and count.span.start - group.end <= 4 and unit_of_count(note, count):
        return False
    is_foreseen = english.FORESEEN.search(words.phrase(group.start - 4, group.start))
    if is_foreseen or singular(words.key(group.end)) in english.NAMED_FOR:
        return not polarity(note, mention).explicit
    lead = group.start - 1 - (words.key(group.start - 1) == "the")
    if words.key(lead) not in ("for", "against", "prevent"):
        return False
    start = max(words.clause(lead).start, lead - _TARGET_REACH)
    if english.LOOKING_FOR.search(words.phrase(max(start, lead - 3), group.start)):
        return False
    work = _work_words(note)
    is_treated = any(at in work or words.keys[at] in ("spray", "spraying", "treat") for at in range(start, lead))
    return is_treated or words.key(lead) != "for"


def listed_actions(note: Note) -> list[Span]:
    """Those told in a common verb of work, or in one of the template's treatments."""
    return _merged([span for index in _work_words(note) if (span := _action_at(note, Span(index, index + 1)))])


def quoted_actions(note: Note, questions: Questions, taken: frozenset[int]) -> list[Span]:
    """Those that the model finds in the clauses that nothing else accounts for."""
    unread = [one for one in note.clauses() if note.free_in(one) and taken.isdisjoint(one.indexes)]
    barred = frozenset(range(len(note.words))) - indexes_of(*unread)
    phrases = {span: note.plain(span) for span in note.phrases(_MOST_WORDS, barred) if note.free_in(span)}
    quotes = [quote for quote in questions.quotes(ACTIONS_QUESTION, phrases) if quote.chance >= _LEAST_CHANCE]
    return _merged([span for quote in quotes if (span := _action_at(note, quote.span))])


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and merged[-1].overlaps(span):
            merged[-1] = merged[-1].joined(span)
        else:
            merged.append(span)
    return merged


def _action_at(note: Note, seed: Span) -> Span | None:
    """Its clause, and those after it that give only a rate or an interval. None if it has yet to be done."""
    words = note.words
    start, end = note.trimmed(words.clause(seed.start))
    if end - start > _LONGEST_CLAUSE and note.counts_things:
        values = note.recognised
        start = max([start, seed.start - 2, *(at + 1 for at in values if at < seed.start)])
        end = min([end, seed.end + _LONGEST_CLAUSE, *(at for at in values if at >= seed.end)])
    if english.NOT_YET.search(words.phrase(max(start, seed.start - 5), min(end, seed.end + 2))):
        return None
    if english.CONDITION.search(words.phrase(start, seed.start)):
        return None
    for clause in (one for one in note.clauses() if one.start >= end):
        is_detail = _rates(note, clause) or _intervals(note, clause)
        is_apart = words.sentence(clause.start) != words.sentence(end - 1)
        if not is_detail or not note.things.isdisjoint(clause.indexes) or (is_apart and not _intervals(note, clause)):
            break
        end = clause.end + (words.key(clause.end) == ")")
    return Span(start, end) if start < end else None


def _measured(note: Note, span: Span) -> Iterator[tuple[Quantity, Span, str]]:
    """Each number with a unit of measure or a percent sign, the two together, and what they measure."""
    for quantity in note.quantities_near(span, 0):
        end = quantity.span.end + (note.words.key(quantity.span.end) == "-")
        end += note.words.phrase(end, end + 2) == "fl oz"
        unit = Span(end, end + 1) if note.words.key(end) == "%" else measure_after(note, end)
        if unit and span.start <= quantity.span.start < span.end:
            yield quantity, quantity.span.joined(unit), dimension(note.words.phrase(*unit)) or "share"


def _rates(note: Note, span: Span) -> list[Span]:
    rates = []
    for _, amount, measured in _measured(note, span):
        end = amount.end
        if (measured in ("mass", "volume", "share") and note.words.key(end) != "of") or measured in ("mass", "volume"):
            if note.words.key(end) in ("/", "per", "a", "an") and note.words.key(end + 1).isalnum():
                end += 2 + (end + 1 in note.numbers)
            rates.append(Span(amount.start, min(end, len(note.words))))
    return rates


def _intervals(note: Note, span: Span) -> list[Span]:
    intervals: list[Span] = []
    for _, amount, measured in _measured(note, span):
        clause = note.trimmed(note.words.clause(amount.start))
        floor = max([clause.start, amount.start - 6, *(one.end for one in intervals)])
        before, after = (
            note.words.phrase(floor, amount.start),
            note.words.phrase(amount.end, min(clause.end, amount.end + 3)),
        )
        if measured == "time" and (found := english.INTERVAL.search(before)):
            intervals.append(Span(amount.start - len(before[found.start() :].split()), amount.end))
        elif measured == "time" and (found := english.INTERVAL.search(after)):
            intervals.append(Span(amount.start, amount.end + len(after[: found.end()].split())))
    return intervals


def amounts_in(note: Note, actions: list[Span]) -> frozenset[int]:
    """The words of their rates and intervals, which are no other value's."""
    return indexes_of(*(one for span in actions for one in (*_rates(note, span), *_intervals(note, span))))


def action_entry(note: Note, span: Span) -> dict[str, str | None]:
    rate, interval = (
        note.words.quote(found[0].joined(found[-1])) if found else None
        for found in (_rates(note, span), _intervals(note, span))
    )
    return {"quote": note.words.quote(span), "rate": rate, "interval": interval}
