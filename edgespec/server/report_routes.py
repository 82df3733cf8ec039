"""Templates, reports and redaction. None of these stores anything."""

import dataclasses
import datetime
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from edgespec import redaction
from edgespec.errors import InputError
from edgespec.reports.extraction.given import given_values
from edgespec.reports.report import Report
from edgespec.reports.template import Template
from edgespec.reports.watching import Watcher
from edgespec.reports.writer import check_note, write_watched
from edgespec.server.bodies import Body, read_body
from edgespec.server.failures import Failure
from edgespec.server.job_response import JobResponse
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job


class ReportRequest(Body):
    model: str | None = None
    note: str
    template: str | None = None
    id: str | int | None = None
    given: dict[str, Any] = Field(default_factory=dict)
    today: str | None = None
    force: bool = False

    def check(self, template: Template) -> None:
        try:
            datetime.date.fromisoformat(self.today or "2000-01-01")
        except ValueError:
            raise InputError("today must be a date such as 2026-06-12") from None
        if not given_values(template, self.given).record or self.note.strip():
            check_note(self.note)

    def write(self, service: Service, template: Template, job: Job, watcher: Watcher | None = None) -> Report:
        options: dict[str, Any] = {"id": self.id, "given": self.given, "today": self.today, "force": self.force}
        engine = service.models.engine_for(service.models.find(self.model))
        try:
            return write_watched(engine, self.note, template, watcher, **options, cancel=job.cancelled)
        except InputError as error:
            reason, options_named, _ = str(error).partition("; see --template")
            if options_named:
                raise Failure(400, "off_subject", f"{reason}; choose another template, or set force") from None
            raise


class RedactionRequest(Body):
    model: str | None = None
    text: str


def report_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/templates")
    async def templates() -> Event:
        return {"object": "list", "data": [_listed(template) for template in service.templates.values()]}

    @router.post("/reports")
    async def report(request: Request) -> Response:
        wanted = await read_body(request, ReportRequest)
        await service.find_model(wanted.model)
        template = service.template(wanted.template)

        def work(job: Job) -> Iterator[Event]:
            yield wanted.write(service, template, job).as_json()

        return JobResponse(service, lambda: wanted.check(template), work, stream=False)

    @router.post("/redactions")
    async def redact(request: Request) -> Response:
        wanted = await read_body(request, RedactionRequest)
        model = await service.find_model(wanted.model)

        def work(job: Job) -> Iterator[Event]:
            engine = service.models.engine_for(model)
            yield dataclasses.asdict(redaction.redact(engine, wanted.text, cancel=job.cancelled))

        return JobResponse(service, lambda: redaction.check_source(wanted.text), work, stream=False)

    return router


def _listed(template: Template) -> Event:
    fields = [{"key": field.key, "label": field.label, "type": field.type} for field in template.fields]
    return {"id": template.name, "title": template.title, "subject": template.subject, "fields": fields}
