"""Finding special tokens in a reply, to whose text they add nothing.

Each one that matters stands as a lone surrogate, which no decoded text holds.
"""

import re
from collections.abc import Sequence

from edgespec.backends.tokenizer import Tokenizer, encode_within_text

_STAND_IN = re.compile("([\ud800-\udfff])")


def visible(text: str) -> str:
    return _STAND_IN.sub("", text)


class StandIns:
    def __init__(self, tokenizer: Tokenizer, texts: Sequence[str]) -> None:
        """For the special tokens that `texts` spell."""
        joined, self._tokenizer = "\n".join(texts), tokenizer
        spellings = sorted((one for one in tokenizer.special_tokens if one in joined), key=len) if texts else []
        self._of_spelling = dict(zip(spellings[::-1], map(chr, range(0xD800, 0xE000)), strict=False))
        self._tokens = {char: tokenizer.special_tokens[spelling] for spelling, char in self._of_spelling.items()}
        self._of_token = {token: char for char, token in self._tokens.items()}

    def marked(self, text: str) -> str:
        for spelling, char in self._of_spelling.items():
            text = text.replace(spelling, char)
        return text

    def of(self, token: int) -> str:
        """Empty for any other token."""
        return self._of_token.get(token, "")

    def split(self, marked: str) -> list[str | int]:
        """Runs of text, and special tokens."""
        return [self._tokens.get(part, part) for part in _STAND_IN.split(marked) if part]

    def encode(self, marked: str) -> list[int]:
        parts = self.split(marked)
        runs = ([part] if isinstance(part, int) else encode_within_text(self._tokenizer, part) for part in parts)
        return [token for run in runs for token in run]
