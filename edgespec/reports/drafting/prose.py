"""A report's prose. The model drafts it from the record, and only a draft that passes the fact check is kept."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from edgespec.reports import wording
from edgespec.reports.drafting.fact_check import FactCheck
from edgespec.reports.drafting.facts import plain_sentences, stated_actions, stated_facts
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.result import Extraction
from edgespec.reports.language.words import Span
from edgespec.reports.template import FINDINGS, OTHER, Template

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=\S)")
# Enough of a sentence's start for the model to say which it means.
_OPENING_WORDS = 10


def draft_sections(note: Note, questions: Questions, found: Extraction) -> dict[str, str]:
    template, prose = note.template, {}
    for section in (section for section in template.sections if section.instruction):
        quoted = _quoted_sentences(note, questions, section.instruction, found) if section.source == "note" else ""
        if quoted or found.parts:
            prose[section.key] = quoted or "\n\n".join(plain_sentences(template, part.record) for part in found.parts)
        else:
            text = _drafted(note, questions, section.instruction, found.record)
            prose[section.key] = f"{text} {stated_actions(found.record)}".strip()
    return prose


def _quoted_sentences(note: Note, questions: Questions, instruction: str, found: Extraction) -> str:
    """A small model embroiders what it retells, so it only picks sentences, which are then quoted whole."""
    words, sentences = note.words, note.sentences()
    if len(sentences) > 1:
        questions.turn_to(note.plain())
        ends = (min(one.start + _OPENING_WORDS, words.clause(one.start).end) for one in sentences)
        openings = {Span(one.start, end): one for one, end in zip(sentences, ends, strict=True)}
        picked = questions.quotes(instruction, {span: note.plain(span) for span in openings}, most=1)
        cited = [said for path, said in found.evidence.items() if path.startswith(FINDINGS)]
        telling = [one for one in sentences if any(said in words.quote(one) for said in cited)]
        sentences = sorted({*(openings[quote.span] for quote in picked), *telling})
    closed = (Span(start, end + (words.key(end) in (".", "!", "?"))) for start, end in sentences)
    return " ".join(" ".join(words.quote(span).split()) for span in closed)


def _drafted(note: Note, questions: Questions, instruction: str, record: Mapping[str, Any]) -> str:
    facts = stated_facts(note.template, record)
    if len(_SENTENCE_END.split(facts)) < 2 or _has_qualifiers(note.template, record):
        return facts
    check = FactCheck(note, record)
    text, fault = _checked(questions.draft(instruction, facts), check)
    return facts if fault or check.omits_a_finding(text) else text


def _has_qualifiers(template: Template, record: Mapping[str, Any]) -> bool:
    """The fact check can't vouch for these once they are reworded, so the record's own sentences stand."""
    if not (findings := template.findings):
        return False
    listed = record.get(FINDINGS, ())
    names = {wording.finding_name(findings, finding) for finding in listed}
    return len(names) < len(listed) or any(
        wording.finding_details(template, finding).keys() - {"stage"}
        or any(finding[key] is not None for key in ("low", "bound", "out_of"))
        or (finding[findings.key] == OTHER and not findings.units)
        for finding in listed
    )


def _checked(pieces: Iterable[str], check: FactCheck) -> tuple[str, str]:
    """The text, and its first fault. No more is drafted once a sentence has failed."""
    text, passed = "", 0
    for piece in pieces:
        text += piece
        for sentence in _SENTENCE_END.split(text)[passed:-1]:
            if fault := check.sentence_fault(sentence):
                return text, fault
            passed += 1
    text = text.strip()
    if not text.endswith((".", "!", "?")):
        return text, "was unfinished"
    return text, check.sentence_fault(_SENTENCE_END.split(text)[-1])
