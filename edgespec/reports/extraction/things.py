"""Which things a note names. The model lists them by quoting it, and the template's terms say what they are."""

import dataclasses
import math
from collections.abc import Iterator

from edgespec.reports.extraction.actions import is_target
from edgespec.reports.extraction.note import Note, indexes_in
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.extraction.prompt import english_question, kind_question, list_question, with_article
from edgespec.reports.extraction.questions import Questions, Quote
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span, Words
from edgespec.reports.record import PRESENT
from edgespec.reports.template import OTHER, Findings

_MOST_NAME_WORDS, _MOST_CONDITION_WORDS, _MOST_LEADING = 4, 7, 3
# The model's chance of "yes" to whether a thing is of the template's kind. A small one says it too readily.
_LEAST_KIND, _SURE_KIND, _LIKELY_KIND, _CERTAIN_KIND = 0.3, 0.6, 0.9, 0.96
# Its chance of beginning a quote so if it were free. It pads a list, so what it adds to one must be likelier.
_SURE_QUOTE, _FURTHER_QUOTE = 0.15, 0.5
_LEAST_TRANSLATION_CHANCE = 0.4
# A note on the subject mostly names something. In nats.
_URGE_TO_NAME_ONE = 2.0
_JOINING = ("and", "or", "&", "+")


def name_things(note: Note, findings: Findings, questions: Questions) -> list[str]:
    """Add what the model lists to the note's mentions, and drop what is named only as a treatment's target.

    Return the doubts about what was left out.
    """
    mentions, doubts = list(note.mentions), list[str]()
    for quote in _listed(note, findings, questions):
        for span in _names_in(note, quote.span) if note.counts_things else _condition_in(note, quote.span):
            known = [at for at, mention in enumerate(mentions) if mention.span.overlaps(span)]
            if len(known) == 1 and mentions[known[0]].meanings == (OTHER,) and note.counts_things:
                mentions[known[0]] = _widened(note, mentions[known[0]], span)
            elif not known and _is_new(note, span, mentions):
                mention, is_kept = _checked(note, findings, questions, Quote(span, quote.chance), bool(mentions))
                mentions += [mention] * is_kept
                doubts += [mention.doubt] * (not is_kept)
    note.rename(mentions)
    note.rename([mention for mention in mentions if not is_target(note, mention)])
    return doubts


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
    phrases, expected = {span: note.plain(span) for span in spans}, [one.span for one in note.mentions]
    return questions.quotes(question, phrases, expected, urge=0 if expected else _URGE_TO_NAME_ONE)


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
        while first < end and _is_padding(note, end - 1) and not _ends_a_name(note, end - 1):
            end -= 1
        if first < end:
            yield Span(first, end)
        if words.key(stop) not in _JOINING:
            return
        start = stop + 1


def _ends_a_name(note: Note, index: int) -> bool:
    """A unit in the singular counts nothing, so it belongs to the name, as in "brown spot"."""
    key, lexicon = note.words.keys[index], note.lexicon
    is_unit = index in indexes_in(note.find(lexicon.count_units)) - indexes_in(note.find(lexicon.stages))
    return is_unit and key == singular(key) and note.is_free(index - 1)


def _is_padding(note: Note, index: int) -> bool:
    key = note.words.keys[index]
    is_vague = singular(key) in english.ANY_FINDING or english.SEVERITY.fullmatch(key)
    is_creature = singular(key) in ("caterpillar", "grub") and note.is_free(index - 1)
    return (
        index not in note.things
        and not is_creature
        and bool(is_vague or key in english.LABELS or not note.is_free(index))
    )


def _condition_in(note: Note, quote: Span) -> Iterator[Span]:
    """With the few words before it in its clause, which hold its subject or its "not", but with no machine's name."""
    words, clause = note.words, note.trimmed(note.words.clause(quote.start))
    start = quote.start
    end = next((at for at in range(start + 1, quote.end) if words.keys[at] in ("that", "which", "so")), quote.end)
    last = clause.end - 1
    is_next = last == end or (last == end + 1 and words.keys[end] in ("is", "are", "was", "were", "has", "had"))
    if is_next and note.is_free(last) and not _is_work(note, last):
        end = clause.end  # the model named the part, and left out what ails it
    lead = range(clause.start, start)
    if len(lead) <= _MOST_LEADING and not any(
        words.all[at].is_mark or at in note.things or _is_work(note, at) for at in lead
    ):
        start = clause.start
    elif english.NEGATIVES.fullmatch(words.key(start - 1)):
        start -= 1
    start = max([start, *(tag.end for tag in _tags(note) if tag.overlaps(Span(start, end)))])
    for day in (date.span for date in note.relative_dates if date.direction != 1):
        start, end = day.end if day.start == start else start, day.start if day.end == end else end
    while start < end and words.keys[start] in ("and", "but", "the", "one", "was"):
        start += 1
    if start < end and _tells_a_condition(note, Span(start, end), quote):
        yield Span(start, end)


def _tags(note: Note) -> Iterator[Span]:
    """The numbers and codes that follow a term, as in "van 7" and "van K-3"."""
    for number in (numeral.span for numeral in note.numerals):
        start, end = number
        while note.words.splits_a_code(start) and start - 1 not in note.recognised:
            start -= 1
        while note.words.splits_a_code(end):
            end += 1
        if start - 1 in note.recognised:
            yield Span(start, end)


def _is_work(note: Note, index: int) -> bool:
    return bool(english.WORK.fullmatch(note.words.key(index))) or note.words.key(index) in english.ORDERS


