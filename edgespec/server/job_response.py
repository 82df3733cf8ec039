"""Answering a request with a job's events, and cancelling the job if the client goes away."""

import asyncio
import contextlib
import json
from collections.abc import Callable

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from edgespec.server.failures import Failure, is_ollama
from edgespec.server.service import Service
from edgespec.server.worker import Event, Job, Work

_EVENT_STREAM, _JSON_LINES = b"text/event-stream; charset=utf-8", b"application/x-ndjson"


class JobResponse(Response):
    """Every event as a server-sent one or, for Ollama, a line; or else just the last, as JSON.

    `check` runs before the job waits its turn, so that a bad request is refused at once however busy the models are.
    """

    def __init__(self, service: Service, check: Callable[[], object], work: Work, *, stream: bool) -> None:
        super().__init__()
        self._service, self._check, self._work, self._stream = service, check, work, stream
        self._events: asyncio.Queue[Event | Exception | None] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop, worker, events = asyncio.get_running_loop(), self._service.worker, self._events

        def post(event: Event | Failure | None) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(events.put_nowait, event)

        async def withdraw_if_left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            events.put_nowait(ClientDisconnect())
            worker.withdraw(job)

        def check() -> None:
            if not job.cancelled.is_set():
                self._check()

        job = Job(self._work, post)
        worker.admit(job)
        watching = asyncio.create_task(withdraw_if_left())
        try:
            await loop.run_in_executor(self._service.checker, check)
            worker.enqueue(job)
            await (self._send_each(scope, send) if self._stream else self._send_last(scope, receive, send))
        finally:
            watching.cancel()
            worker.withdraw(job)

    async def _next(self) -> Event | None:
        if isinstance(event := await self._events.get(), Exception):
            raise event
        return event

    async def _send_last(self, scope: Scope, receive: Receive, send: Send) -> None:
        last = None
        while (event := await self._next()) is not None:
            last = event
        await Response(_json(last), media_type="application/json")(scope, receive, send)

    async def _send_each(self, scope: Scope, send: Send) -> None:
        event = await self._next()  # until the first, a failure can still have its own status
        kind, frame, ending = _EVENT_STREAM, "data: {}\n\n".format, "data: [DONE]\n\n"
        if is_ollama(scope):
            kind, frame, ending = _JSON_LINES, "{}\n".format, ""
        headers = [(b"content-type", kind), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        try:
            while event is not None:
                await send({"type": "http.response.body", "body": frame(_json(event)).encode(), "more_body": True})
                await asyncio.sleep(0)  # or a backlog of events would all be written to a connection that has closed
                event = await self._next()
        except Failure as failure:
            ending = frame(_json(failure.as_json(scope)))
        await send({"type": "http.response.body", "body": ending.encode()})


def _json(event: Event | None) -> str:
    """In ASCII, since some clients would take U+2028 and its like for the end of a line."""
    return json.dumps(event, separators=(",", ":"), allow_nan=False)
