"""`edgespec.load`: from names and options to an engine."""

import contextlib
import functools
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgespec.backends.base import MAX_WIDTH
from edgespec.checks import whole_number
from edgespec.engine import Engine
from edgespec.errors import EdgespecError, InputError
from edgespec.home import home_folder
from edgespec.memory_need import fits, require_memory
from edgespec.model import Model, ModelOpener
from edgespec.native import use_library_folder
from edgespec.opening import Opener, source_of
from edgespec.pairing.auto import choose, pair_again
from edgespec.pairing.records import Pairings
from edgespec.power.settings import PowerSettings
from edgespec.progress import Progress
from edgespec.store import DEFAULT_MODEL

log = logging.getLogger("edgespec")


def load(
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    draft: str | os.PathLike[str] = "auto",
    k: int | str = "auto",
    backend: str | None = None,
    draft_backend: str | None = None,
    provider: str = "cpu",
    provider_options: Mapping[str, str] | None = None,
    draft_provider: str = "cpu",
    draft_provider_options: Mapping[str, str] | None = None,
    widths: Sequence[int] | None = None,
    kernels: str = "auto",
    context: int | None = None,
    threads: int | None = None,
    power: str = "auto",
    max_watts: float | None = None,
    max_temperature: float | None = None,
    memory: bool = True,
    remember: bool = False,
    offline: bool = False,
    home: str | os.PathLike[str] | None = None,
    libraries: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Engine:
    """Load a verifier and its drafter. The options are those of `edgespec run`."""
    use_library_folder(libraries)
    length = None if k == "auto" else whole_number('k, unless it is "auto",', k, 0, MAX_WIDTH - 1)
    if remember and not memory:
        raise InputError("--remember writes to draft memory, which --no-memory turns off")
    if draft == "none" and length:
        raise InputError(f"--k {length} asks for drafts, which --draft none turns off")
    folder, settings = home_folder(home), PowerSettings(power, max_watts, max_temperature)
    opening = functools.partial(
        open_pair,
        backend=backend,
        draft_backend=draft_backend,
        provider=provider,
        provider_options=provider_options,
        draft_provider=draft_provider,
        draft_provider_options=draft_provider_options,
        widths=widths,
        kernels=kernels,
        context=context,
        threads=threads,
        home=folder,
    )
    with contextlib.ExitStack() as on_failure:
        draft = "none" if length == 0 else draft
        verifier, drafter = opening(on_failure, model=model, draft=draft, offline=offline, progress=progress)
        if draft == "none" or verifier.backend.plain_reason:
            length = 0
        # By path, so that resuming gives this very pair, whatever has been paired or pulled meanwhile.
        again = "none" if length == 0 else source_of(drafter)
        reopen = functools.partial(opening, model=verifier.backend.path, draft=again, offline=True)
        engine = Engine(
            verifier, drafter, k=length, home=folder, memory=memory, remember=remember, power=settings, reopen=reopen
        )
        on_failure.pop_all()
    return engine


def open_pair(
    closer: contextlib.ExitStack, *, model: object, draft: object, **options: Any
) -> tuple[Model, Model | None]:
    """The verifier and its drafter, if it has one. `closer` closes them. The options are `Opener`'s."""
    model, draft, opener = _name("model", model), _name("draft", draft), Opener(**options)
    path = opener.find_verifier(model)
    pairing = Pairings(opener.home, opener.setting).find(path) if draft == "auto" else None
    if draft == "auto":
        source = choose(opener, model, path, pairing)
    else:
        source = "memory" if draft == "none" else opener.find_source(draft, path)
    is_optional = draft == "auto" and opener.of_drafter.provider.is_cpu
    if source == "memory" and not opener.of_drafter.provider.is_cpu:
        raise InputError(f"--draft-provider {opener.of_drafter.provider.name} has no drafter to run")
    require_memory(opener.on_cpu(path, "memory" if is_optional else source))

    verifier = opener.open_verifier(closer, path)
    if draft != "none" and verifier.backend.plain_reason:
        log.warning("%s %s, so it decodes plainly", path.name, verifier.backend.plain_reason)
        return verifier, None
    if pairing and pairing.outdated:
        pairing = pair_again(opener, verifier, pairing)
        source = choose(opener, model, path, pairing, offline=True)
    if is_optional and source == "memory" and not pairing and verifier.has_heads:
        source = "mtp"
    try:
        if is_optional and isinstance(source, Path) and not fits(opener.on_cpu(path, source)):
            raise EdgespecError(f"{source.name} doesn't fit in memory beside the verifier")
        drafter = opener.open_drafter(closer, source, verifier)
    except EdgespecError as error:
        if not is_optional:
            raise
        log.warning("drafting from memory alone: %s", error)
        drafter = None
    if opener.widths and not any(tuple(one.backend.widths) == opener.widths for one in (verifier, drafter) if one):
        raise InputError("--widths is for a fixed-shape model whose width is open, such as NAME:int4_fixed")
    return verifier, drafter


def open_stock(closer: contextlib.ExitStack, beside: Model, home: Path) -> Model:
    """The same file on its back end's own kernels, to compare with."""
    backend = beside.backend
    stock = ModelOpener(home, True, backend.threads, backend.context_limit).open(backend.path)
    closer.callback(stock.backend.close)
    return stock


def _name(option: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{option} must be a name or a path, not {value!r}")
    return os.fsdecode(value)
