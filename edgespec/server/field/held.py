"""Reports on their way between the browser, which holds one until it is saved, and the server."""

import threading
from collections.abc import Callable
from typing import Any

from fastapi import Response
from starlette.concurrency import run_in_threadpool

from edgespec.reports.stored.report import StoredReport, timestamp
from edgespec.reports.stored.store import ReportStore
from edgespec.reports.stored.templates import Templates
from edgespec.reports.stored.upgrade import from_revisions
from edgespec.server.bodies import Body
from edgespec.server.field.view import report_view
from edgespec.server.service import Service
from edgespec.server.worker import Event

# Charts and fonts have settings that the whole process shares, so one file is rendered at a time.
_rendering = threading.Lock()


class Holding(Body):
    content: dict[str, Any]  # a stored report's JSON

    async def report(self, service: Service, store: ReportStore) -> StoredReport:
        content, templates = self.content, Templates(service.templates.values())
        if not templates.holds_those_of(content):
            for template in await run_in_threadpool(store.templates):
                templates.add(template)
        if "readings" in content:
            return StoredReport.from_json(content, templates)
        # A browser may still hold a report that version 0.1.0 wrote.
        return from_revisions([content], timestamp(), templates.fitting([dict(content.get("record", ()))]))


def shown(stored: StoredReport) -> Event:
    return {"content": stored.as_json(), "view": report_view(stored.report) | {"speed": stored.reading.speed}}


async def download(render: Callable[[], bytes]) -> Response:
    """The page names the file."""

    def in_turn() -> bytes:
        with _rendering:
            return render()

    data = await run_in_threadpool(in_turn)
    return Response(data, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"})
