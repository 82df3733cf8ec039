"""The threads that run our kernels. The work is done in src/ops/pool.c."""

import weakref

from edgespec.kernels.library import KernelsUnavailable, library

MAX_THREADS = 64  # as in pool.h


class ThreadPool:
    """An engine's models share one, and take turns on it. Its helpers start with the first work that needs them."""

    def __init__(self) -> None:
        self._address: int | None = None

    @property
    def address(self) -> int:
        """Valid for as long as this object is."""
        if self._address is None:
            self._address = library().es_pool_new(True)
            if not self._address:
                raise KernelsUnavailable("there is no memory for them")
            # Not at exit, when a daemon thread may still be in a pass, and a forked child has no helpers to join.
            weakref.finalize(self, library().es_pool_free, self._address).atexit = False
        return self._address

    def stop(self) -> None:
        """End the helpers. The next pass starts new ones, which inherit its thread's cores."""
        if self._address:
            library().es_pool_stop(self._address)
