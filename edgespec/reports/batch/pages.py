"""A folder's page for each report, and for each version of it that a changed row has replaced."""

import functools
import itertools
import logging
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from edgespec.reports.batch.files import safe_stem
from edgespec.reports.batch.ownership import Files
from edgespec.reports.batch.target import Target
from edgespec.reports.render.formats import PAGE_FORMATS, render_report
from edgespec.reports.stored.journal import Journal
from edgespec.reports.stored.report import Collection, StoredReport

log = logging.getLogger("edgespec")

_RESERVED = ("records", "summary")


class Pages:
    """A page shows "KEY CONTENT VERSION STYLE": its report, that report's row, and all else."""

    def __init__(self, target: Target, journal: Journal, files: Files, reports: Collection) -> None:
        self._target, self._journal, self._files = target, journal, files
        self._stems: dict[str, str] = {}  # by a report's key
        self._taken = set(_RESERVED)  # folded, since a file system may ignore case
        # Pages in an earlier run's format are kept up to date too.
        self._forms = {PurePath(name).suffix[1:] for name in journal.files} & set(PAGE_FORMATS)
        for name in journal.files:
            key, stem = files.shown(name).partition(" ")[0], PurePath(name).stem
            if " " in files.shown(name) and "~new" not in stem and "~replaced" not in stem:
                self._stems[stored.key if (stored := reports.get(key)) else key] = stem
                self._taken.add(stem.casefold())

    def stem_for(self, key: str, name: object) -> str:
        """`safe_stem` never gives a "~"."""
        if key not in self._stems:
            first = safe_stem(key if name is None else name)
            stems = itertools.chain([first], (f"{first}~{number}" for number in itertools.count(2)))
            self._stems[key] = next(stem for stem in stems if stem.casefold() not in self._taken)
            self._taken.add(self._stems[key].casefold())
        return self._stems[key]

    def write(self, stored: StoredReport) -> None:
        stem, wanted = self._stem_of(stored), self._target.form
        forms = {form for form in self._forms if (self._target.folder / f"{stem}.{form}").exists()}
        for name, old in self._replaced(stored, wanted if wanted in PAGE_FORMATS else "md"):
            if not self._files.is_edited(name):
                self._write(name, old)
        for form in sorted(forms | {wanted} & set(PAGE_FORMATS)):
            name = f"{stem}.{form}"
            if self._files.is_edited(name):
                self._write_beside(name, stored)
            elif form in forms or not stored.reading.left_out:
                self._write(name, stored)

    def remove_all_but(self, reports: Iterable[StoredReport], known: Iterable[StoredReport]) -> None:
        """`known` are all that there were."""
        stems = {stored.key: self._stem_of(stored) for stored in known}
        kept = {stored.key: stored for stored in reports}
        replaced = {PurePath(name).stem for one in kept.values() for name, _ in self._replaced(one, "md")}
        gone = {stem for key, stem in stems.items() if key not in kept}
        for name in list(self._journal.files):
            stem = PurePath(name).stem
            if stem.removesuffix("~new") in gone or ("~replaced" in stem and stem not in replaced):
                self._files.remove(name)

    def _stem_of(self, stored: StoredReport) -> str:
        """Its key may be another since its page was named."""
        key = next((key for key in (stored.key, *sorted(stored.keys)) if key in self._stems), stored.key)
        return self.stem_for(key, stored.report.id)

    def _replaced(self, stored: StoredReport, form: str) -> Iterator[tuple[str, StoredReport]]:
        older = {one.source: one for one in stored.readings}
        del older[stored.reading.source]
        for reading in older.values():
            yield f"{self._stem_of(stored)}~replaced-{reading.row[:4]}.{form}", StoredReport(stored.key, (reading,))

    def _shows(self, name: str, stored: StoredReport) -> str:
        return f"{stored.key} {stored.reading.source} {stored.version} {self._target.style_digest(name)}"

    def _write(self, name: str, stored: StoredReport) -> None:
        render = functools.partial(render_report, stored, PurePath(name).suffix[1:], self._target.style)
        self._files.write(name, self._shows(name, stored), render)

    def _write_beside(self, name: str, stored: StoredReport) -> None:
        """An edited page stays in its place, unless it is of a row that has changed."""
        shown, path = self._files.shown(name).split(" "), PurePath(name)
        if shown == self._shows(name, stored).split(" "):
            return
        is_of_old_row = (
            shown[1] != stored.reading.source if shown[1:] else len({one.source for one in stored.readings}) > 1
        )
        data = render_report(stored, path.suffix[1:], self._target.style)
        if is_of_old_row or not self._files.would_lose(name, data):
            self._write(name, stored)
        elif not self._files.is_current(new := f"{path.stem}~new{path.suffix}", self._shows(name, stored)):
            log.warning(
                "%s was edited, so it stays, and the report as it is now is %s", self._target.folder / name, new
            )
            self._write(new, stored)
