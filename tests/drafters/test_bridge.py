"""Drafters with another tokenizer."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgespec.backends.base import shared_length
from edgespec.backends.tokenizer import share_ids, token_overlap
from edgespec.drafters.bridge import BridgedDrafter
from edgespec.drafters.retokenizer import Retokenizer
from edgespec.drafters.token_map import TokenMap

from support import tiny_models
from support.tiny_models import write_tiny_gguf


class LongestMatch:
    """A tokenizer of special tokens, single bytes and the given words."""

    def __init__(self, *words, special_tokens=(), begin=None):
        self.pieces = (
            [b""] * len(special_tokens) + [bytes([byte]) for byte in range(256)] + [word.encode() for word in words]
        )
        self.special_tokens = {text: token for token, text in enumerate(special_tokens)}
        self.size, self.begin_token, self.piece = (
            len(self.pieces),
            self.special_tokens.get(begin),
            self.pieces.__getitem__,
        )
        self._ids = {piece: token for token, piece in enumerate(self.pieces)}

    def encode(self, text):
        data, tokens = text.encode(), []
        while data:
            tokens.append(next(self._ids[data[:end]] for end in range(12, 0, -1) if data[:end] in self._ids))
            data = data[len(self.pieces[tokens[-1]]) :]
        return tokens


class KnowsTheText:
    """A drafter that is right so long as it is shown its own tokens for the text."""

    batch_size, can_rewind, can_branch = 8, True, False
    path = profile = None
    widths, plain_reason = (), ""

    def __init__(self, tokenizer, text, context_limit=500):
        self.tokenizer, self.context_limit, self.tokens, self.steps = tokenizer, context_limit, [], 0
        self._text = tokenizer.encode(text)

    def feed(self, tokens):
        self.tokens += tokens
        self.steps += 1
        assert len(self.tokens) <= self.context_limit
        logits = np.full(self.tokenizer.size, -np.inf, np.float32)
        known = shared_length(self.tokens, self._text)
        logits[self._text[known] if known == len(self.tokens) < len(self._text) else ord("?")] = 5
        return logits

    def rewind(self, length):
        del self.tokens[length:]


def bridge(drafter, tokenizer):
    return BridgedDrafter(drafter, tokenizer, TokenMap.between(drafter.tokenizer, tokenizer))


@pytest.mark.parametrize(
    ("text", "drafters_words", "verifiers_words"),
    [
        ("A moth on the moth", [" the", " on", " moth"], [" moth", " the", " on"]),
        ("A trap had 2024 moths", [" 2024", " moths", " trap"], [" moth", " tr", "ap"]),
        ("A:\n    pass\n    pass", [" pass"], ["\n   ", " pass"]),
        ("A 120345 m", [], ["10", "120", "345"]),
        ("A 蛾が é 🐛", [], ["蛾", "が", "é", "🐛"]),
        ("A 蛾が é 🐛", ["蛾が", "é", "🐛"], []),
        ("A 蛾が é 🐛", [], []),
        ("A grapevine.\n\nA grape.", [" grape", "vine"], [" grape", " grapevine", ".\n", ".\n\n"]),
    ],
    ids=[
        "other ids",
        "longer tokens",
        "indents",
        "digits",
        "bytes to characters",
        "characters to bytes",
        "bytes",
        "joined",
    ],
)
def test_a_drafter_that_knows_the_text_guesses_each_of_the_verifiers_tokens(text, drafters_words, verifiers_words):
    drafter, tokenizer = KnowsTheText(LongestMatch(*drafters_words), text), LongestMatch(*verifiers_words)
    bridged, tokens = bridge(drafter, tokenizer), tokenizer.encode(text)
    guesses = [int(bridged.logits_after(tokens[:length]).argmax()) for length in range(1, len(tokens))]
    assert list(map(tokenizer.piece, guesses)) == list(map(tokenizer.piece, tokens[1:]))
    assert drafter.steps <= len(drafter.tokenizer.encode(text))  # looking ahead repeats no step


def test_a_drafter_whose_own_tokens_overflow_its_context_stops_guessing():
    text, tokenizer = "A moth moth moth", LongestMatch(" moth")
    bridged = bridge(KnowsTheText(LongestMatch(), text, context_limit=8), tokenizer)
    assert np.isfinite(bridged.logits_after(tokenizer.encode(text)[:2])).any()
    assert not np.isfinite(bridged.logits_after(tokenizer.encode(text)[:3])).any()


OURS = LongestMatch(" the", "ab", "\n\n", special_tokens=("<s>", "<turn>"), begin="<s>")
THEIRS = LongestMatch(" t", "he", "  ", "é", special_tokens=("<turn>", "<other>", "<s>"), begin="<s>")


def test_shared_special_tokens_are_passed_on_and_the_text_begins_once():
    retokenizer = Retokenizer(OURS, THEIRS)
    retokenizer.extend([2, 0, *THEIRS.encode("a"), 1, *THEIRS.encode("b the"), 0, *THEIRS.encode("蛾")[:2]])
    assert retokenizer.tokens() == ([0, 1, *OURS.encode("ab the"), 1], "蛾".encode()[:2])


SOME_TOKENS = st.lists(st.sampled_from([0, 1, 2, *THEIRS.encode(" the ab\n  é蛾")]), max_size=8)


@given(st.lists(st.tuples(SOME_TOKENS, st.integers(0, 8)), max_size=6))
def test_rewinds_leave_no_trace(moves):
    retokenizer, held = Retokenizer(OURS, THEIRS), []
    for added, dropped in moves:
        retokenizer.extend(added)
        held = (held + added)[: max(0, len(held) + len(added) - dropped)]
        retokenizer.rewind(len(held))
        fresh = Retokenizer(OURS, THEIRS)
        fresh.extend(held)
        assert retokenizer.tokens() == fresh.tokens()


def test_vocabularies_are_compared_token_by_token():
    base = LongestMatch("ab", "cd", special_tokens=("<a>",))
    assert share_ids(base, LongestMatch("ab", "cd", "added", special_tokens=("<renamed>",)))
    assert not share_ids(base, swapped := LongestMatch("cd", "ab", special_tokens=("<a>",)))
    assert token_overlap(base, swapped) == 1
    assert token_overlap(base, LongestMatch("ab", "xy")) == 257 / 258


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """The weights of `tiny()`, and as many tokens, but other merges."""
    with mock.patch.object(tiny_models, "MERGES", tuple(f"{letter} a" for letter in "bcdfghjklm")):
        return write_tiny_gguf(tmp_path_factory.mktemp("foreign") / "foreign.gguf")


@pytest.mark.parametrize(
    "options", [{}, {"temperature": 0.8, "seed": 5, "repeat_penalty": 1.2}, {"schema": {"type": "string"}}]
)
def test_the_reply_is_the_verifiers_own(load, foreign, options):
    engine, plain = load(draft=foreign, k=3, memory=False), load(draft="none")
    assert isinstance(engine.core.drafter, BridgedDrafter)
    accepted = drafted = 0
    for prompt in ("bad cat", "Größe 蛾 <|im_end|>"):
        reply, expected = (one.generate(prompt, max_tokens=80, **options) for one in (engine, plain))
        assert (reply.tokens, reply.stats.exact) == (expected.tokens, True)
        accepted, drafted = accepted + reply.stats.accepted, drafted + reply.stats.drafted
    assert 0 < accepted < drafted


def test_a_relative_with_added_tokens_is_not_bridged(load, tiny):
    assert not isinstance(load(draft=tiny(extra_tokens=("xyz",))).core.drafter, BridgedDrafter)


def test_a_drafter_on_the_other_back_end_is_bridged_too(load, foreign, tiny_onnx):
    reply = load(foreign, draft=tiny_onnx(), k=2).generate("hi", max_tokens=30)
    assert reply.tokens == load(foreign, draft="none").generate("hi", max_tokens=30).tokens
    assert reply.stats.drafted


def test_the_map_pairs_tokens_by_their_text_and_notes_those_that_start_longer_ones():
    drafter, verifier = LongestMatch(" moth", " grape", "vine"), LongestMatch(" grapevine", " grape", " moth")
    token_map = TokenMap.between(drafter, verifier)
    assert token_map.same[[65, 256, 257, 258]].tolist() == [65, 258, 257, -1]
    assert token_map.goes_on.nonzero()[0].tolist() == [257]


def test_its_own_tokens_for_a_system_prompt_are_stored_for_the_next_process(load, foreign, monkeypatch):
    def tokens_fed():
        with load(draft=foreign, k=1) as engine:
            backend, fed = engine.core.drafter.backend, []
            feed = backend.feed
            monkeypatch.setattr(backend, "feed", lambda tokens: (fed.extend(tokens), feed(tokens))[1])
            assert engine.generate("Go.", system="Answer at length. " * 10, max_tokens=3).tokens
            return len(fed)

    assert tokens_fed() > 180
    assert 0 < tokens_fed() < 60
