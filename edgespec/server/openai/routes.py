"""Chat completions, completions and models."""

from fastapi import APIRouter, Request, Response

from edgespec.server.bodies import read_body
from edgespec.server.generation import generation
from edgespec.server.models import ServedModel
from edgespec.server.openai.replies import ChatShape, CompletionShape, Shape
from edgespec.server.openai.requests import ChatRequest, CompletionRequest
from edgespec.server.service import Service
from edgespec.server.worker import Event


def openai_routes(service: Service) -> APIRouter:
    router = APIRouter()

    def listed(model: ServedModel) -> Event:
        return {"id": model.name, "object": "model", "created": service.started, "owned_by": "edgespec"}

    # llama-server has two of these without /v1 too, so its clients are often set up with the bare address.
    @router.get("/models")
    @router.get("/v1/models")
    def models() -> Event:
        return {"object": "list", "data": list(map(listed, service.models.listed()))}

    @router.get("/v1/models/{name:path}")
    def model(name: str) -> Event:
        return listed(service.models.find(name))

    @router.post("/chat/completions")
    @router.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        return await _generation(service, await read_body(request, ChatRequest), ChatShape)

    @router.post("/v1/completions")
    async def completion(request: Request) -> Response:
        return await _generation(service, await read_body(request, CompletionRequest), CompletionShape)

    return router


async def _generation(service: Service, wanted: ChatRequest | CompletionRequest, shape_of: type[Shape]) -> Response:
    model, options = await service.find_model(wanted.model), wanted.options()
    shape = shape_of(model.name, options["logprobs"] is not None, wanted.reasoning_format == "none")
    with_usage = bool(wanted.stream_options and wanted.stream_options.include_usage)
    return generation(
        service,
        model,
        wanted.given(),
        options,
        lambda reply, _: shape.chunks(reply, with_usage) if wanted.stream else shape.whole(reply),
        stream=wanted.stream,
    )
