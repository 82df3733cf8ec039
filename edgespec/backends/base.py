"""What the decoding loop needs from a back end."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.profile import DeviceProfile
from edgespec.backends.tokenizer import Tokenizer
from edgespec.errors import EdgespecError
from edgespec.kernels.pass_size import PassSize

Logits = NDArray[np.float32]
State = NDArray[np.uint8]

# The most tokens in one verifying pass. Past this, a token costs the same as in prompt processing.
MAX_WIDTH = 32
DEFAULT_CONTEXT = 2048
# Most requests fit in this, and llama.cpp spends a start's time on clearing every cell that it is given.
FIRST_CAPACITY = 768
# A pass no wider than this is over too soon to be worth watching.
_BRIEF_WIDTH = 8


class Backend(Protocol):
    """A model and its cache. Logits are valid only until the next call."""

    tokens: list[int]  # what the cache holds; read-only to callers
    context_limit: int
    batch_size: int  # the most tokens that `feed` takes at once
    can_rewind: bool  # without starting again
    can_branch: bool  # whether `verify` takes trees as well as plain runs

    def feed(self, tokens: Sequence[int]) -> Logits:
        """Append tokens to the cache, and return the logits after the last: [vocabulary]."""

    def verify(self, tokens: Sequence[int], parents: Sequence[int]) -> Logits:
        """Return the logits after each token, [width, vocabulary], given its ancestors.

        `parents` holds earlier rows, and -1 for the first. Nothing joins the cache until `keep`.
        """

    def keep(self, rows: Sequence[int]) -> None:
        """Append a path of the last `verify` to the cache, and forget the rest."""

    def rewind(self, length: int) -> None:
        """Shorten the cache to `length` tokens, or raise."""


class Checkpointed(abc.ABC):
    """A back end that may rewind by going further back, and computing some tokens again."""

    @property
    @abc.abstractmethod
    def free_width(self) -> int:
        """The widest `verify` of which `keep` can take a part without that."""

    @abc.abstractmethod
    def nearest_kept(self, length: int) -> int:
        """The greatest length, up to this one, that it can rewind to without that."""


class PassAborted(Exception):
    """Nothing joined the cache."""


class Interruptible(abc.ABC):
    """A back end that can stop in the middle of a pass."""

    @abc.abstractmethod
    def feed_unless(self, tokens: Sequence[int], cancelled: Callable[[], bool]) -> Logits:
        """As `feed`, but Ctrl-C is raised at once, and so is PassAborted when `cancelled`."""


@dataclass(frozen=True)
class RestAndCheck:
    """A test for cancellation that first takes any rest that is due. Within a pass, only `cancelled` is called."""

    rest: Callable[[], object]
    cancelled: Callable[[], bool]

    def __call__(self) -> bool:
        self.rest()
        return self.cancelled()


class Placement(NamedTuple):
    """How much of a model a provider other than the CPU took."""

    provider: str
    taken: int
    total: int
    unit: str  # what is counted: nodes, or weights
    left: str = ""  # the commonest kinds of node that it left

    def __str__(self) -> str:
        rest = ", and the CPU runs the rest" if self.taken < self.total else ""
        rest += f" ({self.left})" if self.left else ""
        return f"{self.provider} took {self.taken} of {self.total} {self.unit}{rest}"


class LoadedBackend(Backend, Protocol):
    """What the engine and the benchmark need besides."""

    name: str  # llama or onnx
    path: Path
    identity: str  # changes whenever the logits' bits might
    kernels: str  # our instruction set, or "stock"
    threads: int
    trained_context: int
    max_width: int
    widths: Sequence[int]  # those that passes are padded to; empty if any width runs as it is
    native_seconds: float  # spent outside Python, for the benchmark
    placement: Placement | None  # None on the CPU
    has_heads: bool  # whether its file holds multi-token-prediction heads that can draft for it
    profile: DeviceProfile

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def inexact_reason(self) -> str:
        """Why logits may depend on a pass's width; empty if they don't."""

    @property
    def plain_reason(self) -> str:
        """Why it can't check drafts; empty if it can."""

    def pass_size(self) -> PassSize | None:
        """Known only on our kernels."""

    def set_threads(self, count: int) -> None:
        """At most as many as it was opened with. A back end that can't follow leaves `threads` as it is."""

    def free_workers(self) -> None:
        """End its worker threads, if it can. The next pass starts new ones, on the caller's cores."""

    def reserve(self, length: int) -> None:
        """Grow the cache, if need be, to hold `length` tokens."""

    def can_save(self, length: int) -> bool: ...

    def save(self) -> State:
        """The cache's state, for `restore` on a back end of the same identity."""

    def restore(self, state: State, tokens: Sequence[int]) -> None: ...

    def close(self) -> None: ...


def vocabulary_id(backend: LoadedBackend) -> str:
    """Its tokenizer's fingerprint, which is too slow to work out at every start."""
    backend.profile.vocabulary = backend.profile.vocabulary or backend.tokenizer.fingerprint()
    return backend.profile.vocabulary


def grown_capacity(capacity: int, length: int, limit: int) -> int:
    """How far a cache grows when it has to hold `length` tokens."""
    if length > limit:
        raise EdgespecError(f"{length} tokens don't fit in a context of {limit}")
    return min(limit, max(DEFAULT_CONTEXT, length + length // 8, capacity * 3 // 2))


def branches(parents: Sequence[int], allowed: bool) -> bool:
    """Whether a draft is anything but a plain run. Raises if it is, and may not be."""
    branched = any(parent != row - 1 for row, parent in enumerate(parents))
    if branched and not allowed:
        raise EdgespecError("this model can't verify a branching draft")
    return branched


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of the common prefix."""
    # Two contexts nearly always part near their end, and comparing slices is far quicker than a loop.
    high = min(len(first), len(second))
    for index in (max(0, high - 1), max(0, high - MAX_WIDTH), 0):
        if first[:index] == second[:index]:
            break
    while index < high and first[index] == second[index]:
        index += 1
    return index


def reusable_length(backend: Backend, context: Sequence[int]) -> int:
    """How much of the cache can stay if the logits after `context` are wanted."""
    length = min(shared_length(backend.tokens, context), len(context) - 1)
    if isinstance(backend, Checkpointed):
        return backend.nearest_kept(length)
    return length if backend.can_rewind or length == len(backend.tokens) else 0


def prefill(backend: Backend, context: Sequence[int], cancelled: Callable[[], bool] = bool) -> Logits | None:
    """Make the cache hold `context`, reusing what it can. Return the next logits, or None if cancelled."""
    start = reusable_length(backend, context)
    if start < len(backend.tokens):
        backend.rewind(start)
    logits = None
    for offset in range(start, len(context), backend.batch_size):
        if cancelled():
            return None
        batch = context[offset : offset + backend.batch_size]
        if len(batch) <= _BRIEF_WIDTH or not isinstance(backend, Interruptible):
            logits = backend.feed(batch)
            continue
        try:
            logits = backend.feed_unless(
                batch, cancelled.cancelled if isinstance(cancelled, RestAndCheck) else cancelled
            )
        except PassAborted:
            return None
    return logits


def hold(backend: Backend, tokens: Sequence[int], cancelled: Callable[[], bool] = bool) -> bool:
    """As `prefill`, when no logits are wanted, so that no pass may be needed. False if it was cancelled."""
    if backend.tokens == tokens:
        return True
    if backend.can_rewind and backend.tokens[: len(tokens)] == tokens:
        backend.rewind(len(tokens))
        return True
    return prefill(backend, tokens, cancelled) is not None
