"""Every failure as an HTTP status and an error object in the shape of the API that was called."""

import logging
import traceback
from collections.abc import Mapping
from typing import Any

from starlette.responses import JSONResponse
from starlette.types import Scope

from edgespec.errors import EdgespecError, InputError
from edgespec.reports.stored.store import StoreError

log = logging.getLogger("edgespec")

OLLAMA_PREFIX = "/api"
_LONGEST_MESSAGE = 600


def is_ollama(scope: Scope) -> bool:
    return bool(scope["path"].startswith(f"{OLLAMA_PREFIX}/"))


class Failure(EdgespecError):
    def __init__(
        self,
        status: int,
        code: str | None,
        message: str,
        *,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message[:_LONGEST_MESSAGE])
        self.status, self.code, self.param, self.headers = status, code, param and param[:_LONGEST_MESSAGE], headers

    def as_json(self, scope: Scope) -> dict[str, Any]:
        if is_ollama(scope):
            return {"error": str(self)}
        kinds = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
        kind = kinds.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def response(self, scope: Scope) -> JSONResponse:
        return JSONResponse(self.as_json(scope), self.status, self.headers)


def failure_of(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, StoreError):
        return Failure(503, "store_unusable", str(error))
    if isinstance(error, InputError):
        return Failure(400, None, str(error))
    # An error's message may quote the request, so the log gets only its kind and place.
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = ", ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    log.error("a request failed with %s at %s", type(error).__name__, places)
    known = isinstance(error, EdgespecError)
    return Failure(500, None, str(error) if known else f"the server failed with {type(error).__name__}; see its log")
