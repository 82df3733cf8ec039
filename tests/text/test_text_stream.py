"""Where a reply ends, and what may be shown before it does."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgespec.text.stream import TextStream

from support.tiny_models import write_scripted_gguf

# The degree sign and the caterpillar are each split over tokens.
PIECES = [
    b"Two",
    b" aphids",
    b" at",
    b" 21\xc2",
    b"\xb0C",
    b", one",
    b" \xf0\x9f",
    b"\x90\x9b.",
    b" END",
    b"ING",
    b"!!",
]
SCRIPT = b"".join(PIECES).decode()


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return write_scripted_gguf(tmp_path_factory.mktemp("scripted") / "scripted.gguf", PIECES)


@pytest.fixture(params=[0, 1, 2, 3, 20], ids="k={}".format)
def k(request):
    return request.param


@pytest.fixture
def engine(load, scripted, k):
    """Every draft is right, so each K puts the boundaries of rounds somewhere else."""
    return load(scripted, draft=scripted, k=k)


def test_the_end_of_text_inside_an_accepted_run_ends_the_reply(engine, k):
    reply = engine.generate("Report.", max_tokens=30)
    assert (reply.text, reply.finish_reason) == (SCRIPT, "stop")
    assert len(reply.tokens) == reply.stats.completion_tokens == len(PIECES)
    assert (0 < reply.stats.accepted < len(PIECES)) == (k > 0)


def test_a_stop_string_ends_the_reply_wherever_it_falls(engine):
    for stop, tokens in [("Two", 1), ("phi", 2), ("ds at 2", 4), ("°", 5), ("🐛", 8), ("ENDING", 10), ("G!", 11)]:
        reply = engine.generate("Report.", stop=["never", stop], max_tokens=30)
        assert (reply.text, reply.finish_reason) == (SCRIPT.partition(stop)[0], "stop")
        assert len(reply.tokens) == tokens


def test_the_stop_or_the_cap_wins_by_coming_first(engine):
    replies = [engine.generate("Report.", stop="ENDING", max_tokens=cap) for cap in (9, 10, 11)]
    before = SCRIPT.partition("ENDING")[0]
    outcomes = [(reply.text, reply.finish_reason) for reply in replies]
    assert outcomes == [(before + "END", "length"), (before, "stop"), (before, "stop")]


def test_the_start_of_a_stop_string_is_released_when_it_comes_to_nothing(engine):
    assert engine.generate("Report.", stop=["aphids at 22", "!!!"]).text == SCRIPT


def test_no_cap_leaves_half_a_character(engine):
    for cap in range(1, len(PIECES) + 1):
        reply = engine.generate("Report.", max_tokens=cap)
        assert "".join(list(reply)) == b"".join(PIECES[:cap]).decode(errors="ignore")
        assert (len(reply.tokens), reply.finish_reason) == (cap, "length")


@given(
    text=st.text("abé🐛", max_size=20),
    stops=st.lists(st.text("abé🐛", min_size=1, max_size=4), max_size=3),
    cuts=st.sets(st.integers(0, 60)),
)
def test_the_text_does_not_depend_on_how_its_bytes_are_split(text, stops, cuts):
    stream, data, shown = TextStream(stops), text.encode(), ""
    for start, end in itertools.pairwise([0, *sorted(cuts), len(data) + 60]):
        shown += stream.push(data[start:end])
        if stream.stopped:
            break
    prefixes = (text[:end] for end in range(len(text) + 1))
    stopped = next((prefix for prefix in prefixes if prefix.endswith(tuple(stops))), None)
    wanted = text if stopped is None else min((stopped.removesuffix(stop) for stop in stops), key=len)
    assert (shown + stream.finish(), stream.stopped) == (wanted, stopped is not None)


def test_only_what_may_begin_a_stop_string_is_held_back():
    stream = TextStream(["END"])
    assert [stream.push(data) for data in (b"the E", b"N", b"TRY")] == ["the ", "", "ENTRY"]


def test_a_byte_that_can_never_be_a_character_is_replaced():
    assert TextStream([]).push(b"a\xffb") == "a\ufffdb"
