"""Text fields, which are quotations: whole sentences where the template gives cues, and else what the model quotes."""

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.weighing import NOTHING, Candidate, Reading
from edgespec.reports.language import english
from edgespec.reports.language.words import Span, Words
from edgespec.reports.template import Field

_MOST_WORDS = 10
# A longer sentence with no comma was dictated, and runs several together.
_LONGEST_SENTENCE = 30
_LEAST_CHANCE = 0.3
_MARKS = frozenset("/&%-'")


def read_text(note: Note, field: Field, questions: Questions, taken: frozenset[int]) -> tuple[Reading, list[Span]]:
    """The reading, and the stretches that it quotes."""
    spans = list(dict.fromkeys(whole_sentence(note, cue.span, taken) for cue in note.cues[field.key]))
    spans = [span for span in spans if not any(other != span and other.joined(span) == other for other in spans)]
    if not spans and (quoted := _quoted(note, field, questions, taken)):
        spans = [whole_sentence(note, quoted, taken) if is_instruction(field) else quoted]
    if not spans:
        return NOTHING, []
    quotes = [note.words.quote(span) for span in spans]
    text = ". ".join(quotes)
    return Candidate(text, text, 0.0, spans[0], spans[0].joined(spans[-1])), spans


def is_instruction(field: Field) -> bool:
    return bool(field.cues or english.AHEAD.search(" ".join(Words(f"{field.label} {field.question}").keys)))


def whole_sentence(note: Note, span: Span, taken: frozenset[int]) -> Span:
    """In a dictated note, from the end of the last value before it, so that nothing that bears on it is cut."""
    words, sentence = note.words, note.trimmed(note.words.sentence(span.start))
    if sentence.end - sentence.start <= _LONGEST_SENTENCE or "," in words.keys[sentence.start : sentence.end]:
        return sentence
    start = max((index + 1 for index in taken if sentence.start <= index < span.start), default=sentence.start)
    is_cut = english.NEGATIVES.search(words.phrase(sentence.start, start)) and start == span.start
    return note.trimmed(Span(sentence.start if is_cut else start, sentence.end))


def _quoted(note: Note, field: Field, questions: Questions, taken: frozenset[int]) -> Span | None:
    words, barred = note.words, taken | note.calendar
    if field.cues:
        # The template's cues are absent, so only a clause that nothing else accounts for can be meant.
        unread = [one for one in note.clauses() if len(note.free_in(one)) > 1 and barred.isdisjoint(one.indexes)]
        wanted = (one for one in unread if english.NOT_YET.search(words.phrase(*one)) or one.end - one.start > 2)
        barred = frozenset(range(len(words))) - {index for clause in wanted for index in clause.indexes}
    values = taken - {date.span.start for date in note.relative_dates}
    spans = [
        span
        for span in note.phrases(_MOST_WORDS, barred, _MARKS)
        if note.free_in(span) or not note.recognised.isdisjoint(span.indexes)
        if words.keys[span.end - 1] not in english.FUNCTION_WORDS | english.POSITIONS
        if field.cues or not (span.end in values and words.key(span.end).isalpha())  # it would only qualify that value
        if not _asks_where(field) or _follows_a_preposition(words, span)
    ]
    found = questions.quotes(field.question, {span: note.plain(span) for span in spans}, most=1)
    return found[0].span if found and found[0].chance >= _LEAST_CHANCE + 0.3 * bool(field.cues) else None


def _asks_where(field: Field) -> bool:
    return not {"where", "place"}.isdisjoint(Words(field.question).keys)


def _follows_a_preposition(words: Words, span: Span) -> bool:
    before = [key for key in words.keys[max(span.start - 3, 0) : span.start] if key not in ("the", "a", "an", "#")]
    return not before or before[-1] in english.PLACE_BEFORE or not before[-1].isalnum() or span.start == 0
