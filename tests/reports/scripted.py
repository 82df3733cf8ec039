"""Reports from a verifier that says only what a test tells it to."""

import math

from edgespec.reports.drafting.prose import draft_sections
from edgespec.reports.extraction.lexicon import Lexicon
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.questions import NOT_STATED
from edgespec.reports.extraction.record import Extraction, extract
from edgespec.reports.template_file import load_template


class ScriptedQuestions:
    """`opinions` maps a word of a question to the answer that it is sure of. Otherwise it leans to NOT_STATED."""

    def __init__(self, opinions=None, drafts=()):
        self.opinions, self.drafts, self.asked = opinions or {}, list(drafts), []

    def chances(self, question, answers, quoting=False):
        self.asked.append(question)
        sure = next((answer for word, answer in self.opinions.items() if word in question), None)
        if sure is None and quoting:
            sure = NOT_STATED
        return [-math.log(len(answers)) if sure is None else 0.0 if answer == sure else -7.0 for answer in answers]

    def draft(self, instruction, facts):
        return iter(self.drafts.pop(0))


def marked(text, template="pest-scouting"):
    template = load_template(template)
    return Note(text, template, Lexicon(template))


def read(text, template="pest-scouting", **opinions):
    return extract(marked(text, template), ScriptedQuestions(opinions), Extraction())


def drafted(text, *drafts, template="pest-scouting"):
    """The first drafted section, and the flags on the prose."""
    found = read(text, template)
    prose = draft_sections(marked(text, template), ScriptedQuestions(drafts=drafts), found)
    return next(iter(prose.values())), [flag.reason for flag in found.flags if flag.field == "report"]
