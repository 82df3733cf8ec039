"""The protocol of every source of guesses, and what those with weights have in common."""

import abc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeVar

from edgespec.backends.base import LoadedBackend, Logits
from edgespec.backends.profile import DeviceProfile

# The accepted tokens, then the guesses down to one node of the draft tree.
Context = Sequence[int]
# A token, and the drafter's confidence in it.
Guess = tuple[int, float]
# What drafts beside draft memory: a model, an assistant or a head in a file, the heads inside the verifier, or nothing.
DraftSource = Path | Literal["mtp", "memory"]

Candidate = TypeVar("Candidate", covariant=True)


class DraftRequest(NamedTuple):
    """What a drafter is told of the request that it drafts for."""

    rank: Callable[[Logits, Context], list[Guess]]  # under the request's penalties, noise and schema
    cancelled: Callable[[], bool] = bool
    length: int = 0  # the tokens to make room for
    prefix: Context = ()  # the prompt's start, which other requests may share
    restore_prefix: Callable[[LoadedBackend, list[int]], object] = lambda backend, tokens: None  # from the prefix cache


class Drafter(Protocol[Candidate]):
    """Requests may take turns on a drafter, so it finds what it can reuse from the contexts that it is given."""

    # Where each guessed token needs a run of its own, as a head's does, the share of a step that one costs.
    serial_share: float = 0.0

    def begin(self, request: DraftRequest) -> None:
        """Called before a request's first `expand`, which may never come."""
        return

    def lag(self, context: Context) -> int | None:
        """How many tokens it would have to be fed to expand this node. None if it can't."""
        return 0

    def joint_width(self, contexts: Sequence[Context]) -> int | None:
        """The rows of one pass that would expand all these nodes. None if each needs its own."""
        return None

    @abc.abstractmethod
    def expand(self, contexts: Sequence[Context], request: DraftRequest) -> Sequence[Sequence[Candidate]]:
        """For each node, what may follow it, best first. The first node is the likeliest to be expanded further."""


class DraftModel(Drafter[Guess]):
    """A drafter with weights. Its logits are over the verifier's vocabulary."""

    kind: Literal["model", "bridged", "heads", "eagle"] = "model"
    source: DraftSource  # what `--draft` would name to get it
    profile: DeviceProfile
    widths: Sequence[int] = ()  # those that its steps are padded to

    def expand(self, contexts: Sequence[Context], request: DraftRequest) -> list[list[Guess]]:
        guesses = []
        for context in reversed(contexts):  # so that its cache is left on the first
            logits = self.logits_after(context, request.cancelled)
            guesses.append([] if logits is None else request.rank(logits, context))
        return guesses[::-1]

    @abc.abstractmethod
    def logits_after(self, context: Context, cancelled: Callable[[], bool] = bool) -> Logits | None:
        """None if it was cancelled. They are valid until the next call."""

    @abc.abstractmethod
    def step_seconds(self) -> list[float]:
        """By the number of tokens fed, from 1."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget every token."""

    @property
    @abc.abstractmethod
    def native_seconds(self) -> float:
        """Spent outside Python, for the benchmark."""

    @property
    @abc.abstractmethod
    def threads(self) -> int: ...

    @abc.abstractmethod
    def set_threads(self, count: int) -> None: ...

    @abc.abstractmethod
    def close(self) -> None: ...
