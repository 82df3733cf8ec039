"""Whether the words around a thing's name say that it was there, wasn't, or was not looked for."""

import itertools
from dataclasses import dataclass

from edgespec.reports.extraction.note import Note
from edgespec.reports.language import english
from edgespec.reports.language.terms import Mention
from edgespec.reports.language.words import Span
from edgespec.reports.record import ABSENT, PRESENT, UNCHECKED

_REACH_BEFORE, _REACH_AFTER = 11, 16
_HEDGE_REACH, _REACH_ALONG_LIST = 6, 30


@dataclass(frozen=True)
class Polarity:
    status: str
    explicit: bool  # False where presence is assumed only because the thing is named
    support: Span
    hedged: bool = False  # something near it may mean otherwise


def polarity(note: Note, mention: Mention) -> Polarity:
    words, group = note.words, coordinated(note, mention)
    others = [other.span for other in (*note.mentions_near(group, _REACH_AFTER), *note.ignored)]
    sentence = words.sentence(group.start)
    start = max(sentence.start, group.start - _REACH_BEFORE, *(s.end for s in others if s.end <= group.start))
    end = min(
        [_end_of_thought(note, group), group.end + _REACH_AFTER, *(s.start for s in others if s.start >= group.end)]
    )
    before, after = words.phrase(start, group.start), words.phrase(group.end, end)
    if end == group.end + _REACH_AFTER:
        after = after.removesuffix(" no")  # it leads whatever the reach cut off
    if any(span.start == end for span in others):
        # "thrips yes no mites": that "no" is the next thing's.
        for pattern in (english.UNCHECKED_BEFORE, english.ABSENT_BEFORE):
            if (found := pattern.search(after)) and not _answers_the_last(note, Span(group.end, end)):
                after = after[: found.start()].rstrip()
    if any(span.end == start for span in others) and _answers_the_last(note, Span(start, group.start)):
        before = ""

    def leading(offset: int) -> Span:
        return Span(group.start - len(before[offset:].split()), group.end)

    def trailing(offset: int) -> Span:
        return Span(group.start, min(end, group.end + len(after[:offset].split())))

    if found := english.UNCHECKED_BEFORE.search(before):
        return Polarity(UNCHECKED, True, leading(found.start()))
    if found := english.ABSENT_BEFORE.search(before):
        return Polarity(ABSENT, True, leading(found.start()))
    if found := english.PRESENT_AFTER.search(after):
        return Polarity(PRESENT, True, trailing(found.end()))
    if _denies_one_stage(note, Span(group.end, end)):
        return Polarity(PRESENT, True, Span(group.start, end))
    for status, pattern in ((UNCHECKED, english.UNCHECKED_AFTER), (ABSENT, english.ABSENT_AFTER)):
        if found := pattern.search(after):
            return Polarity(status, True, trailing(found.end()))
    near = words.phrase(max(start, words.clause(group.start).start), min(end, group.end + _HEDGE_REACH))
    is_doubted = any(_may_deny(note, at, group) for at in range(start, end) if at not in group.indexes)
    return Polarity(PRESENT, False, mention.span, is_doubted or bool(english.HEDGES.search(near)))


def _may_deny(note: Note, index: int, thing: Span) -> bool:
    """A negative in another clause is about that clause's own subject, if it has one: "leaking, won't start"."""
    if not english.NEGATIVES.fullmatch(note.words.keys[index]):
        return False
    clause = note.words.clause(index)
    has_subject = not note.recognised.isdisjoint(clause.indexes) or (not note.counts_things and note.free_in(clause))
    return clause.overlaps(thing) or not has_subject


def _denies_one_stage(note: Note, after: Span) -> bool:
    """As in "silverfish: no adults, some eggs"."""
    stages = [one.span.start for one in note.find(note.lexicon.stages) if one.span.start in after.indexes]
    denied = [note.words.key(start - 1) in ("no", "or", "nor") for start in stages]
    return any(denied) and not all(denied) and not english.ABSENT_AFTER.search(note.words.phrase(stages[-1], after.end))


def _end_of_thought(note: Note, group: Span) -> int:
    """The sentence's end; or the next one's, where that answers this one."""
    words = note.words
    sentence = words.sentence(group.end - 1)
    following = next((at for at in range(sentence.end, len(words)) if not words.all[at].is_mark), None)
    if following is None:
        return sentence.end
    asks = words.key(sentence.end) == "?" or english.LOOKING_FOR.search(words.phrase(sentence.start, group.start))
    answer = Span(following, words.sentence(following).end)
    denies = sentence.end == group.end and english.BARE_DENIAL.fullmatch(words.phrase(*answer))
    return answer.end if asks or denies else sentence.end


def _answers_the_last(note: Note, gap: Span) -> bool:
    """Whether a lone negative between two things follows the first, as in "mites 0 thrips 2"."""
    word = note.words.phrase(*gap)
    if word not in ("no", "zero"):
        return word in ("0", "nil")
    # These usually lead, unless the second thing has an answer of its own and nothing after that.
    starts = {other.span.start: other.span.end for other in note.mentions_near(gap, 9)}
    end = starts.get(gap.end, -1)
    return note.words.key(end) == "yes" or (note.words.key(end) == word and end + 1 not in starts)


def coordinated(note: Note, mention: Mention) -> Span:
    """The whole of "mites, thrips or scale", whose members share what is said of them."""
    spans = sorted(
        {
            mention.span,
            *(
                other.span
                for other in note.mentions_near(mention.span, _REACH_ALONG_LIST)
                if not other.span.overlaps(mention.span)
            ),
        }
    )
    gaps = [note.words.phrase(left.end, right.start) for left, right in itertools.pairwise(spans)]
    first = last = spans.index(mention.span)
    while first > 0 and english.JOINING.fullmatch(gaps[first - 1]):
        first -= 1
    while last < len(gaps) and english.JOINING.fullmatch(gaps[last]):
        last += 1
    if set(gaps[first:last]) == {","} and last - first == 1:
        return mention.span  # "no mites, thrips on the tips"
    return spans[first].joined(spans[last])
