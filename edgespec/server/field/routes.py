"""The routes that the page calls. They change with the page, and are no part of the public API.

The page holds a report until it is saved, so correcting and exporting work even when the store doesn't.
"""

import dataclasses
import time
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response

from edgespec.power.policy.auto import AutoMode
from edgespec.power.sensors.monitor import Monitor
from edgespec.reports.render.formats import render_report
from edgespec.reports.report import MAX_NOTE_CHARACTERS, Report
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.store import ReportStore
from edgespec.server.bodies import read_body
from edgespec.server.field.assets import page_version
from edgespec.server.field.changes import Change, with_changes
from edgespec.server.field.held import Holding, download, shown
from edgespec.server.field.progress import Progress
from edgespec.server.field.saved import Format, saved_routes
from edgespec.server.field.write_ups import write_up_routes
from edgespec.server.job_response import JobResponse
from edgespec.server.report_routes import ReportRequest
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job
from edgespec.system.machine import sysfs


class Correcting(Holding):
    changes: list[Change]


class Export(Holding):
    format: Format


def field_routes(service: Service, store: ReportStore) -> APIRouter:
    router, monitor, auto = APIRouter(prefix="/page"), Monitor(sysfs()), AutoMode()
    router.include_router(saved_routes(service, store))
    router.include_router(write_up_routes(service, store))

    @router.get("/status")
    def status() -> Event:
        state = monitor.state(now := time.monotonic(), starting=True)
        mode, reason = auto.choose(state, now) if service.power == "auto" else (service.power, "as asked")
        supply = {"on_battery": state.on_battery, "battery_percent": state.battery_percent}
        return {
            "model": service.model,
            "power": {"mode": mode, "reason": reason, **supply},
            "most": MAX_NOTE_CHARACTERS,
            "templates": [
                {"name": one.name, "title": one.title, "subject": one.subject} for one in service.templates.values()
            ],
            "version": page_version(),
        }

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
            yield {"event": "report", **shown(StoredReport.of(reading))}

        return JobResponse(service, lambda: wanted.check(template), work, stream=True)

    @router.post("/correct")
    async def correct(request: Request) -> Event:
        wanted = await read_body(request, Correcting)
        return shown(with_changes(await wanted.report(service, store), wanted.changes))

    @router.post("/export")
    async def export(request: Request) -> Response:
        wanted = await read_body(request, Export)
        stored = await wanted.report(service, store)
        return await download(lambda: render_report(stored, wanted.format))

    return router
