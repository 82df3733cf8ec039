"""Finding what followed the end of a context when it was seen before.

Every position of the text is kept sorted by the tokens before it, read backwards. The longest matches for
a context are then the neighbours of the place where it would go, which one binary search finds.
"""

import bisect
from array import array
from collections.abc import Iterable, MutableSequence, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A longer match says little more about the next token.
DEPTH = 16
# Separates texts, and pads the start. No context holds it, so no match runs across it.
BOUNDARY = 0xFFFFFFFF
_KEY_BYTES = 4 * DEPTH
_NEIGHBOURS = 4
_MAX_MATCHES = 3


class Match(NamedTuple):
    token: int
    length: int  # of the longest match that it followed
    votes: int  # the matches that it followed
    share: float  # of the vote, in which longer matches weigh far more
    from_past: bool  # seen outside this request


def context_key(context: Sequence[int]) -> bytes:
    """The last tokens, newest first. Reversing the bytes keeps each token's bytes together."""
    return array("I", context[-DEPTH:]).tobytes()[::-1].ljust(_KEY_BYTES, b"\xfe")


def sorted_positions(tokens: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """The order of a whole text's index, by prefix doubling. `tokens` starts with DEPTH + 1 boundaries."""
    ranks = np.roll(tokens.view("<u4"), 1)
    for shift in (1, 2, 4, 8):
        # This is np.unique's inverse, in under half the memory.
        keys = ranks.astype(np.uint64)
        keys <<= 32
        keys |= np.roll(ranks, shift)
        order = keys.argsort()
        keys.sort()
        steps = keys[1:] != keys[:-1]
        del keys
        ranks[order[0]], ranks[order[1:]] = 0, steps.cumsum(dtype=np.uint32)
        del order
    positions = np.flatnonzero((tokens != BOUNDARY) & (np.roll(tokens, 1) != BOUNDARY)).astype(np.uint32)
    return positions[np.argsort(ranks[positions], kind="stable")]


def joined(texts: Iterable[Iterable[int]]) -> NDArray[np.uint32]:
    tokens = array("I", [BOUNDARY] * (DEPTH + 1))
    for text in texts:
        tokens.extend(text)
        tokens.append(BOUNDARY)
    return np.frombuffer(tokens, np.uint32)


class SuffixIndex:
    def __init__(self, tokens: NDArray[np.uint32] | None = None, order: NDArray[np.uint32] | None = None) -> None:
        """Empty, or holding a `joined` text and its `sorted_positions`."""
        tokens = joined([]) if tokens is None else tokens
        self._text = bytearray(tokens.data)
        self._order: MutableSequence[int] = array("I", (sorted_positions(tokens) if order is None else order).tobytes())

    def __len__(self) -> int:
        return len(self._order)

    def _key(self, position: int) -> bytearray:
        return self._text[4 * position - 1 : 4 * position - _KEY_BYTES - 1 : -1]

    def extend(self, tokens: Iterable[int]) -> None:
        """Continue the text. BOUNDARY ends it and starts another."""
        for token in tokens:
            position, starts_text = len(self._text) // 4, self._text.endswith(b"\xff\xff\xff\xff")
            self._text += array("I", [token])
            if token != BOUNDARY and not starts_text:
                bisect.insort(self._order, position, key=self._key)

    def neighbours(self, key: bytes) -> list[tuple[int, int]]:
        """(match length, next token) for the best few matches of a `context_key`."""
        order, wanted, found = self._order, int.from_bytes(key), []
        place = bisect.bisect(order, key, key=self._key)  # type: ignore[arg-type]
        for side in (
            order[place : place + _NEIGHBOURS],
            reversed(order[max(0, place - _NEIGHBOURS) : place]),
        ):
            for position in side:
                length = (8 * _KEY_BYTES - (wanted ^ int.from_bytes(self._key(position))).bit_length()) // 32
                if not length:
                    break
                found.append((length, array("I", self._text[4 * position : 4 * position + 4])[0]))
        return found


def vote(own: list[tuple[int, int]], past: list[tuple[int, int]]) -> list[Match]:
    """The likeliest next tokens among the neighbours from this request and from past texts."""
    tallies: dict[int, list[int]] = {}  # token: [weight, longest, count]
    for length, token in own + past:
        tally = tallies.setdefault(token, [0, 0, 0])
        tally[0] += length * length
        tally[1] = max(tally[1], length)
        tally[2] += 1
    total = sum(tally[0] for tally in tallies.values())
    own_tokens = {token for _, token in own}
    return [
        Match(token, longest, count, weight / total, token not in own_tokens)
        for token, (weight, longest, count) in sorted(tallies.items(), key=lambda item: item[1], reverse=True)[
            :_MAX_MATCHES
        ]
    ]
