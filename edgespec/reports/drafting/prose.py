"""Drafting a report's prose from its record. Only sentences that pass the fact check are kept."""

import re
from collections.abc import Iterable

from edgespec.reports.drafting.fact_check import FactCheck
from edgespec.reports.drafting.facts import plain_sentences
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.record import Extraction

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=\S)")
# Asked to copy a sentence, a model often answers: The sentence is: "..."
_ANNOUNCED_QUOTE = re.compile(r'^[^".]*\bsentence\b[^".]*: *"(.*)"\s*$')


def draft_sections(note: Note, questions: Questions, found: Extraction) -> dict[str, str]:
    """A draft that fails is redrafted from the record, in the end by code."""
    facts, check, prose = plain_sentences(note.template, found.record), FactCheck(note, found.record, "record"), {}
    for section in note.template.sections:
        if not section.instruction:
            continue
        if section.source == "note" and note.plain():
            # As it was written: spelt out for the model, "broken bones" would be retold as "fracture bones".
            draft = "".join(questions.draft(section.instruction, " ".join(note.words.text.split())))
            text, fault = _checked([_ANNOUNCED_QUOTE.sub(r"\1", draft)], FactCheck(note, found.record, "note"))
            if not fault:
                prose[section.key] = text
                continue
            found.flag("report", f"{section.title}: the draft from the note {fault}, so it gives only the record")
        text, fault = _checked(questions.draft(section.instruction, facts), check) if facts else ("", "")
        prose[section.key] = facts if fault or check.omits_a_finding(text) else text
    return prose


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
