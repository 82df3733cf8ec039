"""Reading a template's fields from a note. Every value is a stretch of the note, or one of the listed choices."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

from edgespec.reports.extraction.bearers import may_qualify_a_thing
from edgespec.reports.extraction.days import date_candidates
from edgespec.reports.extraction.names import name_candidates
from edgespec.reports.extraction.note import Note, indexes_in
from edgespec.reports.extraction.numbers import number_candidates
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.extraction.prompt import NOT_STATED
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.surroundings import around, is_of_another_time, is_withdrawn
from edgespec.reports.extraction.weighing import CUED_SCORE, NOTHING, Candidate, Reading, weigh
from edgespec.reports.language import english
from edgespec.reports.language.words import Span, Words
from edgespec.reports.record import ABSENT, PRESENT, UNCHECKED
from edgespec.reports.template import Field

# Where the note has none of a field's words: how sure the model must be to fill it in, and to do so with no flag.
_LEAST_CHANCE, _SURE_CHANCE, _SURE_NAME_CHANCE = 0.35, 0.7, 0.85
_LEAST_BOOLEAN_CHANCE, _NAMED_BOOLEAN_CHANCE, _SURE_BOOLEAN_CHANCE = 0.7, 0.5, 0.9
_STEM = 4  # letters
_UNLISTED = "the note has no listed word for this"
# Beside a name that scores this, words with no cue are no rivals.
_PLAIN_SCORE = 5.0


def read_field(
    note: Note, field: Field, questions: Questions, taken: frozenset[int], record: Mapping[str, Any]
) -> Reading:
    """Any but a text field. `taken` holds the words that are other fields' values, and `record` those values."""
    question = field.question
    match field.type:
        case "date":
            candidates = list(date_candidates(note, field, taken, record))
        case "integer" | "number":
            candidates = list(number_candidates(note, field, taken))
        case "choice":
            question = f"{question} ({', '.join(field.choices)})"
            if not (candidates := list(_choices(note, field))):
                return _unlisted_choice(note, field, questions, question, taken)
        case "boolean":
            if not (candidates := list(_booleans(note, field))):
                return _uncued_boolean(note, field, questions, taken)
        case _:
            return _name(note, field, questions, taken)
    return weigh(questions, question, [NOTHING, *candidates])


def _name(note: Note, field: Field, questions: Questions, taken: frozenset[int]) -> Reading:
    candidates = list(name_candidates(note, field, taken))
    if any(one.score >= _PLAIN_SCORE for one in candidates):
        candidates = [one for one in candidates if one.score >= CUED_SCORE]
    if field.choices and all(one.score < CUED_SCORE for one in candidates):
        reading = _unlisted_name(field, questions, candidates)
    else:
        reading = weigh(questions, field.question, [NOTHING, *candidates], quoting=True)
    others = indexes_in(*note.choices.values())
    cues = [cue.span for cue in note.cues[field.key] if cue.span.start not in others and _is_by_a_name(note, cue.span)]
    if reading.value is None and not reading.doubt and cues:
        return dataclasses.replace(reading, doubt=f'the note has "{note.words.quote(cues[0])}", but no clear name')
    return reading


def _unlisted_name(field: Field, questions: Questions, candidates: list[Reading]) -> Reading:
    """Where the template lists names, one that it doesn't know and that has no cue rests on the model alone."""
    answers = {one.answer: one for one in candidates if one.answer != NOT_STATED}
    if not answers:
        return NOTHING
    scores = questions.likelihoods(field.question, [*answers, NOT_STATED])
    best, chance = [*answers.values(), NOTHING][scores.index(max(scores))], math.exp(max(scores))
    if best is NOTHING or chance < (_LEAST_CHANCE if best.score > 0 else _SURE_CHANCE):  # capitals score
        return NOTHING
    return dataclasses.replace(best, doubt=f'the template does not list "{best.value}"' * (chance < _SURE_NAME_CHANCE))


def _is_by_a_name(note: Note, cue: Span) -> bool:
    capitals = (note.words.all[at].text[0].isupper() for at in (cue.start - 1, cue.end) if note.is_free(at))
    return cue.end in note.numbers or any(capitals)


def _choices(note: Note, field: Field) -> Iterator[Reading]:
    for rank, mention in enumerate(note.choices[field.key]):
        before = note.words.phrase(mention.span.start - 4, mention.span.start)
        denied = english.DENIED.search(before) or _is_averted(note, mention.span)
        score = -2.0 if denied or is_withdrawn(note, mention.span) else 5.0 - 0.5 * bool(rank)
        score += 3.0 * (" " in mention.spelling and not denied)  # a phrase says more than a word
        score -= 3.0 * is_of_another_time(note, mention.span, reach=3)
        if mention.spelling in english.GRADES and not _grades(note, field, mention.span):
            score -= 5.0
        for meaning in mention.meanings:
            yield Candidate(meaning, meaning, score, mention.span, around(note, mention.span))


