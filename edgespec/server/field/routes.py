"""The routes that the page calls. They change with the page, and are no part of the public API.

The page holds a report until it is saved, so correcting and exporting work even when the store doesn't. A save is a
merge, so it can be repeated, and two people's corrections to one report are both kept.
"""

import asyncio
import dataclasses
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from edgespec.errors import InputError
from edgespec.power.policy.auto import AutoMode
from edgespec.power.sensors.monitor import Monitor
from edgespec.reports import wording
from edgespec.reports.editing import Edit
from edgespec.reports.record import Flag
from edgespec.reports.render.formats import render_batch, render_report
from edgespec.reports.report import MAX_NOTE_CHARACTERS, Report
from edgespec.reports.stored.report import StoredReport, this_device, timestamp
from edgespec.reports.stored.selection import Selection, heading
from edgespec.reports.stored.store import ReportStore, Saved
from edgespec.reports.stored.templates import Templates
from edgespec.reports.stored.upgrade import from_revisions
from edgespec.reports.template import FINDINGS, NOT_CHECKED
from edgespec.server.bodies import Body, read_body
from edgespec.server.failures import Failure
from edgespec.server.field.progress import Progress
from edgespec.server.field.view import report_view
from edgespec.server.job_response import JobResponse
from edgespec.server.report_routes import ReportRequest
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job
from edgespec.system.machine import sysfs

Format = Literal["md", "html", "docx", "pdf", "csv", "xlsx", "jsonl"]
Typed = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)]


class Holding(Body):
    content: dict[str, Any]  # a stored report's JSON


class Correction(Holding):
    action: Literal["set", "remove", "dismiss"]
    part: Annotated[int, Field(ge=0)] = 0
    path: str
    values: dict[
        Literal["value", "name", "status", "count", "unit", "low", "bound", "out_of", "stage", "part", "severity"],
        Typed,
    ] = Field(default_factory=dict)
    reason: str = ""  # of the flag to dismiss

    def applied_to(self, stored: StoredReport) -> StoredReport:
        edit, number = Edit(stored.report), self.part
        if number > len(stored.report.parts):
            raise InputError("this report has no such part")
        if self.action == "dismiss":
            edit.dismiss(number, Flag(self.path, self.reason))
        elif self.action == "remove":
            edit.remove(number, edit.key_at(number, self.path))
        elif self.path == FINDINGS:
            edit.finding(number, None, {"name": ""} | self._attributes())
        elif self.path.partition(".")[0] in (FINDINGS, NOT_CHECKED):
            edit.finding(number, edit.key_at(number, self.path), self._attributes())
            edit.confirm(number, self.path)
        else:
            edit.field(number, self.path, self.values.get("value", ""))
            edit.confirm(number, self.path)
        return stored.corrected(edit.values, timestamp(), this_device())

    def _attributes(self) -> dict[str, str]:
        return {name: text for name, text in self.values.items() if name != "value"}


class Saving(Holding):
    was_saved: bool = False


class Opening(Body):
    key: str


class Export(Holding):
    format: Format


class BatchExport(Body):
    template: str  # its name
    format: Format


def field_routes(service: Service, store: ReportStore) -> APIRouter:
    router, monitor, auto = APIRouter(prefix="/page"), Monitor(sysfs()), AutoMode()
    rendering = asyncio.Lock()

    async def held(wanted: Holding) -> StoredReport:
        content, templates = wanted.content, Templates(service.templates.values())
        if not templates.holds_those_of(content):
            for template in await run_in_threadpool(store.templates):
                templates.add(template)
        if "readings" in content:
            return StoredReport.from_json(content, templates)
        # A browser may still hold a report that version 0.1.0 wrote.
        return from_revisions([content], timestamp(), templates.fitting([dict(content.get("record", ()))]))

    @router.get("/status")
    def status() -> Event:
        state = monitor.state(now := time.monotonic(), starting=True)
        mode, reason = auto.choose(state, now) if service.power == "auto" else (service.power, "as asked")
        supply = {"on_battery": state.on_battery, "battery_percent": state.battery_percent}
        power = {"mode": mode, "reason": reason, **supply}
        return {"model": service.model, "jobs": service.worker.jobs, "power": power, "most": MAX_NOTE_CHARACTERS}

    @router.post("/write")
    async def write(request: Request) -> Response:
        wanted = await read_body(request, ReportRequest)
        template = service.template(wanted.template)

        def work(job: Job) -> Iterator[Event]:
            progress = Progress(job.post)
            progress.values_read(Report(None, wanted.note, template, {}, {}, [], {}))
            stored = StoredReport.new(report := wanted.write(service, template, job, progress))
            report.id = stored.key
            reading = dataclasses.replace(stored.reading, speed=progress.speed(), today=wanted.today)
            yield {"event": "report", **_shown(StoredReport.of(reading))}

        return JobResponse(service, lambda: wanted.check(template), work, stream=True)

    @router.post("/correct")
    async def correct(request: Request) -> Event:
        wanted = await read_body(request, Correction)
        return _shown(wanted.applied_to(await held(wanted)))

    @router.post("/save")
    async def save(request: Request) -> Event:
        wanted = await read_body(request, Saving)
        if not (stored := await run_in_threadpool(store.save, await held(wanted), only_if_there=wanted.was_saved)):
            raise Failure(410, "report_deleted", "this report has been deleted elsewhere since it was opened here")
        return _shown(stored) | {"was_saved": True}

    @router.get("/saved")
    def saved() -> Event:
        return {"reports": [_listed(one) for one in store.latest() if not one.stored.reading.left_out]}

    @router.post("/open")
    async def open_saved(request: Request) -> Event:
        if not (stored := await run_in_threadpool(store.get, (await read_body(request, Opening)).key)):
            raise Failure(404, "report_not_found", "that report is not among the saved ones")
        return _shown(stored) | {"was_saved": True}

    @router.post("/delete")
    async def delete(request: Request) -> Event:
        if not await run_in_threadpool(store.delete, await held(await read_body(request, Holding))):
            raise Failure(409, "report_changed", "this report has been changed elsewhere; open it again first")
        return {}

    @router.post("/export")
    async def export(request: Request) -> Response:
        wanted = await read_body(request, Export)
        stored = await held(wanted)
        async with rendering:
            return _download(await run_in_threadpool(render_report, stored, wanted.format))

    @router.post("/export-saved")
    async def export_saved(request: Request) -> Response:
        wanted = await read_body(request, BatchExport)
        if not (reports := await run_in_threadpool(lambda: Selection(template=wanted.template).of(store.all()))):
            raise Failure(404, "report_not_found", "no report of that template is saved")
        # Charts and fonts have settings that the whole process shares, so one file is rendered at a time.
        async with rendering:
            return _download(await run_in_threadpool(render_batch, reports[0].report.template, reports, wanted.format))

    return router


def _shown(stored: StoredReport) -> Event:
    view = report_view(stored.report) | {"speed": stored.reading.speed}
    return {"content": stored.as_json(), "view": view, "template": stored.report.template.name}


def _listed(saved: Saved) -> Event:
    report = saved.stored.report
    return {
        "key": saved.stored.key,
        "saved": saved.saved,
        "template": {"name": report.template.name, "title": report.template.title},
        "heading": heading(report),
        "excerpt": report.note[:120],
        "flag_count": len(report.all_flags),
        "alert_count": len(wording.alerts_of(report)),
    }


def _download(data: bytes) -> Response:
    """The page names the file."""
    return Response(data, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"})
