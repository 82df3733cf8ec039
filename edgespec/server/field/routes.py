"""The routes that the page calls. They change with the page, and are no part of the public API.

The page holds a report until it is saved, so correcting and exporting work even when the store doesn't.
"""

import asyncio
import time
from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from edgespec.power.policy.auto import AutoMode
from edgespec.power.sensors.monitor import Monitor
from edgespec.reports import correction, wording
from edgespec.reports.render.formats import render_batch, render_report
from edgespec.reports.report import MAX_NOTE_CHARACTERS, Flag, Report
from edgespec.reports.template import FINDINGS, NOT_CHECKED, Template
from edgespec.server.bodies import Body, read_body
from edgespec.server.failures import Failure
from edgespec.server.field.content import Content, new_id
from edgespec.server.field.progress import Progress
from edgespec.server.field.store import ReportStore, Saved
from edgespec.server.field.view import heading, report_view
from edgespec.server.job_response import JobResponse
from edgespec.server.report_routes import ReportRequest
from edgespec.server.service import ServedTemplate, Service
from edgespec.server.worker import Event, Job
from edgespec.system.machine import sysfs

Format = Literal["md", "html", "docx", "csv", "jsonl"]
Revision = Annotated[int, Field(ge=0, lt=2**31)]
Typed = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)]


class Values(Body):
    value: Typed = ""  # of a field
    name: Typed = ""  # the rest are of a finding
    status: str = ""
    count: Typed = ""
    unit: str = ""


class Correction(Body):
    content: Content
    action: Literal["set", "remove", "dismiss"]
    path: str
    values: Values = Values()
    reason: str = ""  # of the flag to dismiss

    def applied_to(self, report: Report) -> Report:
        if self.action == "dismiss":
            return correction.dismiss_flag(report, Flag(self.path, self.reason))
        if self.action == "remove":
            return correction.remove_finding(report, self.path)
        if self.path.partition(".")[0] in (FINDINGS, NOT_CHECKED):
            return correction.correct_finding(report, self.path, **self.values.model_dump(exclude={"value"}))
        return correction.correct_field(report, self.path, self.values.value)


class Saving(Body):
    content: Content
    revision: Revision
    as_copy: bool = False


class Opening(Body):
    id: str


class Deletion(Opening):
    revision: Revision


class Export(Body):
    content: Content
    format: Format


class BatchExport(Body):
    template: str  # its digest
    format: Format


def field_routes(service: Service, store: ReportStore) -> APIRouter:
    router, monitor, auto = APIRouter(prefix="/page"), Monitor(sysfs()), AutoMode()
    rendering = asyncio.Lock()

    async def template_of(digest: str) -> ServedTemplate:
        served = next((one for one in service.templates.values() if one.template.digest == digest), None)
        if not (served := served or await run_in_threadpool(store.template, digest)):
            message = "this report's template has changed since it was written; write it again from its note"
            raise Failure(404, "template_not_found", message)
        return served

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
            report = wanted.write(service, template, job, progress)
            yield {"event": "report", **_shown(Content.new(report, progress.speed()), template)}

        return JobResponse(service, lambda: wanted.check(template), work, stream=True)

    @router.post("/correct")
    async def correct(request: Request) -> Event:
        wanted = await read_body(request, Correction)
        template = (await template_of(wanted.content.template)).template
        return _shown(wanted.content.holding(wanted.applied_to(wanted.content.report(template))), template)

    @router.post("/save")
    async def save(request: Request) -> Event:
        wanted = await read_body(request, Saving)
        content = wanted.content.model_copy(update={"id": new_id()}) if wanted.as_copy else wanted.content
        served = await template_of(content.template)
        shown = _shown(content, served.template)
        revision = await run_in_threadpool(store.save, content, served, 0 if wanted.as_copy else wanted.revision)
        return shown | {"revision": revision}

    @router.get("/saved")
    def saved() -> Event:
        return {"reports": [_listed(one) for one in store.all()]}

    @router.post("/open")
    async def open_saved(request: Request) -> Event:
        found = await run_in_threadpool(store.get, (await read_body(request, Opening)).id)
        return _shown(found.content, found.template) | {"revision": found.revision}

    @router.post("/delete")
    async def delete(request: Request) -> Event:
        wanted = await read_body(request, Deletion)
        await run_in_threadpool(store.delete, wanted.id, wanted.revision)
        return {}

    @router.post("/export")
    async def export(request: Request) -> Response:
        wanted = await read_body(request, Export)
        report = wanted.content.report((await template_of(wanted.content.template)).template)
        return _download(await run_in_threadpool(render_report, report, wanted.format))

    @router.post("/export-saved")
    async def export_saved(request: Request) -> Response:
        wanted = await read_body(request, BatchExport)
        template = (await template_of(wanted.template)).template
        found = [one.content for one in await run_in_threadpool(store.all) if one.content.template == wanted.template]
        reports = [content.report(template) for content in sorted(found, key=lambda content: content.written)]
        # Charts are drawn with settings that the whole process shares, so one batch is rendered at a time.
        async with rendering:
            return _download(await run_in_threadpool(render_batch, template, reports, len(reports), wanted.format))

    return router


def _shown(content: Content, template: Template) -> Event:
    return {"content": content.model_dump(), "view": report_view(content.report(template)), "template": template.name}


def _listed(saved: Saved) -> Event:
    report, template = saved.content.report(saved.template), saved.template
    return {
        "id": report.id,
        "saved": saved.saved,
        "template": {"name": template.name, "digest": template.digest, "title": template.title},
        "heading": heading(report),
        "excerpt": report.note[:120],
        "flag_count": len(report.flags),
        "alert_count": len(wording.alerts_of(report)),
    }


def _download(data: bytes) -> Response:
    """The page names the file."""
    return Response(data, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"})
