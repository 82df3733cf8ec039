"""The page's routes for a write-up of some saved reports. The browser holds it, and the server stores nothing."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import pydantic
from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from edgespec.errors import InputError
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.selection import heading
from edgespec.reports.stored.store import ReportStore
from edgespec.reports.writeup.journal import Journal
from edgespec.reports.writeup.request import parse_request
from edgespec.reports.writeup.result import WriteUp
from edgespec.reports.writeup.writer import write_up
from edgespec.server.bodies import Body, read_body
from edgespec.server.field.held import download
from edgespec.server.field.saved import Choosing
from edgespec.server.job_response import JobResponse
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job

# Their notes must fit in a browser's storage, and the write-up in a request's body.
MOST_REPORTS = 1000
_RESUMABLE = 4


class Writing(Choosing):
    instruction: str


class Export(Body):
    content: dict[str, Any]  # as `_shown` gave it, with its text as edited
    ids: list[str | int]
    format: str

    def write_up(self) -> WriteUp:
        try:
            held = pydantic.TypeAdapter(WriteUp).validate_python(self.content)
            cited = [dataclasses.replace(one, sources=[self.ids[at] for at in one.positions]) for one in held.sentences]
        except (pydantic.ValidationError, IndexError):
            raise InputError("this write-up is damaged; copy its text, or write it again") from None
        return dataclasses.replace(held, sentences=cited)


def write_up_routes(service: Service, store: ReportStore) -> APIRouter:
    router = APIRouter()

    @functools.lru_cache(maxsize=_RESUMABLE)
    def journal_of(request: str) -> Journal:
        """A phone drops its connection when its screen locks. The same request then goes on from there."""
        return Journal()

    @router.post("/write-up")
    async def write(request: Request) -> Response:
        wanted = await read_body(request, Writing)
        reports = await run_in_threadpool(wanted.reports, store)

        def check() -> None:
            parse_request(wanted.instruction)
            if len(reports) > MOST_REPORTS:
                raise InputError(f"the page writes up {MOST_REPORTS:,} reports at most; choose fewer")

        def work(job: Job) -> Iterator[Event]:
            def progress(stage: str, done: int, total: int) -> None:
                job.post({"event": "progress", "stage": stage, "done": done, "total": total})

            engine, journal = service.models.engine_for(service.models.first), journal_of(wanted.model_dump_json())
            result = write_up(
                engine, wanted.instruction, reports, resume=journal, progress=progress, cancel=job.cancelled
            )
            yield {"event": "write-up", **_shown(result, reports)}

        return JobResponse(service, check, work, stream=True)

    @router.post("/export-write-up")
    async def export(request: Request) -> Response:
        wanted = await read_body(request, Export)
        return await download(lambda: wanted.write_up().render(wanted.format))

    return router


def _shown(result: WriteUp, reports: Sequence[StoredReport]) -> Event:
    """A sentence names its notes only by their positions, as many sentences cite them all."""
    sentences = [vars(one) | {"sources": [], "mark": one.mark} for one in result.sentences]
    return {"content": dataclasses.asdict(result) | {"sentences": sentences}, "notes": list(map(_note, reports))}


def _note(stored: StoredReport) -> Event:
    report = stored.report
    return {
        "id": stored.key if report.id is None else report.id,
        "heading": heading(report) or report.template.title,
        "text": report.note,
        "corrections": report.changes,
    }
