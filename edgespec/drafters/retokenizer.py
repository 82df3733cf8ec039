"""Keeping a drafter's tokens for a text that grows and shrinks in the verifier's."""

import codecs
import functools
from collections.abc import Sequence
from typing import NamedTuple

from edgespec.backends.tokenizer import Tokenizer, encode_within_text

_REMEMBERED_WORDS = 20_000


def whole_characters(data: bytes) -> tuple[str, bytes]:
    """The text, and the start of a character that is left over at its end."""
    text, used = codecs.utf_8_decode(data, "replace", False)
    return text, data[used:]


class _Word(NamedTuple):
    """Where a word starts, in the verifier's tokens and in the drafter's."""

    theirs: int
    ours: int


class Retokenizer:
    """Tokenizers don't merge across the space before a word, so only the last word is ever encoded again."""

    def __init__(self, drafter: Tokenizer, verifier: Tokenizer) -> None:
        self._drafter, self._verifier = drafter, verifier
        self._encode = functools.lru_cache(_REMEMBERED_WORDS)(functools.partial(encode_within_text, drafter))
        spelled = verifier.special_tokens.items()
        # The others are dropped. A template's role names and line ends are text, and still set the turns apart.
        self.special_tokens = {
            token: drafter.special_tokens[text] for text, token in spelled if text in drafter.special_tokens
        }
        if verifier.begin_token is not None and drafter.begin_token is not None:
            self.special_tokens.pop(verifier.begin_token, None)  # or the drafter's text would begin twice
        self._pieces: list[bytes] = []
        self._settled = [] if drafter.begin_token is None else [drafter.begin_token]
        self._words = [_Word(0, len(self._settled))]

    def extend(self, tokens: Sequence[int]) -> None:
        for token in tokens:
            piece, index = self._verifier.piece(token), len(self._pieces)
            if token in self.special_tokens:
                self._settle(index + 1, self.special_tokens[token])
            elif piece.startswith(b" ") and index and self._pieces[-1][-1:].strip():
                self._settle(index)
            self._pieces.append(piece)

    def _settle(self, next_word: int, *special_token: int) -> None:
        self._settled += [
            *self._encode(self._last_word().decode(errors="replace")),
            *special_token,
        ]
        self._words.append(_Word(next_word, len(self._settled)))

    def _last_word(self) -> bytes:
        return b"".join(self._pieces[self._words[-1].theirs :])

    def rewind(self, length: int) -> None:
        # A word that would be left empty goes too, unless a special token began it: the word before may now go on.
        while len(self._words) > 1 and self._words[-1].theirs + self._began_with_space(self._words[-1]) > length:
            self._words.pop()
        del self._pieces[length:], self._settled[self._words[-1].ours :]

    def _began_with_space(self, word: _Word) -> bool:
        return bool(self._pieces[word.theirs - 1])

    def settled(self) -> list[int]:
        """The drafter's tokens that no further text can change."""
        return list(self._settled)

    def tokens(self) -> tuple[list[int], bytes]:
        """The drafter's tokens, and the bytes of any unfinished character after them."""
        text, unfinished = whole_characters(self._last_word())
        if text.endswith("\n"):
            # Line ends at the very end of a text are often split in a way that no model has seen continued.
            *tokens, last = self._encode(text + "A")
            if self._drafter.piece(last) == b"A":
                return self._settled + tokens, unfinished
        return self._settled + self._encode(text), unfinished
