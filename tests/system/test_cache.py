"""A cache gives back what it was given, or nothing."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edgespec.system.cache import Cache


@settings(max_examples=40)
@given(st.sampled_from([0, 1, 4095, 2**20 - 1, 2**20, 2**21 + 5]), st.integers(0, 2**32), st.integers(1, 255))
def test_a_cache_gives_back_its_bytes_or_nothing(size, place, change):
    data = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    with tempfile.TemporaryDirectory() as home:
        cache = Cache(Path(home), "any", 10**7)
        cache.write("key", data)
        assert np.array_equal(cache.read("key"), data)
        stored = bytearray(cache.path("key").read_bytes())
        stored[place % len(stored)] ^= change
        cache.path("key").write_bytes(stored)
        assert cache.read("key") is None
