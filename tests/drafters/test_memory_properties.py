"""Draft memory, against a plain statement of what it should keep."""

import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgespec import InputError
from edgespec.drafters.memory import store, stored_index
from edgespec.drafters.memory.drafter import MemoryDrafter


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.text("ab\0é🐛", min_size=2, max_size=8)), max_size=8))
def test_draft_memory_keeps_what_was_taught_and_the_newest_replies_and_drafts_from_them(steps):
    taught, replies = [], []
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.multiple(store, MAX_TAUGHT_BYTES=40, MAX_REPLY_BYTES=40),
        mock.patch.object(stored_index, "_MAX_UNCACHED_BYTES", 15),
    ):
        kept = store.MemoryStore(Path(home))
        for teaches, text in steps:
            if not teaches:
                kept.remember(text)
                replies += [text] * (text not in replies)
                while len("".join(replies).encode()) > 40:
                    del replies[0]
            elif len("".join({*taught, text}).encode()) > 40:
                with pytest.raises(InputError):
                    kept.teach([("name", text)])
            else:
                assert kept.teach([("name", text)]) == (text not in taught)
                taught += [text] * (text not in taught)
            assert sorted(kept.texts(0, 99)) == sorted(taught + replies)
            recall = MemoryDrafter(
                [], stored_index.load_past_texts(kept, "characters", lambda text: list(map(ord, text)))
            )
            for known in taught + replies:
                assert max(match.length for match in recall.look_up(list(map(ord, known[:-1])))) == len(known) - 1
