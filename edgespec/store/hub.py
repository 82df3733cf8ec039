"""One repository on the Hugging Face hub, with the client's failures turned into single lines."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import httpx2
import huggingface_hub
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from edgespec.errors import EdgespecError, InputError
from edgespec.store.downloads import Downloads
from edgespec.system.progress import Progress

_LISTING_TIMEOUT_SECONDS = 30
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_RETRIES, _FIRST_WAIT_SECONDS = 5, 1.0
_LONGEST_WAIT_SECONDS = 300  # the hub counts requests in windows of five minutes

Result = TypeVar("Result")


class Repository:
    """Every file comes from the commit that was current when this was made."""

    def __init__(self, name: str, downloads: Downloads) -> None:
        self.name, self._downloads = name, downloads
        hub = huggingface_hub.HfApi()
        info = self._with_retries(lambda: hub.model_info(name, files_metadata=True, timeout=_LISTING_TIMEOUT_SECONDS))
        self._tags: dict[str, str] = {}  # a large file's ETag is its SHA-256, on the hub and on most mirrors
        self.revision = info.sha or "main"
        self._entries = {entry.rfilename: entry for entry in info.siblings or []}

    @property
    def files(self) -> list[str]:
        return sorted(self._entries)

    def cached(self, file: str) -> Path | None:
        """The copy in the user's own Hugging Face cache, which is read but never changed."""
        found = huggingface_hub.try_to_load_from_cache(self.name, file, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def size(self, file: str) -> int:
        if file not in self._entries:
            raise InputError(f"{self.name} has no file {file}")
        entry = self._entries[file]
        if entry.size is None:  # Some mirrors list no sizes.
            found = self._with_retries(lambda: huggingface_hub.get_hf_file_metadata(self._url(file)))
            entry.size, self._tags[file] = found.size or 0, found.etag or ""
        return entry.size

    def bytes_left(self, file: str) -> int:
        """To download."""
        return max(0, self.size(file) - _length(self._kept(file)))

    def download(self, file: str, progress: Progress) -> Path:
        """Go on from where an earlier pull stopped. The hub's own client would start again."""
        path, stage, total = self._kept(file), f"Downloading {self.name}/{file}", self.size(file)
        path.parent.mkdir(exist_ok=True)
        while True:
            resumed = _length(path) > 0
            self._with_retries(lambda: self._append(file, path, lambda done: progress(stage, done, total)), path)
            if self._is_whole(file, path, resumed):
                return path
            path.unlink()
            if not resumed:  # otherwise a power cut may have spoiled what was kept
                raise EdgespecError(f"{self.name}/{file} arrived damaged: its size or checksum is wrong; try again")

    def _url(self, file: str) -> str:
        return huggingface_hub.hf_hub_url(self.name, file, revision=self.revision)

    def _kept(self, file: str) -> Path:
        listed = self._entries[file].lfs
        return self._downloads.path(f"{file} {listed.sha256}" if listed else self._url(file))

    def _append(self, file: str, path: Path, report: Callable[[int], None]) -> None:
        start, total = _length(path), self.size(file)
        if start and start >= total:
            return
        headers = build_hf_headers(headers={"Accept-Encoding": "identity"})
        if start:
            headers["Range"] = f"bytes={start}-"
        timeout = huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
        with huggingface_hub.get_session().stream("GET", self._url(file), headers=headers, timeout=timeout) as response:
            hf_raise_for_status(response)
            with path.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as content:
                for chunk in response.iter_bytes():
                    content.write(chunk)
                    content.flush()
                    report(min(content.tell(), total))

    def _is_whole(self, file: str, path: Path, resumed: bool) -> bool:
        listed = self._entries[file].lfs
        digest = listed.sha256 if listed else self._tags.get(file, "") if resumed else ""
        if self.size(file) not in (0, _length(path)):
            return False
        if not re.fullmatch("[0-9a-f]{64}", digest):
            return True
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest() == digest

    def _with_retries(self, request: Callable[[], Result], growing: Path | None = None) -> Result:
        """Ask again if the hub is busy, or a download's connection fails. Headway resets the count."""
        failures, furthest = 0, _length(growing) if growing else 0
        with self._plain_errors():
            while True:
                try:
                    return request()
                except (hub_errors.HfHubHTTPError, httpx2.TransportError) as error:
                    if growing and _length(growing) > furthest:
                        failures, furthest = 0, _length(growing)
                    wait = _FIRST_WAIT_SECONDS * 2**failures
                    if isinstance(error, hub_errors.HfHubHTTPError):
                        asked = error.response.headers.get("Retry-After", "")
                        wait = int(asked) if asked.isdecimal() else wait
                        worth_it = error.response.status_code in _BUSY_STATUSES
                    else:
                        worth_it = growing is not None
                    if not worth_it or failures == _RETRIES or wait > _LONGEST_WAIT_SECONDS:
                        raise
                    failures += 1
                    time.sleep(wait)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        logger = logging.getLogger("huggingface_hub")
        level = logger.level
        logger.setLevel(logging.CRITICAL)  # It logs every retry.
        try:
            yield
        except Exception as error:  # The client's HTTP library, and so its exceptions, vary by version.
            if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
                raise  # The disk's failure, not the hub's.
            raise self._explain(error) from error
        finally:
            logger.setLevel(level)

    def _explain(self, error: BaseException) -> EdgespecError:
        status, signed = 0, False
        if isinstance(error, hub_errors.HfHubHTTPError):
            status, signed = error.response.status_code, "authorization" in error.response.request.headers
        if signed and status == 401:
            return InputError(f"the hub refused your token for {self.name}; check HF_TOKEN, or run `hf auth login`")
        if isinstance(error, hub_errors.GatedRepoError):
            page = f"{huggingface_hub.constants.ENDPOINT}/{self.name}"
            if signed:
                return InputError(f"{self.name} is gated, and your token has no access yet: ask for it at {page}")
            return InputError(f"{self.name} is gated: accept its terms at {page}, then set HF_TOKEN")
        if isinstance(error, hub_errors.RepositoryNotFoundError | hub_errors.HFValidationError):
            return InputError(f"{self.name} is neither on disk nor on the hub; if it is private, set HF_TOKEN")
        if isinstance(error, hub_errors.OfflineModeIsEnabled):
            return EdgespecError(f"can't download {self.name}: HF_HUB_OFFLINE is set")
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return EdgespecError(f"the hub is limiting requests (HTTP 429); pull {self.name} later, or set HF_TOKEN")
        if status:
            kind = InputError if status in (401, 403, 404) else EdgespecError
            return kind(f"the hub did not give {self.name}: it answered HTTP {status}")
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return EdgespecError(f"can't download {self.name}; check the network connection ({cause})")


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
