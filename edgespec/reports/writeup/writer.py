"""`edgespec.write_up`: from an instruction and notes to a finished write-up."""

import datetime
import functools
import logging
import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from edgespec.errors import InputError
from edgespec.reports import writer
from edgespec.reports.sources.rows import Note
from edgespec.reports.template import DateOrder, Template
from edgespec.reports.template_file import load_template
from edgespec.reports.wording import counted
from edgespec.reports.writeup.author import Author
from edgespec.reports.writeup.entries import Entry, entries_of
from edgespec.reports.writeup.follow_ups import follow_up
from edgespec.reports.writeup.journal import Journal, journal_in
from edgespec.reports.writeup.outline import Outline
from edgespec.reports.writeup.reading import Marker, Reader, Source, as_sources, text_of
from edgespec.reports.writeup.request import parse_request
from edgespec.reports.writeup.result import WriteUp
from edgespec.reports.writeup.retelling import Reteller
from edgespec.reports.writeup.sorting import Sorter
from edgespec.system.progress import Progress, no_progress

if TYPE_CHECKING:
    from edgespec.engine.engine import Engine

log = logging.getLogger("edgespec")

Day = datetime.date | str | None


def write_up(
    engine: "Engine",
    instruction: str,
    notes: Iterable[Source],
    template: str | os.PathLike[str] | Template | None = None,
    *,
    today: Day = None,
    since: Day = None,
    until: Day = None,
    date_order: DateOrder | None = None,
    resume: bool | Journal = False,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> WriteUp:
    """Draft an e-mail, summary or handover. A note is text, a report, or a dict of "note", "id" and "date".

    Reports are taken as they are. Other notes are read with `template`, or else with a built-in one that fits.
    `progress` gets "reading", "sorting" or "writing", how many notes are done, and how many there are. With `resume`,
    the model's work is kept in the home until the write-up is finished, and the same call goes on from there.
    """
    request, sources, day = parse_request(instruction), as_sources(notes), writer.written_day(today)
    first, last = writer.written_day(since, "since"), writer.written_day(until, "until")
    if first and last and first > last:
        raise InputError(f"since ({first}) is after until ({last})")
    if date_order not in (None, "month-first", "day-first"):
        raise InputError(f'date_order must be "month-first" or "day-first", not {date_order!r}')
    template = template if template is None or isinstance(template, Template) else load_template(template)
    scorer, progress = engine.scorer(cancel), progress or no_progress
    journal = resume if isinstance(resume, Journal) else Journal()
    if resume is True:
        journal = journal_in(engine.core.config.home, scorer.backend.identity, list(map(text_of, sources)))
        if len(journal):
            log.warning("resuming an unfinished write-up of these notes")
    author = Author(scorer, journal)
    mark = Marker(author.is_common_word)
    reteller = Reteller(author, mark, request.language)
    write = functools.partial(writer.write_report, engine, cancel=cancel)
    reader = Reader(write, journal, template, [one.text for one in sources if isinstance(one, Note)], date_order)

    def is_within(day: datetime.date | None) -> bool:
        return (first or day) <= day <= (last or day) if day else not (first or last)

    # A row's own date spares it from being read.
    wanted = [
        (number, one)
        for number, one in enumerate(sources, 1)
        if not (isinstance(one, Note) and one.today) or is_within(one.today)
    ]
    # All are read before any is asked about, since each of the two has its own prompt to keep in the cache.
    visits, entries, sorter = [], list[Entry](), Sorter(author, mark, reteller)
    progress("reading", 0, len(wanted))
    for number, source in wanted:
        scorer.raise_if_cancelled()
        visits.append(reader.visit(source, number, day))
        progress("reading", len(visits), len(wanted))
    progress("sorting", 0, len(visits))
    ambiguous = 0
    for done, visit in enumerate(visits, 1):
        scorer.raise_if_cancelled()
        parts = list(entries_of(visit, mark))
        ambiguous += any(one.possible_days for one in parts)
        for entry in (one for one in parts if is_within(one.day)):
            sorter.sort(entry, is_corrected=bool(getattr(visit.report, "changes", None)))
            entries.append(entry)
        progress("sorting", done, len(visits))
    if ambiguous:
        log.warning(
            "%s left undated, as day and month could be swapped; give the date order", counted(ambiguous, "note")
        )
    if not entries:
        raise InputError("none of the notes is dated within those days")
    if left := len(sources) - len({one.number for one in entries}):
        log.warning("leaving out %s not dated within those days", counted(left, "note"))
    entries.sort(key=lambda one: (one.day is None, str(one.day), one.number))
    follow_up(entries, mark)
    result = Outline(request, entries, reteller, mark).write(progress)
    scorer.raise_if_cancelled()
    if resume is True:
        journal.discard()
    return result