def _grades(note: Note, field: Field, span: Span) -> bool:
    """Whether its clause names the field, or has nothing else that it could grade."""
    clause = note.words.clause(span.start)
    labels = {key[:_STEM] for key in Words(" ".join([field.label, *field.cues])).keys}
    is_named = any(key[:_STEM] in labels for key in note.words.keys[clause.start : clause.end])
    return is_named or not (note.free_in(clause) or not note.numbers.isdisjoint(clause.indexes))


def _is_averted(note: Note, span: Span) -> bool:
    return bool(english.AVERTED.search(note.words.phrase(span.start - 3, span.start)))


def _unread(note: Note, taken: frozenset[int]) -> Span | None:
    """The clause with the most words that nothing else accounts for."""
    clause = max(note.clauses(), key=lambda one: len(note.free_in(one, taken)), default=None)
    return clause if clause and note.free_in(clause, taken) else None


def _unlisted_choice(note: Note, field: Field, questions: Questions, question: str, taken: frozenset[int]) -> Reading:
    """A field that has cues needs one, to show that the note speaks of it."""
    cues = note.cues[field.key]
    support = around(note, cues[0].span) if cues else None if field.cues else _unread(note, taken)
    if support is None:
        return NOTHING
    answers = list(dict.fromkeys([*field.choices, NOT_STATED]))
    chances = dict(zip(answers, map(math.exp, questions.likelihoods(question, answers)), strict=True))
    best = max(answers, key=chances.__getitem__)
    if best == NOT_STATED or chances[best] < _LEAST_CHANCE:
        return dataclasses.replace(NOTHING, doubt=_UNLISTED) if cues else NOTHING
    doubt = "" if chances[best] >= _SURE_CHANCE else _UNLISTED
    return Candidate(best, best, 0.0, None, support, doubt)


def _booleans(note: Note, field: Field) -> Iterator[Reading]:
    listed = indexes_in(note.ignored, (mention for mention in note.mentions if not mention.unlisted))
    denials = [one for one in note.find(note.lexicon.denied[field.key]) if polarity(note, one).status == ABSENT]
    for cue in denials:
        yield Candidate(False, "no", 5.5, None, around(note, polarity(note, cue).support))
    opposites = [one for one in note.find(note.lexicon.opposites[field.key]) if polarity(note, one).status == PRESENT]
    cues = [cue for cue in note.cues[field.key] if indexes_in(opposites).isdisjoint(cue.span.indexes)]
    cues = [cue for cue in cues if note.words.phrase(*cue.span) not in field.denied]
    for rank, cue in enumerate(sorted([*cues, *opposites], key=lambda one: one.span), len(denials)):
        if cue in opposites or _is_averted(note, cue.span):
            yield Candidate(False, "no", 5.0 + 1.5 * rank, None, around(note, cue.span))
        elif listed.isdisjoint(cue.span.indexes) or any(cue.span == found.span for found in note.mentions):
            said = polarity(note, cue)
            is_weak = said.hedged or is_of_another_time(note, cue.span, 2) or may_qualify_a_thing(note, cue.span)
            # The note's last word on it counts for most: "wouldn't run, ... now runs".
            score = (5.0 if said.explicit or not is_weak else 2.0) + 1.5 * rank
            for status, value, answer in ((PRESENT, True, "yes"), (ABSENT, False, "no"), (UNCHECKED, None, NOT_STATED)):
                yield Candidate(value, answer, score * (status == said.status), cue.span, around(note, said.support))


def _uncued_boolean(note: Note, field: Field, questions: Questions, taken: frozenset[int]) -> Reading:
    """The model's word alone, which leans to "yes". A "no" needs a denial in the note, as silence isn't one."""
    words, clauses = note.words, note.clauses()
    stems = {key[:_STEM] for key in Words(f"{field.label} {field.question}").keys if key not in english.COMMON_WORDS}
    naming = [one for one in clauses if any(words.keys[at][:_STEM] in stems for at in note.free_in(one))]
    denials = [one for one in naming or clauses if english.NEGATIVES.search(words.phrase(*one))]
    if field.cues:
        naming, denials = [], denials if field.denied else []
    support = naming[0] if naming else _unread(note, taken)
    if not support or (field.cues and not denials and not field.alert_on):
        return NOTHING
    yes, no, _ = map(math.exp, questions.likelihoods(field.question, ["yes", "no", NOT_STATED]))
    least = _NAMED_BOOLEAN_CHANCE if naming else _LEAST_BOOLEAN_CHANCE
    if denials and (no >= least or (naming and no > yes)):
        return Candidate(False, "no", 0.0, None, denials[0], "" if naming or field.cues else _UNLISTED)
    if naming and yes >= least:
        return Candidate(True, "yes", 0.0, None, support, "the note may deny this" if denials else "")
    if naming or yes >= _SURE_BOOLEAN_CHANCE:
        return dataclasses.replace(NOTHING, doubt=f'the note may answer this in "{words.quote(support)}"')
    return NOTHING
