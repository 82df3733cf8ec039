"""Loading a verifier and its drafter. Each function is given a stack that closes what it loads."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from edgespec.backends.base import LoadedBackend, vocabulary_id
from edgespec.backends.config import BackendConfig
from edgespec.backends.loader import backend_of, load_backend
from edgespec.backends.packed_copies import give_up_copies
from edgespec.backends.tokenizer import share_ids
from edgespec.drafters.base import DraftModel, DraftSource
from edgespec.drafters.bridge import BridgedDrafter
from edgespec.drafters.model import ModelDrafter
from edgespec.drafters.token_map import TokenMap
from edgespec.errors import EdgespecError, InputError, UnknownModel
from edgespec.formats import eagle
from edgespec.formats.gguf import summarize_gguf
from edgespec.models.config import LoadConfig
from edgespec.models.pairings import Pairings
from edgespec.models.ram import fits, require_memory
from edgespec.models.resolve import auto_drafter, find_drafter, find_verifier
from edgespec.store.parts import model_files

log = logging.getLogger("edgespec")


class Models(NamedTuple):
    verifier: LoadedBackend
    drafter: DraftModel | None = None

    @property
    def source(self) -> DraftSource:
        return self.drafter.source if self.drafter else "memory"


def load_models(closer: contextlib.ExitStack, config: LoadConfig) -> Models:
    path, provider = find_verifier(config), config.drafter_device.provider
    draft = "none" if config.draft_length == 0 else config.draft_name
    ranking = Pairings(config).find(path) if draft == "auto" else []
    if draft == "auto":
        source = auto_drafter(config, path, ranking)
    else:
        try:
            source = "memory" if draft == "none" else find_drafter(config, draft, path)
        except UnknownModel as error:
            raise InputError(f"--draft takes auto, none, memory, mtp or a model: {error}") from None
    is_optional = draft == "auto" and provider.is_cpu
    if source == "memory" and not provider.is_cpu:
        raise InputError(f"--draft-provider {provider.name} has no drafter to run")
    require_memory(files_in_ram(config, path, "memory" if is_optional else source))
    give_up_copies(config.home)

    verifier = load_verifier(closer, config, path)
    if draft != "none" and verifier.plain_reason:
        log.warning("%s %s, so it decodes plainly", path.name, verifier.plain_reason)
        return Models(verifier)
    if is_optional and source == "memory" and not ranking and verifier.has_heads:
        source = "mtp"
    try:
        if is_optional and isinstance(source, Path) and not fits(files_in_ram(config, path, source)):
            raise EdgespecError(f"{source.name} doesn't fit in memory beside the verifier")
        drafter = load_drafter(closer, config, source, verifier)
    except EdgespecError as error:
        if not is_optional:
            raise
        log.warning("drafting from memory alone: %s", error)
        drafter = None
    if config.widths and not any(tuple(one.widths) == config.widths for one in (verifier, drafter) if one):
        raise InputError("--widths is for a fixed-shape model whose width is open, such as NAME:int4_fixed")
    return Models(verifier, drafter)


def files_in_ram(config: LoadConfig, verifier: Path, source: DraftSource = "memory") -> list[Path]:
    """Those that would be held in the CPU's memory."""
    placed = ((verifier, config.verifier_device), (source, config.drafter_device))
    return [path for path, device in placed if isinstance(path, Path) and device.provider.is_cpu]


def load_verifier(closer: contextlib.ExitStack, config: LoadConfig, path: Path) -> LoadedBackend:
    notices: list[str] = []
    verifier = _load(closer, path, config.for_backend(config.verifier_device), notices.append)
    if config.context and config.context > verifier.trained_context:
        raise InputError(f"a context of {config.context} tokens is more than {path.name}'s {verifier.trained_context}")
    if notices:
        log.warning("%s", *notices)
    elif config.kernels == "auto" and verifier.inexact_reason:
        log.warning("drafting may change the output of %s, which has %s", path.name, verifier.inexact_reason)
    return verifier


def load_drafter(
    closer: contextlib.ExitStack, config: LoadConfig, source: DraftSource, verifier: LoadedBackend
) -> DraftModel | None:
    if source == "memory":
        return None
    architecture = "mtp" if source == "mtp" else _architecture(source)
    if source == "mtp" or architecture in ("gemma4-assistant", eagle.ARCHITECTURE):
        return closer.enter_context(contextlib.closing(_load_heads(config, source, architecture, verifier)))
    with contextlib.ExitStack() as on_failure:
        backend = _load(on_failure, source, config.for_backend(config.drafter_device))
        if not backend.can_rewind:
            raise InputError(f"{source.name} can't draft: its recurrent state can't be rewound")
        drafter = ModelDrafter(backend)
        if not _shares_ids(backend, verifier):
            drafter = BridgedDrafter(backend, verifier.tokenizer, TokenMap.stored(config.home, backend, verifier))
        closer.push(on_failure.pop_all())
    return drafter


def load_stock(closer: contextlib.ExitStack, beside: LoadedBackend, home: Path) -> LoadedBackend:
    """The same file on its back end's own kernels, to compare with."""
    return _load(closer, beside.path, BackendConfig(home, True, beside.threads, beside.context_limit))


def _load(
    closer: contextlib.ExitStack, path: Path, config: BackendConfig, on_fallback: Callable[[str], object] = bool
) -> LoadedBackend:
    backend = closer.enter_context(contextlib.closing(load_backend(path, config, on_fallback)))
    if backend.placement:
        log.warning("%s: %s", path.name, backend.placement)
    return backend


def _architecture(path: Path) -> str:
    return summarize_gguf(path).architecture if backend_of(path) == "llama" else ""


def _load_heads(config: LoadConfig, source: DraftSource, architecture: str, verifier: LoadedBackend) -> DraftModel:
    provider = config.drafter_device.provider
    if provider != config.verifier_device.provider and not provider.is_cpu:
        raise InputError("heads run where the verifier does; drop --draft-provider")
    if verifier.name != "llama":
        raise InputError(f"heads need a GGUF verifier, which {verifier.path.name} is not")
    from edgespec.backends.llama.backend import LlamaBackend
    from edgespec.drafters.eagle import EagleHead
    from edgespec.drafters.heads import Assistant, InnerHeads

    assert isinstance(verifier, LlamaBackend)
    if not isinstance(source, Path):
        return InnerHeads(verifier, config.home)
    if architecture == eagle.ARCHITECTURE:
        return EagleHead(source, verifier, model_files(verifier.path), config.home)
    return Assistant(verifier, config.home, source)


def _shares_ids(drafter: LoadedBackend, verifier: LoadedBackend) -> bool:
    theirs, known = vocabulary_id(verifier), drafter.profile.shares_ids
    if theirs not in known:
        known[theirs] = vocabulary_id(drafter) == theirs or share_ids(drafter.tokenizer, verifier.tokenizer)
    return known[theirs]
