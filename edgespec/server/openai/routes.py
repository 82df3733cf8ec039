"""Chat completions, completions and models."""

from collections.abc import Iterator, Sequence

from fastapi import APIRouter, Request, Response

from edgespec.engine.request import check_options
from edgespec.server.bodies import read_body
from edgespec.server.job_response import JobResponse
from edgespec.server.openai.replies import ChatShape, CompletionShape, Shape
from edgespec.server.openai.requests import ChatRequest, CompletionRequest, GenerationRequest
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job
from edgespec.text.prompt import Message


def openai_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")
    listed = {"id": service.model, "object": "model", "created": service.started, "owned_by": "edgespec"}

    @router.get("/models")
    async def models() -> Event:
        return {"object": "list", "data": [listed]}

    @router.get("/models/{name:path}")
    async def model(name: str) -> Event:
        service.check_model(name)
        return listed

    @router.post("/chat/completions")
    async def chat(request: Request) -> Response:
        wanted = await read_body(request, ChatRequest)
        return _generation(service, wanted, wanted.chat(), ChatShape)

    @router.post("/completions")
    async def completion(request: Request) -> Response:
        wanted = await read_body(request, CompletionRequest)
        return _generation(service, wanted, wanted.prompt, CompletionShape)

    return router


def _generation(
    service: Service, wanted: GenerationRequest, prompt: str | Sequence[Message], shape_of: type[Shape]
) -> Response:
    service.check_model(wanted.model)
    options = wanted.options()

    def check() -> None:
        checked = check_options(system=None, **options)
        service.check_lengths(prompt, checked.thinking, checked.prediction)

    def work(job: Job) -> Iterator[Event]:
        reply = service.engine.generate(prompt, **options)
        job.on_cancel(reply.cancel)
        shape = shape_of(service.model, options["logprobs"] is not None)
        with_usage = bool(wanted.stream_options and wanted.stream_options.include_usage)
        return shape.chunks(reply, with_usage) if wanted.stream else shape.whole(reply)

    return JobResponse(service, check, work, stream=wanted.stream)
