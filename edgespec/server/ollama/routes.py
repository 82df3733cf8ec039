"""Ollama's routes for chat, completions and the list of models."""

import time
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response

from edgespec.server.bodies import read_body
from edgespec.server.failures import OLLAMA_PREFIX, Failure
from edgespec.server.generation import generation
from edgespec.server.job_response import JobResponse
from edgespec.server.ollama.descriptions import description, listing
from edgespec.server.ollama.replies import Shape, timestamp
from edgespec.server.ollama.requests import ChatRequest, GenerateRequest, ShowRequest
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job

# Clients choose features by it, so it is that of the Ollama whose API this follows.
OLLAMA_VERSION = "0.12.11"
# Ollama too gives a model that stays for good a date that is far off.
_LONGEST_STAY = 200 * 365 * 86400
_NOT_OFFERED = {
    "pull": "run `edgespec pull` on the server",
    "create": "run `edgespec pull` on the server",
    "delete": "run `edgespec rm` on the server",
    **dict.fromkeys(["embed", "embeddings"], "it doesn't run embedding models"),
    **dict.fromkeys(["push", "copy", "blobs"], "its models are managed on the server"),
}


def ollama_routes(service: Service) -> APIRouter:
    router, models = APIRouter(prefix=OLLAMA_PREFIX), service.models

    @router.api_route("/version", methods=["GET", "HEAD"])
    async def version() -> Event:
        return {"version": OLLAMA_VERSION}

    @router.api_route("/tags", methods=["GET", "HEAD"])
    def tags() -> Event:
        return {"models": list(map(listing, models.listed()))}

    @router.get("/ps")
    def running() -> Event:
        if not (loaded := models.loaded):
            return {"models": []}
        expires = timestamp(min(models.expires, time.time() + _LONGEST_STAY))
        state = {"expires_at": expires, "size_vram": 0, "context_length": loaded.engine.core.verifier.context_limit}
        return {"models": [listing(loaded.model) | state]}

    @router.post("/show")
    async def show(request: Request) -> Event:
        wanted = await read_body(request, ShowRequest)
        return await service.checked(description, await service.find_model(wanted.model))

    @router.post("/chat")
    async def chat(request: Request) -> Response:
        return await _generation(service, await read_body(request, ChatRequest))

    @router.post("/generate")
    async def generate(request: Request) -> Response:
        return await _generation(service, await read_body(request, GenerateRequest))

    async def not_offered(request: Request) -> None:
        name = request.scope["path"].split("/")[2]
        raise Failure(501, None, f"edgespec doesn't offer {OLLAMA_PREFIX}/{name}; {_NOT_OFFERED[name]}")

    for path in [*_NOT_OFFERED, "blobs/{digest}"]:
        router.add_api_route(f"/{path}", not_offered, methods=["POST", "HEAD", "DELETE"])
    return router


async def _generation(service: Service, wanted: ChatRequest | GenerateRequest) -> Response:
    model, models = await service.find_model(wanted.model), service.models
    shape = Shape(wanted.model or model.name, is_chat=isinstance(wanted, ChatRequest))
    if prompt := wanted.given():
        events, options = shape.lines if wanted.stream else shape.whole, wanted.generate_options()
        return generation(service, model, prompt, options, events, stream=wanted.stream, keep_alive=wanted.seconds_kept)

    def load_or_unload(job: Job) -> Iterator[Event]:
        if wanted.seconds_kept:
            models.engine_for(model, wanted.seconds_kept)
        elif models.loaded and models.loaded.model == model:
            models.unload()
        yield shape.event() | {"done": True, "done_reason": "load" if wanted.seconds_kept else "unload"}

    return JobResponse(service, bool, load_or_unload, stream=wanted.stream)
