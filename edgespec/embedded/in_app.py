"""Workers inside the app's own process, where the interpreter shares its streams, environment and fate."""

import gc
import os
import sys
import threading
import weakref
from typing import NoReturn

from edgespec.embedded.worker import Worker, prepare_interpreter, this_call
from edgespec.errors import EdgespecError
from edgespec.system import native

_TELEMETRY = b"ORT_DISABLE_TELEMETRY"
_workers = weakref.WeakSet[Worker]()


def serve_in_app(descriptor: int) -> None:
    _workers.add(worker := Worker())
    worker.serve(descriptor)
    # No process ends here, so the engine's vocabulary and texts have to be given back.
    del worker
    gc.collect()
    native.release_free_memory()


def _park(cause: str, status: int) -> NoReturn:
    """This thread can't return, so it waits for good, and its engine's memory is lost."""
    for worker in [this_call.worker] if hasattr(this_call, "worker") else list(_workers):
        worker.abandon(cause)
    while True:
        threading.Event().wait()


def _leave_environment(name: str | bytes, value: str | bytes = "") -> None:
    if name == _TELEMETRY and os.environb.get(_TELEMETRY) != value:  # the one variable that mustn't be ignored
        raise EdgespecError(f"ONNX Runtime would send telemetry; the app has to set {_TELEMETRY.decode()}=1 first")


sys.stdin = sys.stdout = sys.stderr = None
vars(os).update(putenv=_leave_environment, unsetenv=_leave_environment)
native.give_up = _park
prepare_interpreter()
