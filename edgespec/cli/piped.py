"""Reading standard input, which a script or a service may leave open and silent."""

import io
import select
import sys
import threading

import click

_PATIENCE_SECONDS = 0.3


def read_piped(max_bytes: int) -> bytes:
    """All of it, or one byte more than `max_bytes`."""
    stream, data, has_said = sys.stdin.buffer, bytearray(), threading.Event()
    assert isinstance(stream, io.BufferedIOBase)

    def say_waiting() -> None:
        if not has_said.is_set():
            has_said.set()
            click.echo("edgespec: waiting for piped input to end; if there is none, close standard input", err=True)

    timer = threading.Timer(2 * _PATIENCE_SECONDS, say_waiting)
    try:
        while len(data) <= max_bytes:
            try:
                if not select.select([stream], [], [], _PATIENCE_SECONDS)[0]:
                    say_waiting()
            except OSError:  # Windows can't poll a pipe
                if timer.ident is None:
                    timer.start()
            if not (chunk := stream.read1(min(1 << 20, max_bytes + 1 - len(data)))):
                break
            data += chunk
    finally:
        timer.cancel()
    return bytes(data)
