"""A finding's stage, part and severity, each in the note's own words."""

from edgespec.reports.extraction.findings import Finding
from edgespec.reports.extraction.note import Note, indexes_in, indexes_of
from edgespec.reports.extraction.prompt import part_question
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.surroundings import stage_of, unit_of_count
from edgespec.reports.language import english
from edgespec.reports.language.terms import Mention
from edgespec.reports.language.words import Span

_REACH, _MOST_PART_WORDS = 8, 4
_LEAST_CHANCE = 0.25
_SPREAD = ("over", "throughout")


def stage_span(note: Note, finding: Finding, *, is_alone: bool) -> Span | None:
    """Where a thing has several findings, only the stage beside the count is this one's."""
    spans = [finding.quantity.span] if finding.quantity else []
    spans += [mention.span for mention in finding.mentions] if is_alone else []
    return next((stage.span for span in spans if (stage := stage_of(note, span))), None) if note.counts_things else None


def _surroundings(note: Note, mention: Mention) -> Span:
    """As far as its sentence goes before it reaches another thing's clause."""
    words, span = note.words, mention.span
    clause, sentence = words.clause(span.start), words.sentence(span.start)
    others = [one.span for one in (*note.mentions, *note.ignored) if one.meanings != mention.meanings or one.unlisted]
    before = [one.end for one in others if one.end <= span.start]
    after = [max(words.clause(one.start).start, span.end) for one in others if one.start >= span.end]
    after = [
        one.start if at == span.end else at
        for one, at in zip([o for o in others if o.start >= span.end], after, strict=True)
    ]
    return Span(max([clause.start, span.start - _REACH, *before]), min([sentence.end, span.end + _REACH, *after]))


def part_span(
    note: Note, finding: Finding, mention: Mention, questions: Questions, taken: frozenset[int]
) -> Span | None:
    """Where on the plant, the body or the machine. `taken` holds the words that can't be a part."""
    words, near = note.words, _surroundings(note, mention)
    near = Span(near.start, min(near.end, words.clause(mention.span.end - 1).end))
    dashes = [at for at in near.indexes if words.keys[at] in "-\u2013\u2014" and not words.is_attached(at)]
    start = max([near.start, *(at for at in dashes if at < mention.span.start)])
    near = Span(start, min([near.end, *(at for at in dashes if at > mention.span.start)]))
    samples = indexes_in(*map(note.find, note.lexicon.units.values()))
    units = indexes_in(note.find(note.lexicon.count_units)) - samples - indexes_in(note.find(note.lexicon.stages))
    if finding.quantity:
        unit = unit_of_count(note, finding.quantity)
        is_on = words.key(finding.quantity.span.start - 1) in ("on", "in")
        return unit.span if unit and is_on and unit.span.start in units and " " not in unit.meanings[0] else None
    barred = frozenset(range(len(words))) - indexes_of(near) | taken | note.things | note.numbers | samples
    named = indexes_in(*note.choices.values()) if not note.counts_things else units
    spans = [
        span
        for span in note.phrases(_MOST_PART_WORDS, barred)
        if note.is_free(span.end - 1) or span.end - 1 in named
        if english.FUNCTION_WORDS.isdisjoint(set(words.keys[span.start : span.end]) - {"right", "back"})
        if not english.SEVERITY.fullmatch(words.phrase(*span)) and not english.WORK.search(words.phrase(*span))
        # Of a thing that is named, only what follows "on" or "in" is a part.
        if not note.counts_things or not {"on", "in", "under"}.isdisjoint(words.keys[mention.span.end : span.start])
    ]
    question = part_question(note.plain(mention.span))
    found = questions.quotes(question, {span: note.plain(span) for span in spans}, most=1)
    return found[0].span if found and found[0].chance >= _LEAST_CHANCE else None


def severity_span(note: Note, mention: Mention, taken: frozenset[int]) -> Span | None:
    words, near, spans = note.words, _surroundings(note, mention), []
    for start in (index for index in near.indexes if index not in taken and index not in note.things):
        if found := english.SEVERITY.match(words.phrase(start, near.end)):
            end, clause = start + len(found[0].split()), note.trimmed(words.clause(start))
            is_own_clause = not clause.overlaps(mention.span) and clause.end - clause.start <= 3
            is_spread = found[0].endswith(_SPREAD) and clause.end - end <= 3
            spans.append(clause if is_own_clause else Span(start, clause.end if is_spread else end))
    if not spans:
        return None
    whole = spans[0].joined(spans[-1])
    return spans[0] if whole.overlaps(mention.span) else whole
