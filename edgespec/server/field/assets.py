"""The page's own files. They hold no data, so they need no key, and a browser may keep them for when it is offline."""

import functools
import hashlib
import ipaddress
import json
from pathlib import Path

from fastapi import APIRouter, Request, Response

_FOLDER = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# A worker serves only the addresses below its own.
_AT_THE_ROOT = {"index.html": "/", "worker.js": "/worker.js"}
_KEPT = {"Cache-Control": f"max-age={365 * 24 * 3600}"}
_ASKED_FOR = {"Cache-Control": "no-cache"}


def _files() -> list[Path]:
    return sorted(file for file in _FOLDER.iterdir() if file.suffix in _TYPES)


@functools.cache
def page_version() -> str:
    """It is in each file's address, so that a kept file is never mixed with newer ones."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in _files())).hexdigest()[:10]


def asset_paths() -> dict[str, Path]:
    return {_AT_THE_ROOT.get(file.name, f"/static/{page_version()}/{file.name}"): file for file in _files()}


def asset_routes() -> APIRouter:
    router, paths = APIRouter(), asset_paths()
    listed = json.dumps([f".{path}" for path in paths if path != "/worker.js"])
    texts = {
        path: file.read_text(encoding="utf-8").replace("$VERSION", page_version()).replace('["$FILES"]', listed)
        for path, file in paths.items()
    }

    async def asset(request: Request) -> Response:
        path = request.scope["path"]
        # On this machine's own address the worker keeps the page, and another program may have the port next.
        is_kept = path.startswith("/static/") or (path == "/" and not _is_local(request.url.hostname or ""))
        return Response(texts[path], headers=_KEPT if is_kept else _ASKED_FOR, media_type=_TYPES[paths[path].suffix])

    for path in paths:
        router.add_api_route(path, asset, methods=["GET", "HEAD"])
    return router


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
