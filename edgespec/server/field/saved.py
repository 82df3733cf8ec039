"""The page's routes for saved reports.

A save is a merge, so it can be repeated, and two people's corrections to one report are both kept.
"""

import json
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse

from edgespec.reports.render.formats import render_batch
from edgespec.reports.stored.backup import Backup
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.selection import Selection
from edgespec.reports.stored.store import ReportStore
from edgespec.server.bodies import Body, read_body
from edgespec.server.failures import Failure
from edgespec.server.field.held import Holding, download, shown
from edgespec.server.service import Service
from edgespec.server.worker import Event

PAGE_LENGTH = 20
# To count them all would cost more as they grew.
MOST_COUNTED = 99

Format = Literal["md", "html", "docx", "pdf", "csv", "xlsx", "jsonl"]
Day = Annotated[str, Field(pattern=r"^([0-9]{4}-[0-9]{2}-[0-9]{2})?$")]


class Filter(Body):
    search: Annotated[str, Field(max_length=200)] = ""
    since: Day = ""
    until: Day = ""
    place: str = ""
    template: str = ""
    flagged: bool = False
    alerts: bool = False

    @property
    def selection(self) -> Selection:
        places = [self.place] if self.place else []
        return Selection(self.since, self.until, places, self.template, self.flagged, self.alerts)


class Listing(Filter):
    before: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None  # too large for a number in JavaScript


class Choosing(Filter):
    keys: list[str] | None = None  # those that were ticked, in place of all that match

    def reports(self, store: ReportStore) -> list[StoredReport]:
        reports = store.chosen(self.selection, self.search, self.keys)
        if gone := set(self.keys or ()).difference(*(one.keys for one in reports)):
            message = f"{len(gone)} of the ticked reports can't be found any more; clear the ticks and choose again"
            raise Failure(404, "report_not_found", message)
        if not reports:
            raise Failure(404, "report_not_found", "no saved report matches")
        return reports


class BatchExport(Choosing):
    format: Format


class Saving(Holding):
    again: bool = False  # though it has been deleted


class Opening(Body):
    key: str


def saved_routes(service: Service, store: ReportStore) -> APIRouter:
    router, backup = APIRouter(), Backup(store)

    @router.post("/save")
    async def save(request: Request, afterwards: BackgroundTasks) -> Event:
        wanted = await read_body(request, Saving)
        sent = await wanted.report(service, store)
        if not (stored := await run_in_threadpool(store.save, sent, unless_deleted=not wanted.again)):
            raise Failure(410, "report_deleted", "this report has been deleted elsewhere since it was saved")
        afterwards.add_task(backup.refresh)
        return shown(stored) | {"merged": len(stored.corrections) > len(sent.corrections)}

    @router.post("/list")
    async def listed(request: Request) -> Response:
        wanted = await read_body(request, Listing)
        before = int(wanted.before) if wanted.before else None
        found = await run_in_threadpool(store.find, wanted.selection, wanted.search, MOST_COUNTED + 1, before)
        return JSONResponse(
            {
                "reports": [json.loads(one.summary) for one in found[:PAGE_LENGTH]],
                "next": str(found[PAGE_LENGTH - 1].position) if found[PAGE_LENGTH:] else None,
                "count": len(found) if len(found) <= MOST_COUNTED else None,
            }
        )

    @router.post("/count")
    async def count(request: Request) -> Event:
        wanted = await read_body(request, Filter)
        return {"count": len(await run_in_threadpool(store.find, wanted.selection, wanted.search))}

    @router.get("/choices")
    def choices() -> Event:
        return {"places": store.places(), "templates": {one.name: one.title for one in store.templates()}}

    @router.post("/open")
    async def open_saved(request: Request) -> Event:
        if not (stored := await run_in_threadpool(store.get, (await read_body(request, Opening)).key)):
            raise Failure(404, "report_not_found", "that report is no longer among the saved ones")
        return shown(stored)

    @router.post("/delete")
    async def delete(request: Request, afterwards: BackgroundTasks) -> Event:
        seen = await (await read_body(request, Holding)).report(service, store)
        if not await run_in_threadpool(store.delete, seen):
            raise Failure(409, "report_changed", "this report has been changed elsewhere; open it again first")
        afterwards.add_task(backup.refresh, now=True)
        return {}

    @router.post("/export-saved")
    async def export(request: Request) -> Response:
        wanted = await read_body(request, BatchExport)
        reports = await run_in_threadpool(wanted.reports, store)
        return await download(lambda: render_batch(reports[-1].report.template, reports, wanted.format))

    @router.get("/backup")
    async def copy() -> Response:
        def whole() -> bytes:
            with tempfile.TemporaryDirectory() as folder:
                store.copy_to(path := Path(folder, "reports.sqlite"))
                return path.read_bytes()

        return await download(whole)

    return router
