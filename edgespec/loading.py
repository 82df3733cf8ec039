"""`edgespec.load`: from names and options to an engine."""

import contextlib
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from edgespec.backends.base import MAX_WIDTH
from edgespec.backends.settings import usual_backend
from edgespec.checks import one_of, whole_number
from edgespec.engine import Engine
from edgespec.errors import EdgespecError, InputError
from edgespec.home import home_folder
from edgespec.kernels.hook import MAX_THREADS
from edgespec.machine import default_threads
from edgespec.model import Model, ModelOpener
from edgespec.placing import Place, backend_of, checked_place, checked_widths
from edgespec.power.settings import PowerSettings
from edgespec.store import DEFAULT_MODEL, Progress, default_drafter

log = logging.getLogger("edgespec")

MIN_CONTEXT = 16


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
    progress: Progress | None = None,
) -> Engine:
    """Load a verifier and its drafter. The options are those of `edgespec run`."""
    length = None if k == "auto" else whole_number('k, unless it is "auto",', k, 0, MAX_WIDTH - 1)
    if remember and not memory:
        raise InputError("--remember writes to draft memory, which --no-memory turns off")
    if draft == "none" and length:
        raise InputError(f"--k {length} asks for drafts, which --draft none turns off")
    folder, settings = home_folder(home), PowerSettings(power, max_watts, max_temperature)
    with contextlib.ExitStack() as on_failure:
        verifier, drafter = open_pair(
            on_failure,
            model=model,
            draft="none" if length == 0 else draft,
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
            offline=offline,
            home=folder,
            progress=progress,
        )
        if draft == "none" or verifier.backend.plain_reason:
            length = 0
        engine = Engine(verifier, drafter, k=length, home=folder, memory=memory, remember=remember, power=settings)
        on_failure.pop_all()
    return engine


def open_pair(
    closer: contextlib.ExitStack,
    *,
    model: object,
    draft: object,
    home: Path,
    kernels: str = "auto",
    context: int | None = None,
    threads: int | None = None,
    offline: bool = False,
    progress: Progress | None = None,
    **placing: object,
) -> tuple[Model, Model | None]:
    """The verifier and its drafter, if it has one. `closer` closes them.

    `placing` holds any of `load`'s options for back ends, providers and widths.
    """
    model, draft = _name("model", model), _name("draft", draft)
    of_verifier, of_drafter = checked_place("", placing), checked_place("draft_", placing)
    steps = checked_widths(placing.get("widths"))
    one_of("kernels", kernels, ("auto", "stock"))
    context = None if context is None else whole_number("context", context, MIN_CONTEXT)
    threads = default_threads() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)

    def opened(path: Path, place: Place) -> Model:
        one = ModelOpener(home, kernels == "stock", threads, context, progress, place.provider, steps).open(path)
        closer.callback(one.backend.close)
        if placement := one.backend.placement:
            log.warning("%s: %s", path.name, placement)
        return one

    verifier_path = of_verifier.find(model, usual_backend(), home, offline, progress)
    usual = backend_of(verifier_path)
    if draft == "auto" and not of_drafter.provider.is_cpu:
        draft = default_drafter(model) or draft  # now it has been asked for, so its absence is an error
    drafter_path = _find_drafter(model, draft, lambda name: of_drafter.find(name, usual, home, offline, progress))
    if not drafter_path and not of_drafter.provider.is_cpu:
        raise InputError(f"--draft-provider {of_drafter.provider.name} has no drafter to run")
    verifier = opened(verifier_path, of_verifier)
    _check_verifier(verifier, context, kernels)
    if draft != "none" and verifier.backend.plain_reason:
        log.warning("%s %s, so it decodes plainly", verifier_path.name, verifier.backend.plain_reason)
        return verifier, None
    drafter = opened(drafter_path, of_drafter) if drafter_path else None
    if steps and not any(tuple(one.backend.widths) == steps for one in (verifier, drafter) if one):
        raise InputError("--widths is for a fixed-shape model whose width is open, such as NAME:int4_fixed")
    if drafter:
        _check_drafter(drafter, verifier)
        if drafter.backend.name != verifier.backend.name:
            verifier.backend.share_cores()
            drafter.backend.share_cores()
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


def _find_drafter(model: str, draft: str, find: Callable[[str], Path]) -> Path | None:
    if draft not in ("auto", "memory", "none"):
        return find(draft)
    name = default_drafter(model) if draft == "auto" else None
    try:
        return find(name) if name else None
    except EdgespecError as error:
        # The output is the same without it, and in the field a slower report beats none.
        log.warning("drafting from memory alone: %s", error)
        return None


def _check_verifier(verifier: Model, context: int | None, kernels: str) -> None:
    backend = verifier.backend
    if context and context > backend.trained_context:
        raise InputError(f"a context of {context} tokens is more than {backend.path.name}'s {backend.trained_context}")
    if verifier.notice:
        log.warning("%s", verifier.notice)
    elif kernels == "auto" and backend.inexact_reason:
        log.warning("drafting may change the output of %s, which has %s", backend.path.name, backend.inexact_reason)


def _check_drafter(drafter: Model, verifier: Model) -> None:
    names = drafter.backend.path.name, verifier.backend.path.name
    if drafter.vocabulary_id != verifier.vocabulary_id:
        sizes = drafter.backend.vocabulary.size, verifier.backend.vocabulary.size
        raise InputError(
            f"{names[0]} can't draft for {names[1]}: their vocabularies differ ({sizes[0]} and {sizes[1]} tokens)"
        )
    if not drafter.backend.can_rewind:
        raise InputError(f"{names[0]} can't draft: its recurrent state can't be rewound")
