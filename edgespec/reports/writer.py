"""`edgespec.write_report`: one note, from checking it to its finished report."""

import datetime
import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from edgespec.errors import InputError
from edgespec.reports.report import MAX_NOTE_CHARACTERS, Report
from edgespec.reports.template import Template
from edgespec.reports.template_file import DEFAULT_TEMPLATE, load_template
from edgespec.system.validation import valid_text

if TYPE_CHECKING:
    from edgespec.engine.engine import Engine
    from edgespec.reports.watching import Watcher


def check_note(note: str) -> None:
    if not any(char.isalnum() for char in valid_text("the note", note)):
        raise InputError("the note is empty")
    if len(note) > MAX_NOTE_CHARACTERS:
        raise InputError(f"the note has {len(note):,} characters, and the most is {MAX_NOTE_CHARACTERS:,}")


def written_day(today: object, name: str = "today") -> datetime.date | None:
    if isinstance(today, datetime.date):
        today = today.isoformat()[:10]
    try:
        day = None if today is None else datetime.date.fromisoformat(valid_text(name, today))
    except ValueError:
        raise InputError(f"{name} must be a date such as 2026-06-30, not {today!r}") from None
    if day and not 1900 <= day.year < 2200:
        raise InputError(f"{name} can't be in the year {day.year}")
    return day


def write_report(
    engine: "Engine",
    note: str,
    template: str | os.PathLike[str] | Template = DEFAULT_TEMPLATE,
    *,
    id: str | int | None = None,
    given: Mapping[str, Any] | None = None,
    today: datetime.date | str | None = None,
    force: bool = False,
    cancel: threading.Event | None = None,
) -> Report:
    """Turn a note into a record and a report. `given` holds fields that are known already, by key.

    `today` is the day on which the note was written. `force` skips the check of its subject.
    """
    template = template if isinstance(template, Template) else load_template(template)
    return write_watched(engine, note, template, None, id=id, given=given, today=today, force=force, cancel=cancel)


def write_watched(
    engine: "Engine",
    note: str,
    template: Template,
    watcher: "Watcher | None",
    *,
    id: str | int | None = None,
    given: Mapping[str, Any] | None = None,
    today: datetime.date | str | None = None,
    force: bool = False,
    cancel: threading.Event | None = None,
) -> Report:
    # These bring numpy and a back end with them, which a note that is refused shouldn't wait for.
    from edgespec.reports.drafting.prose import draft_sections
    from edgespec.reports.extraction.given import given_values
    from edgespec.reports.extraction.lexicon import Lexicon
    from edgespec.reports.extraction.note import Note
    from edgespec.reports.extraction.questions import Questions
    from edgespec.reports.extraction.reader import extract
    from edgespec.reports.extraction.subject import check_subject
    from edgespec.reports.watching import WatchedQuestions

    known = given_values(template, {} if given is None else given)
    if valid_text("the note", note).strip() or not known.record:
        check_note(note)
    day, scorer = written_day(today), engine.scorer(cancel)

    def so_far() -> Report:
        return Report(id, note, template, known.record, known.evidence, known.flags, {})

    questions = WatchedQuestions(scorer, watcher, so_far) if watcher else Questions(scorer)
    marked = Note(note, template, Lexicon(template), day, questions.is_common_word)
    if not known.record and not force:
        check_subject(marked, questions)
    found = extract(marked, questions, known)
    prose = draft_sections(marked, questions, found)
    scorer.raise_if_cancelled()  # a plain note may need no pass, which is where this is otherwise noticed
    if isinstance(questions, WatchedQuestions):
        questions.end_draft()
    return Report(id, note, template, found.record, found.evidence, found.flags, prose, found.parts)
