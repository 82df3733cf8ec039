"""Reading the things that a note names: whether each was there, and how many."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from edgespec.errors import InputError
from edgespec.reports.extraction.bearers import may_qualify_a_thing
from edgespec.reports.extraction.counts import COUNT_REACH, count_candidates, no_count, quantity_of, rival_sets
from edgespec.reports.extraction.note import Note, indexes_of
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.extraction.quantities import Quantity
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.surroundings import around, is_withdrawn
from edgespec.reports.extraction.weighing import DECISIVE_LEAD, NOTHING, Candidate, Reading, weigh
from edgespec.reports.language import english
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span, fold
from edgespec.reports.record import ABSENT, PRESENT, UNCHECKED
from edgespec.reports.template import OTHER, Findings

_ANSWERS = {PRESENT: "yes", ABSENT: "no", UNCHECKED: "not checked"}
MAX_FINDINGS = 40


@dataclass
class Finding:
    choice: str
    name: str  # as the model is shown it
    mentions: list[Mention]
    status: Reading = NOTHING
    count: Reading = NOTHING
    quantity: Quantity | None = None
    doubt: str = ""  # about which thing it is


def read_findings(note: Note, findings: Findings, questions: Questions, taken: frozenset[int]) -> list[Finding]:
    """`taken` holds the words that are other values. One number serves one value."""
    things, found = _grouped(note, findings, questions, taken), []
    if len(things) > MAX_FINDINGS:
        raise InputError(f"the note names {len(things)} things, and a report holds {MAX_FINDINGS}; split the note")
    for thing in things:
        counts = list(count_candidates(note, thing.mentions, taken)) if findings.units else []
        thing.status = weigh(questions, f"Was {thing.name} found?", list(_statuses(note, thing, counts)))
        if thing.status.value != PRESENT:
            found.append(thing)
            continue
        limited = {one.unit for one in findings.thresholds if one.item == thing.choice and one.unit}
        sets = rival_sets(note, thing.mentions, counts, limited)
        for rivals in sets:
            uncounted = [no_count(note, thing.mentions)] if len(sets) == 1 else []
            count = weigh(questions, f"What is the count for {thing.name}?", [*uncounted, *rivals])
            found.append(_counted(note, thing, count))
            taken |= indexes_of(count.span) if count.span else frozenset()
    return found


def _counted(note: Note, thing: Finding, count: Reading) -> Finding:
    quantity = quantity_of(note, count) if count.span else None
    if count.value == 0 and not (quantity and quantity.bound):
        return dataclasses.replace(thing, status=dataclasses.replace(count, value=ABSENT), quantity=quantity)
    return dataclasses.replace(thing, count=count, quantity=quantity)


def _grouped(note: Note, findings: Findings, questions: Questions, taken: frozenset[int]) -> list[Finding]:
    groups: dict[str, Finding] = {}
    clear = {mention.meanings[0] for mention in note.mentions if len(mention.meanings) == 1}
    previous: tuple[Mention, Finding] | None = None
    for mention in note.mentions:
        if mention.unlisted and taken.issuperset(mention.span.indexes):
            continue
        if is_withdrawn(note, mention.span) and any(
            0 < m.span.start - mention.span.end < 9 for m in note.mentions_near(mention.span, 9)
        ):
            continue
        # A word with two meanings may be a short way of naming something that the note names in full.
        meanings = [meaning for meaning in mention.meanings if meaning in clear] or mention.meanings
        choice, doubt = meanings[0], mention.doubt
        if may_qualify_a_thing(note, mention.span):
            doubt = f'"{note.words.quote(Span(mention.span.start, mention.span.end + 1))}" may not be about a person'
        if len(meanings) > 1:
            if choice in clear:
                continue
            options = [Candidate(meaning, meaning, 0.0) for meaning in mention.meanings]
            written = note.words.quote(mention.span)
            choice = weigh(questions, f'Which {findings.noun} is meant by "{written}"?', options).value
            doubt = f'"{written}" could be {" or ".join(mention.meanings)}'
        name = note.plain(mention.span) if choice == OTHER or not note.counts_things else choice
        key = singular(fold(name)) if choice == OTHER else choice
        if previous and choice == OTHER == previous[1].choice and _renames(note, previous[0], mention):
            finding = previous[1]
        else:
            same = next(
                (
                    known
                    for known in groups
                    if choice == OTHER and known.endswith(f" {key}") and known not in findings.choices
                ),
                key,
            )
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
    if not note.counts_things:  # a fault that was found and then mended is still a finding
        last = next((one for one in said if one.status == PRESENT and not one.hedged), last)
    # "I thought it was on one shelf, but no mould": a count before the last denial is no evidence.
    since = last.support.start if last.explicit and last.status != PRESENT else 0
    standing = [count for count in counts if count.value and count.span and count.span.start >= since]
    counted = max(standing, key=lambda count: count.score, default=NOTHING)
    support = counted.support if counted.score > 2 and counted.support else around(note, last.support)
    scores = {PRESENT: max(min(counted.score, 5.0), 0.0), ABSENT: 0.0, UNCHECKED: -1.0}
    is_hedged = not last.explicit and all(one.hedged for one in said)
    scores[last.status] += 1.5 if is_hedged else DECISIVE_LEAD
    after = note.words.phrase(last.support.end, last.support.end + COUNT_REACH)
    if last.explicit and last is not said[-1] and not said[-1].hedged and english.RETRACTION.search(after):
        scores[PRESENT] += 5.0
    near = note.words.phrase(*around(note, finding.mentions[-1].span))
    # Beside a count, the doubt is about the number, unless it leads the name: "possible woodworm in 2 shelves".
    is_led = english.UNSURE.fullmatch(note.words.key(finding.mentions[-1].span.start - 1))
    doubt = "the note is unsure of this" if is_led or (english.UNSURE.search(near) and counted.score < 2) else ""
    for status, answer in _ANSWERS.items():
        is_present = status == PRESENT
        yield Candidate(
            status, answer, scores[status], None, support if is_present else last.support, doubt * is_present
        )
