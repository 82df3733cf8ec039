"""The verifier's own log-probabilities: before temperature, penalties, filters or a schema."""

import math
from typing import NamedTuple

import numpy as np

from edgespec.backends.base import Logits

MAX_ALTERNATIVES = 20
# Stands in for minus infinity, which JSON lacks.
_LEAST = -9999.0

# (token, log-probability): the token picked, then the likeliest tokens, best first.
Scores = list[tuple[int, float]]


class Logprob(NamedTuple):
    token: int
    piece: bytes  # what the token adds to the text, which may be part of a character
    logprob: float
    top: tuple["Logprob", ...] = ()  # the likeliest tokens at its place, best first

    @property
    def spelling(self) -> str:
        """A special token adds no text, so it goes by its id."""
        return self.piece.decode(errors="backslashreplace") or f"<|token {self.token}|>"


def score(logits: Logits, picked: int, alternatives: int) -> Scores:
    """A function of one row of logits, so it is exact wherever they are."""
    shifted = logits.astype(np.float64) - float(logits.max())
    total = math.log(np.exp(shifted).sum())
    tokens = [picked]
    if count := min(alternatives, len(logits)):
        leaders = (logits >= np.partition(logits, -count)[-count]).nonzero()[0]
        tokens += leaders[np.argsort(-logits[leaders], kind="stable")[:count]].tolist()
    return [(token, max(_LEAST, float(shifted[token]) - total)) for token in tokens]
