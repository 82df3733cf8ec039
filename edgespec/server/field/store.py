"""Saved reports. A save adds a revision and changes none, and each report keeps its own copy of its template."""

import datetime
import functools
import sqlite3
from pathlib import Path
from typing import NamedTuple

from edgespec.reports.template import Template
from edgespec.reports.template_file import parse_template
from edgespec.server.failures import Failure
from edgespec.server.field.content import Content
from edgespec.server.field.database import Database
from edgespec.server.service import ServedTemplate

_LATEST = """
SELECT content, revision, saved, name, source FROM revisions AS one JOIN templates ON digest = template
WHERE revision = (SELECT max(revision) FROM revisions WHERE report = one.report) AND (?1 IS NULL OR report = ?1)
ORDER BY one.rowid DESC
"""


class Saved(NamedTuple):
    content: Content
    revision: int
    saved: str  # in ISO 8601
    template: Template


class ReportStore:
    """Safe from any thread or process. Nothing is written until the first save."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home / "reports")

    def all(self) -> list[Saved]:
        """The last saved first."""
        with self._database.opened() as database:
            return _latest(database, None)

    def get(self, report_id: str) -> Saved:
        with self._database.opened() as database:
            return _one(database, report_id)

    def template(self, digest: str) -> ServedTemplate | None:
        with self._database.opened() as database:
            row = database.execute("SELECT name, source FROM templates WHERE digest = ?", [digest]).fetchone()
        return ServedTemplate(_parsed(*row), row[1]) if row else None

    def save(self, content: Content, served: ServedTemplate, revision: int) -> int:
        """`revision` is the one that was edited, or 0 for a new report. Return the one that now holds `content`."""
        with self._database.opened(writing=True) as database:
            for latest in _latest(database, content.id):
                if latest.content == content:  # as when the answer to a save was lost, and it is sent again
                    return latest.revision
                _check_current(latest, revision)
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
            kept = content.template, served.template.name, served.source
            added = content.id, revision + 1, now, content.template, content.model_dump_json()
            database.execute("INSERT OR IGNORE INTO templates VALUES (?, ?, ?)", kept)
            database.execute("INSERT INTO revisions VALUES (?, ?, ?, ?, ?)", added)
        return revision + 1

    def delete(self, report_id: str, revision: int) -> None:
        """With all its revisions."""
        with self._database.opened(writing=True) as database:
            _check_current(_one(database, report_id), revision)
            database.execute("DELETE FROM revisions WHERE report = ?", [report_id])


@functools.lru_cache(maxsize=32)
def _parsed(name: str, source: str) -> Template:
    return parse_template(source, Path(f"{name}.toml"))


def _latest(database: sqlite3.Connection, report_id: str | None) -> list[Saved]:
    return [
        Saved(Content.model_validate_json(content), revision, saved, _parsed(name, source))
        for content, revision, saved, name, source in database.execute(_LATEST, [report_id])
    ]


def _one(database: sqlite3.Connection, report_id: str) -> Saved:
    if not (found := _latest(database, report_id)):
        raise Failure(404, "report_not_found", "that report is not among the saved ones")
    return found[0]


def _check_current(latest: Saved, revision: int) -> None:
    if latest.revision != revision:
        raise Failure(409, "report_changed", "this report has been changed elsewhere since it was opened here")
