"""One call's socket.

The library sends a verb and an argument, each ended by a NUL, and shuts its side to cancel. It gets lines, each with
a letter in front: logs, then "done" or "failed". After the "done" of `start` come the job's events.
"""

import contextlib
import json
import socket
import threading
from collections.abc import Mapping

_LOG, _DONE, _FAILED, _EVENT, _LAST_EVENT = "LDFEZ"


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, fileno=descriptor)
        self._socket.set_inheritable(False)
        self._lock, self._unsent, self._is_job = threading.Lock(), bytearray(), False
        self.cancelled = _Shut(self._socket)

    def read_call(self) -> tuple[str, bytes]:
        data, ends = bytearray(), 0
        while ends < 2:
            if not (more := self._socket.recv(1 << 16)):
                raise EOFError("the call was cut short")
            data += more
            ends += more.count(0)
        verb, argument, _ = data.split(b"\0")
        return verb.decode(), bytes(argument)

    def log(self, level: int, message: str) -> None:
        self._send(_LOG, f"{level} {_one_line(message)}")

    def done(self) -> None:
        self._send(_DONE, "")
        self._is_job = True

    def event(self, event: Mapping[str, object]) -> None:
        self._send(_LAST_EVENT if "result" in event or "error" in event else _EVENT, json.dumps(event))

    def fail(self, message: str, kind: str) -> None:
        if self._is_job:
            self.event({"error": _one_line(message), "kind": kind})
        else:
            self._send(_FAILED, _one_line(message))

    def close(self) -> None:
        """Wait until the library has room for the rest, or has finished the job."""
        with self._lock, self._socket, contextlib.suppress(OSError):
            self._socket.sendall(self._unsent, socket.MSG_NOSIGNAL)

    def _send(self, letter: str, text: str) -> None:
        """It never waits, as a job that nobody reads mustn't hold up the others."""
        with self._lock, contextlib.suppress(OSError):
            self._unsent += f"{letter}{text}\n".encode(errors="backslashreplace")
            del self._unsent[: self._socket.send(self._unsent, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)]


class _Shut(threading.Event):
    """Reads as set once the library has shut its side. For polling, not waiting."""

    def __init__(self, connection: socket.socket) -> None:
        super().__init__()
        self._socket = connection

    def is_set(self) -> bool:
        try:
            return not self._socket.recv(1, socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)


def _one_line(message: str) -> str:
    return " ".join(message.replace("\0", "\\0").splitlines())
