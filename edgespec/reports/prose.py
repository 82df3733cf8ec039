"""Drafting a report's prose from its record. Only sentences that pass the fact check are kept."""

import re
from collections.abc import Iterator

from edgespec.reports.extraction import Extraction
from edgespec.reports.fact_check import FactCheck
from edgespec.reports.facts import listed_facts, plain_sentences
from edgespec.reports.note import Note
from edgespec.reports.questions import Questions

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=\S)")


def draft_sections(note: Note, questions: Questions, found: Extraction) -> dict[str, str]:
    """A section that fails twice gets sentences made by code, and a flag."""
    facts, check, prose = listed_facts(note.template, found.record), FactCheck(note, found.record), {}
    sentences = plain_sentences(note.template, found.record)
    for section in note.template.sections:
        if not section.instruction:
            continue
        fault = ""
        for request in (
            f"{section.instruction} Use only these facts: {facts}",
            f"Say this in one paragraph: {sentences}",
        ):
            text, fault = _checked(questions.draft(request), check) if facts else ("", "")
            if not fault:
                break
        prose[section.key] = sentences if fault else text
        found.flag("report", fault and f"{section.title}: the model's draft {fault}, so the record is listed instead")
    return prose


def _checked(pieces: Iterator[str], check: FactCheck) -> tuple[str, str]:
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
    return text, check.sentence_fault(_SENTENCE_END.split(text)[-1]) or check.omission(text)
