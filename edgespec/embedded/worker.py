"""One engine of an app, which answers each of the library's calls on a thread of its own."""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

import edgespec
from edgespec.embedded.arguments import checked_arguments, read_object
from edgespec.embedded.channel import Channel
from edgespec.errors import Cancelled, EdgespecError, InputError
from edgespec.system.native import release_thread_heap
from edgespec.system.packages import needing_packages

if TYPE_CHECKING:
    from edgespec import Engine

log = logging.getLogger("edgespec")

# A thread that is answering a call has its `channel` and `worker` here.
this_call = threading.local()


class Worker:
    _engine: "Engine"  # from `open`, which the library calls before any other

    def __init__(self) -> None:
        self._lock, self._channels = threading.Lock(), set[Channel]()
        self._is_closed, self._failure = False, ""

    def serve(self, descriptor: int) -> None:
        """Until the library lets go of the engine, or the app ends."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, fileno=os.dup(descriptor)) as control:
            control.send(b"\0", socket.MSG_NOSIGNAL)
            while True:
                byte, descriptors, _, _ = socket.recv_fds(control, 1, 1)
                if not byte:
                    return
                for channel in map(Channel, descriptors):
                    try:
                        threading.Thread(target=self._answer, args=[channel], daemon=True).start()
                    except RuntimeError as error:
                        channel.fail(str(error), "failed")
                        channel.close()

    def abandon(self, cause: str) -> None:
        """Fail the calls in hand, which may never return, and all later ones."""
        with self._lock:
            self._failure = cause
            for channel in self._channels:
                channel.fail(cause, "failed")
                threading.Thread(target=channel.close, daemon=True).start()

    def _answer(self, channel: Channel) -> None:
        this_call.channel, this_call.worker = channel, self
        with contextlib.closing(channel):
            try:
                call = channel.read_call()
                with self._in_hand(channel), needing_packages("this"):
                    self._perform(channel, *call)
            except Exception as error:
                is_cancelled = isinstance(error, Cancelled) or self._is_closed
                kind = "input" if isinstance(error, InputError) else "cancelled" if is_cancelled else "failed"
                channel.fail(_described(error), kind)
        release_thread_heap()

    @contextlib.contextmanager
    def _in_hand(self, channel: Channel) -> Iterator[None]:
        with self._lock:
            if self._failure:
                raise EdgespecError(f"the engine has stopped: {self._failure}")
            self._channels.add(channel)
        try:
            yield
        finally:
            with self._lock:
                self._channels.remove(channel)

    def _perform(self, channel: Channel, verb: str, argument: bytes) -> None:
        events: Iterator[dict[str, object]] = iter(())
        match verb:
            case "open":
                options = checked_arguments(edgespec.load, read_object(argument, "the options"), "an engine")
                self._engine = edgespec.load(**options, progress=_log_stage)
            case "start":
                from edgespec.embedded.tasks import job_events

                events = job_events(self._engine, argument, channel.cancelled)
            case "power":
                push = self._engine.push_power_state
                push(**checked_arguments(push, read_object(argument, "the readings"), "the power state"))
            case "suspend":
                self._engine.suspend()
            case "resume":
                self._engine.resume()
            case "close":
                self._is_closed = True
                self._engine.close()
        channel.done()
        for event in events:
            channel.event(event)


def _log_stage(stage: str, done: int, total: int) -> None:
    if done in (0, total):
        log.info("%s", f"{stage}: done" if done else stage)


def _described(error: Exception) -> str:
    if isinstance(missing := error.__cause__, ModuleNotFoundError):
        purpose = str(error).partition(" needs the ")[0]
        return f"{purpose} needs {missing.name}, which this SDK was built without; see tools/sdk --help"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "out of memory"
    return str(error) if isinstance(error, EdgespecError) else f"{type(error).__name__}: {error}"


class _ToCaller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if channel := getattr(this_call, "channel", None):
            channel.log(min(record.levelno, logging.ERROR), record.getMessage())


def prepare_interpreter() -> None:
    """Once, before any worker serves."""
    os.environ.pop("LLAMA_CPP_LIB_PATH", None)  # that is some other copy
    logging.basicConfig(handlers=[_ToCaller()])
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