def _is_worked_on(note: Note, span: Span) -> bool:
    """A part that was only replaced or looked at, with no word of what ailed it."""
    words = note.words
    lead = span.start - 1 - (words.key(span.start - 1) in ("the", "out"))
    is_object = _is_work(note, lead) or "new" in (words.key(lead), words.key(span.start))
    is_subject = _is_work(note, span.end) and words.clause(span.start).end == span.end + 1
    if english.EXAMINED.fullmatch(words.key(span.start)) and words.key(span.start + 1) in english.ARTICLES:
        return True
    return (is_object or is_subject) and not any(map(english.AILING.fullmatch, words.keys[span.start : span.end]))


def _tells_a_condition(note: Note, span: Span, quote: Span) -> bool:
    """As against work done, a part that is sound, "no problems", or what one of the fields holds."""
    words, clause = note.words, note.trimmed(note.words.clause(span.start))
    is_denial = bool(english.NEGATIVES.search(words.phrase(*span)))
    if not (note.things | note.disregarded).isdisjoint(quote.indexes) or _is_work(note, span.start):
        return False
    if not is_denial and _is_worked_on(note, span):
        return False
    if is_denial:
        return words.key(span.start) != "no" or not english.ANY_FINDING.issuperset(
            map(singular, words.keys[span.start + 1 : span.end])
        )
    chosen = (note.choices[field.key] for field in note.template.fields if field.type == "choice")
    is_a_field = not indexes_in(*chosen).isdisjoint(quote.indexes)
    told = Span(max(span.start, quote.start), span.end)
    free = note.free_in(told, indexes_in(note.find(note.lexicon.keywords)))
    is_told = free or words.key(quote.end - 1) in ("out", "off", "down")
    is_done = _is_work(note, span.end - 1) or english.EXAMINED.fullmatch(words.key(span.end - 1))
    return bool(is_told) and not (is_a_field or is_done or words.key(clause.end - 1) in english.SOUND)


def _widened(note: Note, mention: Mention, quoted: Span) -> Mention:
    """The template knows "scale", and the note's "San Jose scale" says more."""
    span = Span(min(quoted.start, mention.span.start), mention.span.end)
    return mention if span == mention.span else dataclasses.replace(mention, span=span, unlisted=True)


def _is_new(note: Note, span: Span, mentions: list[Mention]) -> bool:
    """Words close beside another thing in its clause only describe it: "mould stains", "hose split and leaking"."""
    words = note.words
    for other in (mention.span for mention in mentions if words.clause(mention.span.start) == words.clause(span.start)):
        gap = words.keys[min(span.end, other.end) : max(span.start, other.start)]
        if not note.counts_things and span.end - span.start == 1:
            return False  # only the part that has it
        if len(gap) <= 3 and not (gap and (gap[0] in _JOINING or english.NEGATIVES.search(" ".join(gap)))):
            return not note.numbers.isdisjoint(range(min(span.end, other.end), max(span.start, other.start)))
    return True


def _checked(
    note: Note, findings: Findings, questions: Questions, quote: Quote, is_further: bool
) -> tuple[Mention, bool]:
    """An unlisted thing with any doubt, and whether to record it. It takes a likely quote and a "yes" to its kind."""
    span, written = quote.span, note.words.quote(quote.span)
    mention = Mention(span, (OTHER,), written, unlisted=True)
    if is_further and quote.chance < _SURE_QUOTE:
        return mention, False
    mention = dataclasses.replace(mention, meanings=(_translated(note, findings, questions, written),))
    # Of a thing that was absent, the model answers as if it were asked "Was it there?".
    is_asked = (note.counts_things or span.end - span.start == 1) and polarity(note, mention).status == PRESENT
    is_asked &= mention.meanings == (OTHER,)
    kind = questions.chance_of_yes(kind_question(note.plain(span), findings.noun)) if is_asked else None
    if is_further and note.counts_things:
        is_kept = (kind or 0) >= _CERTAIN_KIND or (quote.chance >= _FURTHER_QUOTE and (kind or 1) >= _SURE_KIND)
        is_unsure = (kind or 1) < _CERTAIN_KIND if is_kept else (kind or 1) >= _LIKELY_KIND
    else:
        is_kept = (kind or 1) >= (_LIKELY_KIND if is_further else _LEAST_KIND)
        is_kept |= note.counts_things and written.isupper()  # an abbreviation that the model can't judge
        is_unsure = is_kept and ((kind or 1) < _SURE_KIND or quote.chance < _SURE_QUOTE)
    doubt = f'"{written}" may or may not be {with_article(findings.noun)}' * is_unsure
    if is_kept and not note.counts_things and note.words.key(span.start) == "no":
        doubt = f'"{written}" is read as {with_article(findings.noun)}, but may mean that there was none'
    return dataclasses.replace(mention, doubt=doubt), is_kept


def _translated(note: Note, findings: Findings, questions: Questions, written: str) -> str:
    """The choice that a name in another language means."""
    if note.language == ENGLISH or not findings.choices:
        return OTHER
    name = Words(written)
    for alike in note.lexicon.translated_things.find(name):
        if alike.span == (0, len(name)) and len(alike.meanings) == 1:
            return alike.meanings[0]
    scores = questions.likelihoods(english_question(written), [*findings.choices])
    return (
        [*findings.choices][scores.index(max(scores))] if math.exp(max(scores)) >= _LEAST_TRANSLATION_CHANCE else OTHER
    )
