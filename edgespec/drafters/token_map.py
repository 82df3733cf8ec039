"""What a drafter's tokens are in a verifier's vocabulary."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import LoadedBackend, vocabulary_id
from edgespec.backends.tokenizer import Tokenizer
from edgespec.system.cache import Cache

_VERSION = 1
_MAX_BYTES = 20_000_000
# Vocabularies list their tokens by falling frequency, after the single bytes, so Zipf's law tells how common each is.
_RANK_OFFSET = 256
# Looking ahead costs a step of the drafter, which is worth it if the verifier goes on at least this often.
_LEAST_SHARE = 0.2


class TokenMap(NamedTuple):
    """Both are indexed by the drafter's token."""

    same: NDArray[np.int32]  # the verifier's token with the same text, or -1
    goes_on: NDArray[np.int32]  # 1 if it often just starts a token of the verifier's that the drafter lacks

    @classmethod
    def between(cls, drafter: Tokenizer, verifier: Tokenizer) -> Self:
        # Backwards, so that the first of two tokens with one text stays.
        ours, theirs = ({one.piece(token): token for token in reversed(range(one.size))} for one in (drafter, verifier))
        same, longer = np.full(drafter.size, -1, np.int32), np.zeros(drafter.size)
        for text, token in theirs.items():
            length = next((length for length in range(len(text), 0, -1) if text[:length] in ours), 0)
            if length == len(text) > 0:
                same[ours[text]] = token
            elif length:
                longer[ours[text[:length]]] += 1 / (token + _RANK_OFFSET)
        alone = (same >= 0) / (same + _RANK_OFFSET)
        return cls(same, (longer > _LEAST_SHARE * (longer + alone)).astype(np.int32))

    @classmethod
    def stored(cls, home: Path, drafter: LoadedBackend, verifier: LoadedBackend) -> Self:
        """Comparing two vocabularies takes most of a second, so it is done once."""
        cache = Cache(home, "vocabularies", _MAX_BYTES)
        key = f"{_VERSION} {drafter.tokenizer.size} {vocabulary_id(drafter)} {vocabulary_id(verifier)}"
        if (data := cache.read(key)) is not None:
            return cls(*data.view(np.int32).reshape(2, -1).copy())
        made = cls.between(drafter.tokenizer, verifier.tokenizer)
        cache.write(key, np.concatenate(made).view(np.uint8))
        return made
