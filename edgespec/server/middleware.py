"""What every request passes through: the access checks on its way in, and errors and headers on its way out."""

from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgespec.server.access import Access
from edgespec.server.failures import failure_of

_HEADERS = {
    # Trusted types make the browser itself refuse to turn any string into markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Middleware:
    def __init__(self, app: ASGIApp, access: Access, keyless_paths: Collection[str]) -> None:
        self._app, self._access, self._keyless_paths = app, access, keyless_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, added, started = Headers(scope=scope), dict(_HEADERS), False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                MutableHeaders(scope=message).update(added)
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            host = self._access.check_host(headers.getlist("host"))
            if origin := self._access.check_origin(headers.getlist("origin"), host):
                added |= {"Access-Control-Allow-Origin": origin, "Vary": "Origin"}
            if origin and scope["method"] == "OPTIONS":  # a browser asks first, and without the key
                asked = headers.get("access-control-request-headers", "")
                added |= {"Access-Control-Allow-Methods": "GET, POST", "Access-Control-Allow-Headers": asked}
                await Response(status_code=204)(scope, receive, send_with_headers)
                return
            if scope["path"] not in self._keyless_paths:
                self._access.check_key(headers.get("authorization", ""))
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            failure = failure_of(error)
            if not started:
                await failure.response(scope)(scope, receive, send_with_headers)
