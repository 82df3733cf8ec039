"""The page's own files. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

_FOLDER = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def asset_paths() -> dict[str, Path]:
    files = (file for file in _FOLDER.iterdir() if file.suffix in _TYPES)
    return {"/" if file.name == "index.html" else f"/static/{file.name}": file for file in files}


def asset_routes() -> APIRouter:
    router = APIRouter()
    assets = {path: (file.read_bytes(), _TYPES[file.suffix]) for path, file in asset_paths().items()}

    async def asset(request: Request) -> Response:
        content, kind = assets[request.scope["path"]]
        return Response(content, media_type=kind)

    for path in assets:
        router.add_api_route(path, asset, methods=["GET", "HEAD"])
    return router
