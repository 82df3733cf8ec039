"""The routes put together, behind the gate."""

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from edgespec.reports.stored.store import ReportStore
from edgespec.server.access import Access
from edgespec.server.failures import Failure
from edgespec.server.field.assets import asset_paths, asset_routes
from edgespec.server.field.routes import field_routes
from edgespec.server.middleware import Middleware
from edgespec.server.ollama.routes import ollama_routes
from edgespec.server.openai.routes import openai_routes
from edgespec.server.report_routes import report_routes
from edgespec.server.service import Service


def make_app(service: Service, store: ReportStore, access: Access) -> FastAPI:
    app = FastAPI(
        openapi_url=None,  # its documentation pages load scripts from elsewhere
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Middleware, access=access, keyless_paths={"/health", "/v1/health", *asset_paths()})

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        message = f"this server has no route {request.method} {request.scope['path'][:100]}"
        return Failure(error.status_code, "unknown_url", message, headers=error.headers).response(request.scope)

    @app.api_route("/health", methods=["GET", "HEAD"])
    @app.api_route("/v1/health", methods=["GET", "HEAD"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    apis = openai_routes(service), ollama_routes(service), report_routes(service)
    for router in (*apis, field_routes(service, store), asset_routes()):
        app.include_router(router)
    return app
