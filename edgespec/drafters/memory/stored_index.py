"""Turning the stored texts into an index for one vocabulary, and caching it: a million tokens take seconds."""

import itertools
from collections.abc import Callable

import numpy as np

from edgespec.backends.tokenizer import text_pieces
from edgespec.drafters.memory.drafter import PastTexts
from edgespec.drafters.memory.store import MemoryStore
from edgespec.drafters.memory.suffix_index import DEPTH, SuffixIndex, joined, sorted_positions
from edgespec.errors import EdgespecError
from edgespec.system.cache import Cache

# Texts newer than the cached index are indexed at each start, until there are this many bytes of them.
_MAX_UNCACHED_BYTES = 16_000
_MAX_CACHE_BYTES = 100_000_000


def load_past_texts(store: MemoryStore, vocabulary_id: str, encode: Callable[[str], list[int]]) -> PastTexts:
    try:
        return _load(store, vocabulary_id, encode)
    except MemoryError:
        raise EdgespecError("there is too little memory for draft memory's index") from None


def _load(store: MemoryStore, vocabulary_id: str, encode: Callable[[str], list[int]]) -> PastTexts:
    entries = store.entries()
    if not entries:
        return PastTexts()
    cache, key = Cache(store.home, "indexes", _MAX_CACHE_BYTES), f"{vocabulary_id} {DEPTH}"
    last_id, index = 0, None
    if (cached := cache.read(key)) is not None:
        # Words: the last text's id and the start of its digest, the token count, the tokens, their order.
        words = cached.view(np.uint32)
        if any((entry.id, int(entry.digest[:8], 16)) == (words[0], words[1]) for entry in entries):
            last_id, index = int(words[0]), SuffixIndex(words[3 : 3 + words[2]], words[3 + words[2] :])
        del cached, words  # Windows can't replace a file that is mapped

    newest = entries[-1]
    if sum(entry.bytes for entry in entries if entry.id > last_id) > _MAX_UNCACHED_BYTES:
        index = None
        tokens = joined(
            itertools.chain.from_iterable(map(encode, text_pieces(text))) for text in store.texts(0, newest.id)
        )
        order = sorted_positions(tokens)
        header = np.array([newest.id, int(newest.digest[:8], 16), len(tokens)], np.uint32)
        cache.write(key, np.concatenate([header, tokens, order]).view(np.uint8))
        return PastTexts(SuffixIndex(tokens, order))

    past = PastTexts(index)
    for text in store.texts(last_id + 1, newest.id):
        past.add(encode(text))
    return past
