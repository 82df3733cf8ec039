"""A worker in a process of its own, with the library's socket as its standard input."""

import contextlib
import os
from typing import NoReturn

from edgespec.embedded.worker import Worker, prepare_interpreter
from edgespec.system import native


def main() -> NoReturn:
    # The app's other files came along, and would stay open after it had closed them.
    with contextlib.suppress(OSError):
        os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)  # noqa: PTH208
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy does no large products for us
    prepare_interpreter()
    worker = Worker()

    def give_up(cause: str, status: int) -> NoReturn:
        worker.abandon(cause)
        os.write(2, cause.encode(errors="replace"))
        os._exit(status)

    native.give_up = give_up
    worker.serve(0)
    os._exit(0)  # if the app has died, jobs are still running


if __name__ == "__main__":
    main()
