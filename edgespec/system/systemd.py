"""What a service tells systemd."""

import contextlib
import os
import socket
import sys


def notify_ready() -> None:
    """A unit of `Type=notify` has started only once it says so. Outside of one, this does nothing."""
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)
