"""Reports as they are gathered from files, and what in those files could not be taken."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.correction import Path
from edgespec.reports.document import one_line
from edgespec.reports.stored.history import take_templates, unpacked
from edgespec.reports.stored.report import Collection, StoredReport
from edgespec.reports.stored.templates import Templates


@dataclass
class Gathering:
    templates: Templates = field(default_factory=Templates)
    # Where else to look for the report of a row that has no history, as version 0.1.0's rows haven't.
    elsewhere: Callable[[], Iterable[StoredReport]] = tuple
    reports: Collection = field(default_factory=Collection)
    problems: list[str] = field(default_factory=list)


@dataclass
class File:
    """One exported file that is being read."""

    into: Gathering
    name: str  # for messages
    by: str  # as the author of its edits
    time: str  # when it was last saved
    seen: Counter[str] = field(default_factory=Counter)
    _by_note: dict[tuple[str, str], list[StoredReport]] | None = None

    @classmethod
    def unheeded(cls) -> "File":
        """For a trial, whose problems go nowhere."""
        return cls(Gathering(), "", "", "")

    @contextlib.contextmanager
    def noting(self, place: str) -> Iterator[None]:
        """An InputError becomes a problem at this place, and the rest of the file is still read."""
        try:
            yield
        except InputError as error:
            self.into.problems.append(one_line(f"{self.name}, {place}: {error}"))

    def attempt(self, place: str) -> Callable[[str, Callable[[], object]], None]:
        def run(what: str, edit: Callable[[], object]) -> None:
            with self.noting(f"{place}, {what}"):
                edit()

        return run

    def opened(self, history: object) -> Any:
        """A history's JSON, with its templates taken note of."""
        take_templates(data := unpacked(str(history)), self.into.templates)
        return data

    def versions_of(self, key: object, note: str) -> tuple[StoredReport | None, list[StoredReport]]:
        """The report with this id and note, and as it was first read by each reader. Each report is given once."""
        if self._by_note is None:
            self._by_note = defaultdict(list)
            for stored in Collection([*self.into.reports, *self.into.elsewhere()]):
                ids = [stored.key] * (stored.report.id is None)  # as `records list` names it
                for index in {_index(at, one.report.note) for one in stored.readings for at in (one.report.id, *ids)}:
                    self._by_note[index].append(stored)
        if not (found := self._by_note[_index(key, note)]):
            return None, []
        stored = found.pop(0)
        readings = (one for one in stored.readings if _index(key, one.report.note) == _index(key, note))
        return stored, [StoredReport(stored.key, (one,)) for one in readings]

    def add(self, exported: StoredReport, values: dict[Path, Any], whole: StoredReport | None = None) -> None:
        """`whole` has the corrections that a row without history may merely show."""
        shown = [(one.path, one.value) for one in whole.corrections] if whole else []
        edited = exported.corrected(
            {at: new for at, new in values.items() if (at, new) not in shown}, self.time, self.by
        )
        self.into.reports.add(whole.merged(edited) if whole else edited)


def _index(key: object, note: str) -> tuple[str, str]:
    return "" if key is None else str(key), one_line(note)
