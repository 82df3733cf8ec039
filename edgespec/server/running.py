"""The socket, and the two threads: uvicorn's, and the caller's, which runs the models."""

import logging
import socket
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import uvicorn
from starlette.types import ASGIApp

from edgespec.errors import EdgespecError, InputError
from edgespec.server.service import Service

MAX_CONNECTIONS = 512
MAX_HEADER_BYTES = 32_000
_GOODBYE_SECONDS = 3


class Address(NamedTuple):
    family: socket.AddressFamily
    where: tuple[Any, ...]  # for `bind`: the address comes first, then the port


def resolve(host: str, port: int) -> Address:
    """IPv4 if the name has both, as more clients try it."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise InputError(f"--host {host!r} is neither an address nor a name that resolves") from None
    family, *_, where = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return Address(family, where)


def bind(address: Address) -> socket.socket:
    """It doesn't listen yet: a port that is taken shows before the models load, and no client waits on them."""
    listener = socket.socket(address.family, socket.SOCK_STREAM, socket.IPPROTO_TCP)  # so asyncio turns Nagle off
    try:
        if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # on Windows, it would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address.where)
    except OSError as error:
        listener.close()
        raise _unusable(address.where, error) from None
    return listener


def _unusable(where: tuple[Any, ...], error: OSError) -> EdgespecError:
    return EdgespecError(f"can't listen on {where[0]} port {where[1]}: {error.strerror}; see --host and --port")


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, service: Service) -> None:
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.CRITICAL,  # its lines hold paths and tracebacks
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
            timeout_graceful_shutdown=_GOODBYE_SECONDS,
        )
        super().__init__(config)
        self._service = service

    def work(self, listener: socket.socket, on_ready: Callable[[], object] = bool) -> None:
        """Serve until `stop`. The models stay on this thread, since each that runs a pass gets workers of its own."""
        try:
            listener.listen()
        except OSError as error:
            raise _unusable(listener.getsockname(), error) from None
        answering = threading.Thread(target=self._answer, args=[listener], name="edgespec http", daemon=True)
        answering.start()
        try:
            on_ready()
            self._service.worker.run(self._service.models.rest)
            if not self.should_exit:
                raise EdgespecError("the HTTP server stopped by itself")
        finally:
            self.stop()
            answering.join()
            self._service.checker.shutdown(cancel_futures=True)
            self._service.models.unload()

    def stop(self) -> None:
        """Safe from any thread, and in a signal handler."""
        self.should_exit = True

    def _answer(self, listener: socket.socket) -> None:
        try:
            self.run([listener])
        finally:
            self._service.worker.stop()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.worker.stop()
        await super().shutdown(sockets)
