"""The wide passes. The note is the draft, and the verifier's logits before each word say whether to ask about it."""

import itertools
import math
from dataclasses import dataclass

from edgespec.backends.base import MAX_WIDTH
from edgespec.engine.scorer import Scorer, log_softmax
from edgespec.redaction.words import WORD


@dataclass(frozen=True)
class Doubt:
    """Both are in nats. The defaults are for a word that couldn't be checked."""

    surprise: float = math.inf  # nobody can foresee a name
    capital: float = math.inf  # how much likelier the word was with a capital


def check_words(scorer: Scorer, tokens: list[int], start: int, note: str) -> dict[int, Doubt]:
    """Check `tokens[start:]`, which hold the note, and return the doubt about each word by its offset in the note."""
    word_at = _words_by_token(scorer, tokens, start, note)
    doubts = {}
    for offset in range(max(start, 1), len(tokens), MAX_WIDTH - 1):
        draft = tokens[offset : offset + MAX_WIDTH - 1]
        logits = scorer.check(tokens[:offset], draft)
        for row, token in enumerate(draft):
            if offset + row in word_at:
                place, word = word_at[offset + row]
                space = " " * scorer.pieces([token])[0].startswith(b" ")
                chances, capitalised = log_softmax(logits[row]), scorer.encode(space + word.capitalize())[0]
                doubts[place] = Doubt(-float(chances[token]), float(chances[capitalised] - chances[token]))
    return doubts


def _words_by_token(scorer: Scorer, tokens: list[int], start: int, note: str) -> dict[int, tuple[int, str]]:
    """The offset and spelling of the word that each token begins. Empty if the tokenizer has rewritten the note."""
    pieces = scorer.pieces(tokens[start:])
    note_start = b"".join(pieces).find(note.encode())
    if note_start < 0:
        return {}
    token_of_byte = list(
        itertools.chain.from_iterable([index] * len(piece) for index, piece in enumerate(pieces, start))
    )
    return {
        token_of_byte[note_start + len(note[: word.start()].encode())]: (word.start(), word[0])
        for word in WORD.finditer(note)
    }
