"""The suffix index against a search of every position, and the bound on an engine's own replies."""

from hypothesis import given
from hypothesis import strategies as st

from edgespec.drafters.memory import drafter
from edgespec.drafters.memory.drafter import MemoryDrafter, PastTexts
from edgespec.drafters.memory.suffix_index import BOUNDARY, DEPTH, SuffixIndex, context_key, joined

# Ids that differ in one byte only, and repeated runs, so that matches are long and end inside a token's bytes.
TOKENS = st.sampled_from([0, 1, 255, 256, 257, 65536, 0xFE, 0xFFFF])
TEXT = st.lists(st.lists(TOKENS, max_size=3).flatmap(lambda run: st.sampled_from([run, run * 9])), max_size=5).map(
    lambda runs: [token for run in runs for token in run]
)


def every_match(texts, context):
    found = []
    for text in texts:
        for position, token in enumerate(text):
            length = 0
            while length < min(DEPTH, position, len(context)) and text[position - 1 - length] == context[-1 - length]:
                length += 1
            found += [(length, token)] if length else []
    return found


@given(texts=st.lists(TEXT, max_size=4), at_once=st.integers(0, 4), start=TEXT, cut=st.integers(1, 60))
def test_the_longest_match_is_found_and_every_match_is_real(texts, at_once, start, cut):
    index = SuffixIndex(joined(texts[:at_once]))
    for text in texts[at_once:]:
        index.extend([*text, BOUNDARY])
    for context in filter(None, [start, *(start + text[:cut] for text in texts)]):
        found, real = index.neighbours(context_key(context)), every_match(texts, context)
        assert all(found.count(match) <= real.count(match) for match in found)
        assert sorted(length for length, _ in found)[-2:] == sorted(length for length, _ in real)[-2:]


def test_no_match_runs_from_one_text_into_the_next():
    index = SuffixIndex(joined([[1, 2, 3], [4, 5, 6]]))
    assert index.neighbours(context_key([1, 2, 3])) == []
    assert index.neighbours(context_key([2, 3, 4])) == [(1, 5)]


def test_recall_follows_the_growing_context_and_prefers_the_longer_match():
    past, context = PastTexts(), [1, 2, 3]
    past.add([9, 3, 7])
    lookup = MemoryDrafter(context, past).look_up
    assert [match.token for match in lookup(context)] == [7]
    context += [4, 1, 2, 3]
    assert [match.token for match in lookup(context)] == [4, 7]


def test_the_oldest_replies_are_forgotten_past_the_bound(monkeypatch):
    monkeypatch.setattr(drafter, "MAX_RECENT_TOKENS", 100)
    past, starts = PastTexts(), range(0, 1000, 10)
    for start in starts:
        past.add(range(start, start + 10))
    known = [start for start in starts if MemoryDrafter([], past).look_up([start])]
    assert 1 < len(known) <= 10
    assert known == list(starts[-len(known) :])
