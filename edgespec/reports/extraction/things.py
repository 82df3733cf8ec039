"""Which things a note names. The model lists them by quoting it, and the template's terms say what they are."""

import dataclasses
import math
from collections.abc import Iterator

from edgespec.reports.extraction.actions import is_target
from edgespec.reports.extraction.note import Note, indexes_in
from edgespec.reports.extraction.prompt import english_question, kind_question, list_question
from edgespec.reports.extraction.questions import Questions, Quote
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span
from edgespec.reports.template import OTHER, Findings

_MOST_NAME_WORDS, _MOST_CONDITION_WORDS = 4, 7
# How sure the model must be that an unlisted thing belongs: to record it, and to do so with no flag.
_LEAST_CHANCE, _SURE_CHANCE = 0.3, 0.5
_LEAST_TRANSLATION_CHANCE = 0.4
_JOINING = ("and", "or", "&", "+")


def name_things(note: Note, findings: Findings, questions: Questions) -> None:
    """Add what the model lists to the note's mentions, and drop what is named only as a treatment's target."""
    mentions = list(note.mentions)
    for quote in _listed(note, findings, questions):
        for span in _names_in(note, quote.span) if note.counts_things else _condition_in(note, quote.span):
            known = [at for at, mention in enumerate(mentions) if mention.span.overlaps(span)]
            if len(known) == 1 and mentions[known[0]].meanings == (OTHER,) and note.counts_things:
                mentions[known[0]] = _widened(note, mentions[known[0]], span)
            elif not known and _is_new(note, span, mentions):
                mentions += _checked(note, findings, questions, span)
    note.rename(mentions)
    note.rename([mention for mention in mentions if not is_target(note, mention)])


def _listed(note: Note, findings: Findings, questions: Questions) -> list[Quote]:
    words = note.words
    if not note.free_in(Span(0, len(words))) and not any(map(english.NEGATIVES.fullmatch, words.keys)):
        return []
    barred = note.calendar | indexes_in(note.ignored, note.find(note.lexicon.signs), note.find(note.lexicon.treatments))
    if note.counts_things:
        spans = [span for span in note.phrases(_MOST_NAME_WORDS, barred | note.numbers) if _opens_a_name(note, span)]
    else:
        spans = list(note.phrases(_MOST_CONDITION_WORDS, barred, frozenset("/&")))
    if not any(map(note.free_in, spans)) and note.counts_things:
        return []
    question = findings.question or list_question(findings.noun)
    return questions.quotes(question, {span: note.plain(span) for span in spans}, [one.span for one in note.mentions])


def _opens_a_name(note: Note, span: Span) -> bool:
    return note.words.keys[span.start] not in english.FUNCTION_WORDS and (
        bool(note.free_in(span)) or not note.things.isdisjoint(span.indexes)
    )


def _names_in(note: Note, quote: Span) -> Iterator[Span]:
    """The bare names: "carpet beetle" of "carpet beetle grubs in the spines", and both of "mould and dust"."""
    words, start = note.words, quote.start
    while start < quote.end:
        stop = next((at for at in range(start, quote.end) if words.keys[at] in english.FUNCTION_WORDS), quote.end)
        first, end = start, stop
        while first < end and _is_padding(note, first) and first not in indexes_in(note.find(note.lexicon.count_units)):
            first += 1
        while first < end and _is_padding(note, end - 1):
            end -= 1
        if first < end:
            yield Span(first, end)
        if words.key(stop) not in _JOINING:
            return
        start = stop + 1


def _is_padding(note: Note, index: int) -> bool:
    key = note.words.keys[index]
    is_vague = singular(key) in english.ANY_FINDING or english.SEVERITY.fullmatch(key)
    return index not in note.things and bool(is_vague or not note.is_free(index))


def _condition_in(note: Note, quote: Span) -> Iterator[Span]:
    """With the few words before it in its clause, which hold its subject or its "not", but with no machine's name."""
    words, clause = note.words, note.trimmed(note.words.clause(quote.start))
    start, end = quote
    if not note.things.isdisjoint(quote.indexes):
        return
    if start - clause.start <= 3 and not any(
        words.all[at].is_mark or at in note.things for at in range(clause.start, start)
    ):
        start = clause.start
    elif english.NEGATIVES.fullmatch(words.key(start - 1)):
        start -= 1
    start = max(
        [start, *(at + 1 for at in range(start, quote.end - 1) if at in note.numbers and at - 1 in note.recognised)]
    )
    while start < quote.start and (english.WORK.fullmatch(words.keys[start]) or words.keys[start] in english.ORDERS):
        start = quote.start
    is_telling = english.NEGATIVES.search(words.phrase(start, end)) or note.free_in(Span(start, end))
    is_vague = words.key(start) == "no" and all(
        singular(key) in english.ANY_FINDING for key in words.keys[start + 1 : end]
    )
    is_work = english.WORK.fullmatch(words.key(start)) or words.key(start) in english.ORDERS
    is_sound = words.key(clause.end - 1) in english.SOUND and not english.NEGATIVES.search(words.phrase(*clause))
    if is_telling and end > start and not (is_vague or is_work or is_sound):
        yield Span(start, end)


def _widened(note: Note, mention: Mention, quoted: Span) -> Mention:
    """The template knows "scale", and the note's "San Jose scale" says more."""
    span = Span(min(quoted.start, mention.span.start), mention.span.end)
    return mention if span == mention.span else dataclasses.replace(mention, span=span, unlisted=True)


def _is_new(note: Note, span: Span, mentions: list[Mention]) -> bool:
    """Words close beside another thing in its clause only describe it: "mould stains", "hose split and leaking"."""
    words = note.words
    for other in (mention.span for mention in mentions if words.clause(mention.span.start) == words.clause(span.start)):
        gap = words.keys[min(span.end, other.end) : max(span.start, other.start)]
        if len(gap) <= 3 and not (gap and (gap[0] in _JOINING or english.NEGATIVES.search(" ".join(gap)))):
            return not note.numbers.isdisjoint(range(min(span.end, other.end), max(span.start, other.start)))
    return True


def _checked(note: Note, findings: Findings, questions: Questions, span: Span) -> Iterator[Mention]:
    written, meaning = note.words.quote(span), OTHER
    if note.language != ENGLISH and findings.choices:
        scores = questions.likelihoods(english_question(written), [*findings.choices])
        if math.exp(max(scores)) >= _LEAST_TRANSLATION_CHANCE:
            meaning = [*findings.choices][scores.index(max(scores))]
    is_checked = meaning == OTHER and (note.counts_things or span.end - span.start == 1)
    chance = questions.chance_of_yes(kind_question(note.plain(span), findings.noun)) if is_checked else 1.0
    doubt = f'the template does not list "{written}", which may be no {findings.noun}' if chance < _SURE_CHANCE else ""
    if not note.counts_things and note.words.key(span.start) == "no":
        doubt = f'"{written}" is read as a {findings.noun}, but may mean that there was none'
    if chance >= _LEAST_CHANCE:
        yield Mention(span, (meaning,), written, unlisted=True, doubt=doubt)
