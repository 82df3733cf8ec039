"""A caller's prediction of the reply, as a source of drafts.

Memory would lose its place in a text that repeats itself, such as a table or code. A prediction is read in
order instead, and after an edit it is picked up again at the nearest place that fits.
"""

from collections.abc import Sequence
from typing import NamedTuple

from edgespec.drafters.memory.suffix_index import DEPTH

# The reply's start counts as a match of this many tokens.
_OPENING_RUN = 3
_REJOINING_RUNS = (8, 4, 3, 2, 1)


class _Place(NamedTuple):
    position: int  # of the token that is predicted next
    run: int  # how many tokens before it matched
    anchor: int  # where the last good run ended


_START = _Place(0, _OPENING_RUN, 0)


class Prediction:
    def __init__(self, tokens: Sequence[int], context: list[int]) -> None:
        """It follows `context`, the prompt that the loop will extend."""
        self._tokens, self._text = list(tokens), _searchable(tokens)
        self._context, self._reply_start = context, len(context)
        self._place, self._followed = _START, len(context)

    def neighbours(self, extended: Sequence[int]) -> list[tuple[int, int]]:
        """(match length, next token), as from a suffix index. It has more votes the longer it has been right."""
        self._place = self._follow(self._place, self._context, self._followed)
        self._followed = len(self._context)
        position, run, _ = self._follow(self._place, extended, self._followed)
        if not run or position >= len(self._tokens):
            return []
        length = min(run, DEPTH)
        return [(length, self._tokens[position])] * length

    def tally(self, completion_tokens: int) -> tuple[int, int]:
        """How many of its tokens the reply bore out, and how many not. Neither depends on what was drafted."""
        place, foretold = _START, set()
        for at in range(self._reply_start, self._reply_start + completion_tokens):
            if self._foretells(place, self._context[at]):
                foretold.add(place.position)
            place = self._step(place, self._context, at)
        return len(foretold), len(self._tokens) - len(foretold)

    def _foretells(self, place: _Place, token: int) -> bool:
        return place.position < len(self._tokens) and self._tokens[place.position] == token

    def _follow(self, place: _Place, context: Sequence[int], start: int) -> _Place:
        for at in range(start, len(context)):
            place = self._step(place, context, at)
        return place

    def _step(self, place: _Place, context: Sequence[int], at: int) -> _Place:
        """The place after `context[at]`."""
        position, run, anchor = place
        if self._foretells(place, context[at]):
            return _Place(position + 1, run + 1, position + 1 if run >= _OPENING_RUN else anchor)
        recent = _searchable(context[max(self._reply_start, at + 1 - _REJOINING_RUNS[0]) : at + 1])
        for length in (length for length in _REJOINING_RUNS if length <= len(recent)):
            ahead = self._text.find(recent[-length:], anchor)
            found = ahead if ahead >= 0 else self._text.rfind(recent[-length:])
            if found >= 0:
                return _Place(found + length, length, anchor)
        return _Place(position + 1, 0, anchor)  # as if one token had been swapped for another


def _searchable(tokens: Sequence[int]) -> str:
    """A character for each token, so that `str.find` does the searching."""
    return "".join(map(chr, tokens))
