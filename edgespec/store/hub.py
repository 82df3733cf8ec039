"""One repository on the Hugging Face hub, with the client's failures turned into single lines."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors as hub_errors

from edgespec.errors import EdgespecError, InputError
from edgespec.system.progress import Progress

_LISTING_TIMEOUT_SECONDS = 30


class Repository:
    """Every file comes from the commit that was current when this was made."""

    def __init__(self, name: str) -> None:
        self.name = name
        with self._plain_errors():
            hub = huggingface_hub.HfApi()
            info = hub.model_info(name, files_metadata=True, timeout=_LISTING_TIMEOUT_SECONDS)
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
            url = huggingface_hub.hf_hub_url(self.name, file, revision=self.revision)
            with self._plain_errors():
                entry.size = huggingface_hub.get_hf_file_metadata(url).size or 0
        return entry.size

    def download(self, file: str, folder: Path, progress: Progress) -> Path:
        stage, total = f"Downloading {self.name}/{file}", self.size(file)
        with self._plain_errors():
            path = huggingface_hub.hf_hub_download(
                self.name,
                file,
                revision=self.revision,
                local_dir=folder,
                tqdm_class=_reporting_bar(lambda done: progress(stage, min(done, total), total)),
            )
        self._check_digest(file, Path(path))
        return Path(path)

    def _check_digest(self, file: str, path: Path) -> None:
        """The client compares only the size."""
        if (listed := self._entries[file].lfs) is None:
            return
        with path.open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != listed.sha256:
                raise EdgespecError(f"{self.name}/{file} arrived damaged: its checksum is wrong; try again")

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
        if isinstance(error, hub_errors.LocalEntryNotFoundError) and error.__cause__:
            error = error.__cause__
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
        if status:
            kind = InputError if status in (401, 403, 404) else EdgespecError
            return kind(f"the hub did not give {self.name}: it answered HTTP {status}")
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return EdgespecError(f"can't download {self.name}; check the network connection ({cause})")


def _reporting_bar(report: Callable[[int], None]) -> Any:
    """The client reports progress only to a tqdm class; this one draws nothing and passes the count on."""
    from tqdm import tqdm  # type: ignore[import-untyped]

    furthest = 0

    class ReportingBar(tqdm):  # type: ignore[misc]
        monitor_interval = 0

        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            return

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            self.n += n or 0
            # Retries count backwards, and one download may drive two bars.
            furthest = max(furthest, int(self.n))
            report(furthest)

    return ReportingBar
