"""Reports from a verifier that says only what a test tells it to."""

import math
import os

from edgespec.reports.drafting.prose import draft_sections
from edgespec.reports.extraction.given import given_values
from edgespec.reports.extraction.lexicon import Lexicon
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.prompt import NOT_STATED
from edgespec.reports.extraction.questions import Questions, Quote
from edgespec.reports.extraction.reader import extract
from edgespec.reports.report import Report
from edgespec.reports.template_file import load_template


class ScriptedQuestions(Questions):
    """`opinions` maps a word of a question to the answer that it is sure of, or to the phrases that it quotes.

    Otherwise it quotes nothing, leans to NOT_STATED for a name, and has no opinion on the rest.
    """

    def __init__(self, opinions=None, drafts=()):
        super().__init__(None)
        self.opinions, self.drafts, self.asked = opinions or {}, list(drafts), []

    def _sure(self, question):
        self.asked.append(question)
        return next((answer for word, answer in self.opinions.items() if word in question), None)

    def is_common_word(self, word):
        return word in ("sprayed", "crashed")

    def likelihoods(self, question, answers):
        sure = self._sure(question)
        return [-3.0 if sure is None else 0.0 if answer == sure else -7.0 for answer in answers]

    def first_words(self, question, answers):
        return [math.exp(score) for score in self.likelihoods(question, answers)]

    def chances(self, question, answers, quoting=False):
        sure = self._sure(question) or (NOT_STATED if quoting else None)
        return [-math.log(len(answers)) if sure is None else 0.0 if answer == sure else -7.0 for answer in answers]

    def quotes(self, question, phrases, expected=(), most=12, urge=0):
        wanted = (self._sure(question) or "").split(", ")
        spans = {text: span for span, text in reversed(phrases.items())}
        return [Quote(spans[text], 0.9) for text in wanted if text in spans][:most]

    def draft(self, instruction, facts):
        return iter(self.drafts.pop(0) if self.drafts else "")


def marked(text, template="pest-scouting", today=None):
    template = load_template(template) if isinstance(template, str | os.PathLike) else template
    return Note(text, template, Lexicon(template), today, ScriptedQuestions().is_common_word)


def read(text, template="pest-scouting", today=None, drafts=(), given=None, **opinions):
    note, questions = marked(text, template, today), ScriptedQuestions(opinions, drafts)
    found = extract(note, questions, given_values(note.template, given or {}))
    prose = draft_sections(note, questions, found)
    return Report(None, text, note.template, found.record, found.evidence, found.flags, prose, found.parts)


def drafted(text, *drafts, template="pest-scouting", **opinions):
    """The first drafted section."""
    return next(iter(read(text, template, drafts=drafts, **opinions).prose.values()))


def findings(report, *keys):
    key = report.template.findings.key
    return [tuple(entry[one] for one in (key, *(keys or ("status", "count")))) for entry in report.record["findings"]]


def flagged(report):
    return {flag.field for flag in report.flags}
