"""A second file of the saved reports, which SQLite's own backup keeps up, apart from any save."""

import logging
import threading
import time

from edgespec.reports.stored.store import ReportStore, StoreError
from edgespec.system.home import replacing

log = logging.getLogger("edgespec")

INTERVAL_SECONDS = 3600


class Backup:
    def __init__(self, store: ReportStore) -> None:
        self._store, self._lock = store, threading.Lock()

    def refresh(self, *, now: bool = False) -> None:
        """Unless it is recent. If that fails, as when the saved reports are damaged, the last one stays."""
        path = self._store.backup_path
        with self._lock:
            try:
                # Either way from now, since a board with no clock starts in the past.
                if now or not path.exists() or abs(time.time() - path.stat().st_mtime) > INTERVAL_SECONDS:
                    with replacing(path, alone=True) as scratch:
                        self._store.copy_to(scratch)
            except (StoreError, OSError) as error:
                log.warning("%s was not brought up to date: %s", path, error)
