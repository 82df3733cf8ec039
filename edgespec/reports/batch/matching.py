"""Which of a batch's earlier reports each row of a new input is, if any.

Taking a new row for a changed one would hide a report, and the opposite only leaves one too many. So where it is
in doubt, the row is new.
"""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Set

from edgespec.reports.sources.rows import Note, given_text
from edgespec.reports.stored.report import Collection, Reading, StoredReport, digest_of
from edgespec.reports.wording import counted

log = logging.getLogger("edgespec")


def content_digest(note: Note) -> str:
    """Of all that the model is given. Version 1 of the journal knew its rows by this."""
    return digest_of(note.text, sorted(note.given.items()))


def cells_digest(note: Note) -> str:
    return digest_of(note.cells or note.text)


def own_id(note: Note) -> str | None:
    return None if note.id_kind == "row" else str(note.id)


def match(notes: Mapping[int, Note], reports: Collection, template: str, today: str | None) -> dict[int, StoredReport]:
    """By the index of the row."""
    found: dict[int, StoredReport] = {}
    apart = _of_other_days(notes, reports, today)
    free = {one.key: one for one in reports if one.key not in apart}

    def pair(of_note: Callable[[Note], Hashable], of_reading: Callable[[Reading], Hashable]) -> None:
        known = defaultdict(list)
        for is_present in (True, False):
            for stored in free.values():
                for reading in stored.readings[-1:] if is_present else stored.readings[:-1]:
                    known[of_reading(reading)].append((stored, reading))
        for index, note in notes.items():
            candidates = [] if index in found else known.get(of_note(note), [])
            for place, (stored, reading) in enumerate(candidates):
                if stored.key in free and (reading.cells == cells_digest(note) or _only_gained(reading, note)):
                    found[index] = free.pop(stored.key)
                    del candidates[place]
                    break

    pair(lambda note: (own_id(note), cells_digest(note)), lambda one: (_own_id(one), one.cells))
    # The file was saved anew, with dates spelt otherwise or with a further column.
    pair(lambda note: (own_id(note), content_digest(note)), lambda one: (_own_id(one), one.content))
    # Version 0.1.0 didn't say whether an id was the row's number, and may have taken a cell for another value.
    pair(
        lambda note: (str(note.id), content_digest(note)),
        lambda one: not one.cells and (str(one.report.id), one.content),
    )
    pair(content_digest, lambda one: not one.cells and one.report.id is None and one.content)
    pair(lambda note: (str(note.id), note.text, _texts(note)), lambda one: not one.cells and _as_read(one))
    return found | _changed(notes, found, [one for one in free.values() if one.report.template.name == template])


def _of_other_days(notes: Mapping[int, Note], reports: Collection, today: str | None) -> set[str]:
    """With no id and no date, Tuesday's "all clear" is not Monday's, unless this input holds all of Monday's."""
    days = defaultdict(list)
    for stored in reports if today else ():
        if stored.reading.numbered and not stored.reading.day and stored.reading.today not in (None, today):
            days[stored.reading.today].append(stored)
    cells, saved = set(map(cells_digest, notes.values())), {note.saved for note in notes.values()}
    return {
        stored.key
        for day in days.values()
        if not all(
            one.reading.cells in cells and (len(notes) > len(day) or one.reading.written in saved) for one in day
        )
        for stored in day
    }


def _own_id(reading: Reading) -> str | None:
    return None if reading.numbered else str(reading.report.id)


def _only_gained(reading: Reading, note: Note) -> bool:
    return reading.columns.items() <= note.columns.items()


def _texts(note: Note) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((key, given_text(cell)) for key, (_, cell) in note.given.items()))


def _as_read(reading: Reading) -> Hashable:
    return (
        str(reading.report.id),
        reading.report.note,
        tuple(sorted((key, one[1]) for key, one in reading.given.items())),
    )


def _changed(
    notes: Mapping[int, Note], same: Mapping[int, StoredReport], free: list[StoredReport]
) -> dict[int, StoredReport]:
    by_id = {str(one.report.id): one for one in free if not (one.reading.numbered and one.reading.cells)}
    alike = recurring(notes, same.keys(), {key: (one.report.note, one.reading.day) for key, one in by_id.items()})
    if reused := [notes[index].id for index, is_changed in alike.items() if not is_changed]:
        log.warning(
            "%s, such as %r, came before with other notes; both reports are kept, and --prune drops the earlier",
            counted(len(reused), "id"),
            reused[0],
        )
    return {index: by_id[str(notes[index].id)] for index, is_changed in alike.items() if is_changed}


def recurring(
    notes: Mapping[int, Note], same: Set[int], earlier: Mapping[str, tuple[str, str | None]]
) -> dict[int, bool]:
    """For each row with an earlier row's id, whether it is that row changed, or the id has evidently been used again.

    The rows at `same` are unchanged. `earlier` has the note and the day of the other earlier rows, by id.
    """
    uses = Counter(map(own_id, notes.values()))
    alike = {
        index: earlier[key]
        for index, note in notes.items()
        if index not in same and (key := own_id(note)) is not None and key in earlier and uses[key] == 1
    }
    kept = len(same) + sum(notes[index].text == text for index, (text, _) in alike.items())
    counts_up = all(str(note.id) == str(number) for number, note in zip(itertools.count(1), notes.values()))
    is_same_export = 2 * kept > len(same) + len(alike) if counts_up else kept > 0 or len(alike) == 1
    found = {}
    for index, (text, day) in alike.items():
        note = notes[index]
        is_another_day = bool(note.today and day and str(note.today) != day)
        is_same_visit = not is_another_day or (bool(same) and note.text == text)
        found[index] = note.id_kind == "form" or (is_same_export and is_same_visit)
    return found
