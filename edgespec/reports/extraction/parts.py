"""Splitting a note that covers several blocks, machines or the like."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from edgespec.reports.extraction.names import is_bare_code, name_candidates
from edgespec.reports.extraction.note import Note, indexes_in
from edgespec.reports.extraction.weighing import Candidate, Reading
from edgespec.reports.language.words import Span, fold
from edgespec.reports.template import Field

MAX_PARTS = 30
_LEAST_SCORE = 5.0
# A name after one of these is only pointed at.
_POINTING = frozenset(
    ["from", "than", "like", "near", "beside", "towards", "toward", "to", "by", "as", "into", "of", "unlike"]
)
_LINKS = frozenset([",", "and", "&", "+"])


class Section(NamedTuple):
    name: str
    evidence: str
    text: str  # with the note's opening, which all share
    doubt: str


def split_note(note: Note, field: Field) -> list[Section]:
    """Empty if the note is about only one."""
    words, labels = note.words, _labels(note, field)
    if len({fold(str(one.value)) for group in labels for one in group}) < 2:
        return []
    spans = [group[0].support or Span(0, 0) for group in labels]
    starts = [_start(note, span, before) for span, before in zip(spans, [None, *spans], strict=False)]
    # "Mould on 2 shelves, room 3. Dust, room 5" puts each name last.
    trails = any(index < starts[0] for index in note.things) and note.things.isdisjoint(
        range(spans[-1].end, len(words))
    )
    if trails:
        starts = [0, *(words.clause(span.start).end for span in spans[:-1])]
    opening = words.text[: words.all[starts[0]].offset]
    is_unclear = trails or any(index < starts[0] for index in note.things)
    doubt = "it is unclear which part of the note is about this one" if is_unclear else ""
    offsets = [*(words.all[min(start, len(words) - 1)].offset for start in starts), len(words.text)]
    sections: dict[str, Section] = {}
    for group, start, end in zip(labels, offsets, offsets[1:], strict=False):
        for label in group:
            name, evidence = (
                str(label.value),
                words.quote((label.support or Span(0, 0)).joined(group[0].support or Span(0, 0))),
            )
            known = sections.get(fold(name), Section(name, evidence, opening, doubt or label.doubt))
            sections[fold(name)] = known._replace(text=known.text + words.text[start:end])
    return list(sections.values())


def _labels(note: Note, field: Field) -> list[list[Reading]]:
    """The names that stand beside a cue, in groups such as "rooms 3 and 5"."""
    words, groups = note.words, list[list[Reading]]()
    candidates = list(name_candidates(note, field, note.calendar))
    cued = [one for one in candidates if one.score >= _LEAST_SCORE and one.support != one.span]
    if not note.cues[field.key]:
        return [[one] for one in _opening_codes(note, field, candidates)]
    kept: list[Reading] = []
    for one in sorted(cued, key=lambda one: -one.score):
        if one.support and not any(other.support and other.support.overlaps(one.support) for other in kept):
            kept.append(one)
    for one in sorted(kept, key=lambda one: one.span or Span(0, 0)):
        start, end = one.support or Span(0, 0)
        if words.key(start - 1 - (words.key(start - 1) == "the")) in _POINTING and groups:
            continue
        first = groups[0][0].support if groups else None
        if first and not _is_alike(note, field, first, Span(start, end)):
            continue
        group, is_plural = [one], words.key(start).endswith("s")
        while is_plural and words.key(end) in _LINKS and (more := _code_at(note, end + 1)):
            group.append(Candidate(words.quote(more), "", 0.0, more, more))
            end = more.end
        last = groups[-1][-1].support if groups else None
        if last and words.phrase(last.end, start) in _LINKS - {","}:
            groups[-1] += group
        else:
            groups.append(group)
    return groups


def _opening_codes(note: Note, field: Field, candidates: list[Reading]) -> Iterator[Reading]:
    """Codes that each open a sentence, as in "B3: mould. B4: none"."""
    initials = {fold(cue[0]) for cue in field.cues or (field.label,)}
    for one in candidates:
        if one.span and is_bare_code(note, one.span) and one.span.start in (at for at, _ in note.sentences()):
            doubt = f'"{one.value}" may name something else' * (fold(one.value[0]) not in initials)
            yield dataclasses.replace(one, doubt=doubt)


def _is_alike(note: Note, field: Field, first: Span, second: Span) -> bool:
    """ "Van 7, serial 4410" names one machine twice. "Van 7 ... Crane 2" names two."""
    cues = [next(cue for cue in note.cues[field.key] if cue.span.overlaps(span)) for span in (first, second)]
    are_kinds = all(cue.span.start in indexes_in(*note.choices.values()) for cue in cues)
    are_apart = note.words.sentence(first.start) != note.words.sentence(second.start)
    return cues[0].spelling == cues[1].spelling or (are_kinds and are_apart)


def _code_at(note: Note, start: int) -> Span | None:
    end = start + 1
    while end < len(note.words) and not note.starts_a_word(end):
        end += 1
    has_unit = end in note.units_by_start(note.lexicon.count_units)
    return Span(start, end) if not note.numbers.isdisjoint(range(start, end)) and not has_unit else None


def _start(note: Note, label: Span, before: Span | None) -> int:
    """As far back as its sentence, its clause or itself, whichever first leaves out the name before."""
    around = (note.words.sentence(label.start), note.words.clause(label.start))
    return next((span.start for span in around if before is None or span.start >= before.end), label.start)
