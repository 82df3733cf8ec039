"""Whom or what a word is said of. "He fell" is a fall, and "a bar fell" is not; nor is a dead battery a death."""

from edgespec.reports.extraction.note import Note, indexes_in
from edgespec.reports.extraction.prompt import being_question
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.language import english
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span

_LEAST_PERSON_CHANCE = 0.5
_MOST_NOUN_WORDS = 3


def said_of_things(note: Note, questions: Questions) -> list[Span]:
    """The template's `personal` words that this note says of something other than a person or a part of one."""
    words, spans = note.words, []
    named = indexes_in(note.known_names)
    for term in note.find(note.lexicon.personal):
        if _names_a_thing(note, term):
            spans.append(term.span)
            continue
        bearer = None if term.misspelt else _bearer(note, term)
        if bearer is None or not named.isdisjoint(bearer.indexes):
            continue
        if singular(words.keys[bearer.end - 1]) not in english.PEOPLE:
            is_it = words.phrase(*bearer) in ("it", "which")
            if is_it or _person_chance(questions, note.plain(bearer)) < _LEAST_PERSON_CHANCE:
                spans.append(term.span)
    return spans


def _names_a_thing(note: Note, term: Mention) -> bool:
    """A verb that is listed with its -s matches a noun too: "dies" finds "the die" and "changing dies"."""
    if term.misspelt or singular(term.spelling) == term.spelling:
        return False
    before = note.words.key(term.span.start - 1)
    if note.words.phrase(*term.span) != term.spelling:
        return before not in english.BEFORE_BARE_VERB or _is_noun(note, term.span.end)
    return before in english.BEFORE_NOUN or (before.endswith("ing") and term.span.start - 1 not in note.things)


def may_qualify_a_thing(note: Note, span: Span) -> bool:
    """With no article or subject, form alone can't tell "dead battery" from "killed outright"."""
    term = next((one for one in note.find(note.lexicon.personal) if one.span == span), None)
    if term is None or _bearer(note, term) or english.INTRANSITIVE.fullmatch(note.words.key(span.start)):
        return False
    if any(0 <= name.span.start - span.end < _MOST_NOUN_WORDS for name in note.known_names):
        return False  # "broke big toe"
    return _is_noun(note, span.end) and note.is_free(span.end) and note.words.key(span.end) not in english.PEOPLE


def _person_chance(questions: Questions, noun: str) -> float:
    person, thing = questions.first_words(being_question(noun), ["person", "thing"])
    return person / (person + thing) if person + thing else 1.0


def _bearer(note: Note, term: Mention) -> Span | None:
    """Its object, the noun that it qualifies, or else its subject. None if the note leaves that out."""
    words, (start, end) = note.words, term.span
    if words.key(end) in english.OWNERS | {"him", "them"}:
        return None
    is_qualifier = words.key(start - 1) in english.ARTICLES | english.OWNERS
    if words.key(end) in english.ARTICLES or is_qualifier:
        first = stop = end + (not is_qualifier)
        while stop - first < _MOST_NOUN_WORDS and _is_noun(note, stop):
            stop += 1
        # "Fell a few feet" has no object, and "broke a bone in his foot" is about the foot.
        is_told_of = english.OWNERS.isdisjoint(words.keys[stop : stop + 2]) or is_qualifier
        if is_qualifier or not english.INTRANSITIVE.fullmatch(words.key(start)):
            return Span(first, stop) if stop > first and is_told_of else None
    return _subject(note, start)


def _is_noun(note: Note, index: int) -> bool:
    """As far as its form shows."""
    key = note.words.key(index)
    return key.isalpha() and key not in english.FUNCTION_WORDS and not key.endswith(("ed", "ly"))


def _subject(note: Note, verb: int) -> Span | None:
    """The noun phrase that opens its clause: "a rock" of "when a rock from the roof broke loose and fell"."""
    words, start = note.words, note.words.clause(verb).start
    for at in range(start, verb):
        is_new_clause = words.keys[at] == "and" and words.key(at + 1) in english.ARTICLES | english.PEOPLE
        if words.keys[at] in english.CLAUSE_OPENERS or is_new_clause:
            start = at + 1
    if words.key(start) in ("it", "which", "he", "she", "i", "we", "they", "him", "her"):
        return Span(start, start + 1)
    is_marked = words.key(start) in english.ARTICLES | {"one"}
    first = stop = start + is_marked
    while stop < verb and _is_noun(note, stop) and not (stop > first and words.keys[stop].endswith("ing")):
        stop += 1
    # With no article, only a word that stands right before the verb is surely its subject.
    is_beside = stop == verb or words.key(stop) in ("was", "is", "were")
    is_name = stop > first and all(words.all[at].text.istitle() for at in range(max(first, 1), stop)) and stop > 1
    return Span(first, stop) if stop > first and (is_marked or is_beside) and not is_name else None
