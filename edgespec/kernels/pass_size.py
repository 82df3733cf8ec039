"""What one pass reads and computes, from which its least possible time follows."""

from typing import NamedTuple


class PassSize(NamedTuple):
    weight_bytes: int
    multiply_adds: int  # for each token
    cache_bytes: int  # for each token of context
