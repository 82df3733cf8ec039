"""What the decoding loop needs from a back end."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]
State = NDArray[np.uint8]

# The most tokens in one verifying pass. Past this, a token costs the same as in prompt processing.
MAX_WIDTH = 32


class Vocabulary(Protocol):
    """A model's tokenizer and chat template."""

    size: int
    chat_template: str | None
    begin_token: int | None  # if every text starts with one
    begin_text: str
    end_text: str

    @property
    def markers(self) -> dict[str, int]:
        """The special tokens that only a chat template may write, by their spelling."""

    def encode(self, text: str, *, markers: bool = False) -> list[int]:
        """Unless `markers` is set, text that spells a special token stays text."""

    def piece(self, token: int) -> bytes:
        """The bytes that a token adds to the text: none for a marker."""

    def ends_reply(self, token: int) -> bool: ...

    def trims_around(self, marker: int) -> tuple[bool, bool]:
        """Whether a marker swallows the white space before it, and after it."""

    def fingerprint(self) -> str:
        """Equal for two vocabularies that have the same tokens, however far each is padded."""


def encode_within_text(vocabulary: Vocabulary, text: str) -> list[int]:
    """For text that continues other text. Some tokenizers put a space before whatever they are given."""
    lead, tokens = vocabulary.encode("\0"), vocabulary.encode("\0" + text)
    return tokens[len(lead) :] if tokens[: len(lead)] == lead else vocabulary.encode(text)


class Backend(Protocol):
    """A model and its cache. Logits are valid only until the next call."""

    tokens: list[int]  # what the cache holds; read-only to callers
    context_limit: int
    batch_size: int  # the most tokens that `feed` takes at once
    can_rewind: bool  # to somewhere other than the start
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


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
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
    return length if backend.can_rewind or length == len(backend.tokens) else 0


def catch_up(backend: Backend, context: Sequence[int], cancelled: Callable[[], bool] = bool) -> Logits | None:
    """Make the cache hold `context`, reusing what it can. Return the next logits, or None if cancelled."""
    start = reusable_length(backend, context)
    if start < len(backend.tokens):
        backend.rewind(start)
    logits = None
    for offset in range(start, len(context), backend.batch_size):
        if cancelled():
            return None
        logits = backend.feed(context[offset : offset + backend.batch_size])
    return logits
