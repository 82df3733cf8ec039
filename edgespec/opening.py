"""Finding and opening a verifier and its drafters, under one set of checked options."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from edgespec.backends.bridge import BridgedBackend
from edgespec.backends.settings import usual_backend
from edgespec.backends.vocabulary_match import share_ids
from edgespec.checks import one_of, whole_number
from edgespec.errors import InputError
from edgespec.kernels.hook import MAX_THREADS
from edgespec.machine import cpu_name, default_threads
from edgespec.model import Model, ModelOpener, is_assistant
from edgespec.placing import Place, backend_of, checked_place, checked_widths
from edgespec.progress import Progress

log = logging.getLogger("edgespec")

MIN_CONTEXT = 16
# What drafts beside draft memory: a model or an assistant in a file, the heads inside the verifier, or nothing.
DraftSource = Path | Literal["mtp", "memory"]


class Opener:
    def __init__(
        self,
        *,
        home: Path,
        kernels: str = "auto",
        context: int | None = None,
        threads: int | None = None,
        offline: bool = False,
        progress: Progress | None = None,
        **placing: object,
    ) -> None:
        """`placing` holds any of `load`'s options for back ends, providers and widths."""
        self.of_verifier, self.of_drafter = checked_place("", placing), checked_place("draft_", placing)
        self.widths = checked_widths(placing.get("widths"))
        one_of("kernels", kernels, ("auto", "stock"))
        self._context = None if context is None else whole_number("context", context, MIN_CONTEXT)
        self._threads = default_threads() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)
        self.home, self._kernels, self._offline, self._progress = home, kernels, offline, progress

    @property
    def setting(self) -> str:
        """What decides the models' costs beside each other, apart from their files."""
        providers = (place.provider for place in (self.of_verifier, self.of_drafter))
        names = ["cpu" if provider.is_cpu else provider.name.lower() for provider in providers]
        return f"{cpu_name()}; kernels {self._kernels}; verifier on {names[0]}; drafter on {names[1]}"

    def find_verifier(self, model: str) -> Path:
        return self.of_verifier.find(model, usual_backend(), self.home, self._offline, self._progress)

    def find_drafter(self, model: str, verifier: Path, *, offline: bool = False) -> Path:
        return self.of_drafter.find(model, backend_of(verifier), self.home, offline or self._offline, self._progress)

    def find_source(self, draft: str, verifier: Path) -> DraftSource:
        return "memory" if draft == "memory" else "mtp" if draft == "mtp" else self.find_drafter(draft, verifier)

    def on_cpu(self, verifier: Path, source: DraftSource = "memory") -> Sequence[Path]:
        """The files that would be held in the CPU's memory."""
        placed = ((verifier, self.of_verifier), (source, self.of_drafter))
        return [path for path, place in placed if isinstance(path, Path) and place.provider.is_cpu]

    def open_verifier(self, closer: contextlib.ExitStack, path: Path) -> Model:
        verifier = self._open(closer, path, self.of_verifier)
        backend = verifier.backend
        if self._context and self._context > (trained := backend.trained_context):
            raise InputError(f"a context of {self._context} tokens is more than {path.name}'s {trained}")
        if verifier.notice:
            log.warning("%s", verifier.notice)
        elif self._kernels == "auto" and backend.inexact_reason:
            log.warning("drafting may change the output of %s, which has %s", path.name, backend.inexact_reason)
        return verifier

    def open_drafter(self, closer: contextlib.ExitStack, source: DraftSource, verifier: Model) -> Model | None:
        if source == "memory":
            return None
        if source == "mtp" or is_assistant(source):
            if self.of_drafter.provider != self.of_verifier.provider and not self.of_drafter.provider.is_cpu:
                raise InputError("multi-token-prediction heads run where the verifier does; drop --draft-provider")
            heads = self._model_opener(self.of_verifier).open_heads(verifier, None if source == "mtp" else source)
            closer.callback(heads.backend.close)
            return heads
        with contextlib.ExitStack() as on_failure:
            drafter = self._open(on_failure, source, self.of_drafter)
            if not drafter.backend.can_rewind:
                raise InputError(f"{source.name} can't draft: its recurrent state can't be rewound")
            if drafter.backend.name != verifier.backend.name:
                verifier.backend.share_cores()
                drafter.backend.share_cores()
            if not _shares_ids(drafter, verifier):
                drafter.cost()  # measured in its own tokens
                bridged = BridgedBackend(drafter.backend, verifier.backend.vocabulary)
                drafter = dataclasses.replace(drafter, backend=bridged)
            closer.push(on_failure.pop_all())
        return drafter

    def _model_opener(self, place: Place) -> ModelOpener:
        stock = self._kernels == "stock"
        return ModelOpener(self.home, stock, self._threads, self._context, self._progress, place.provider, self.widths)

    def _open(self, closer: contextlib.ExitStack, path: Path, place: Place) -> Model:
        model = self._model_opener(place).open(path)
        closer.callback(model.backend.close)
        if placement := model.backend.placement:
            log.warning("%s: %s", path.name, placement)
        return model


def source_of(drafter: Model | None) -> DraftSource:
    """What `--draft` would name to get this drafter."""
    if drafter is None:
        return "memory"
    return "mtp" if are_heads(drafter) and not is_assistant(drafter.backend.path) else drafter.backend.path


def are_heads(drafter: Model) -> bool:
    """Heads draft from their verifier's hidden state, so they can be neither run nor timed without it."""
    if drafter.backend.name != "llama":
        return False
    from edgespec.backends.llama_heads import Heads

    return isinstance(drafter.backend, Heads)


def _shares_ids(drafter: Model, verifier: Model) -> bool:
    if drafter.vocabulary_id == verifier.vocabulary_id:
        return True
    key = f"shares ids with {verifier.vocabulary_id}"
    if key not in drafter.facts:
        drafter.facts[key] = share_ids(drafter.backend.vocabulary, verifier.backend.vocabulary)
    return bool(drafter.facts[key])
