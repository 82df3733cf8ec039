"""What every back end's tokenizer offers, and comparing two of them."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

# Tokenizing takes about 40 bytes of memory for each character. A piece ends before white space, if it has any.
PIECE_CHARACTERS = 30_000
_PIECE = re.compile(rf".{{1,{PIECE_CHARACTERS}}}(?=\s|\Z)|.{{1,{PIECE_CHARACTERS}}}", re.DOTALL)


class Tokenizer(Protocol):
    """A model's tokenizer and chat template."""

    size: int
    chat_template: str | None
    begin_token: int | None  # if every text starts with one
    begin_text: str
    end_text: str
    suppressed: Sequence[int]  # tokens that the model's file says it must never write

    @property
    def special_tokens(self) -> dict[str, int]:
        """Those that only a chat template may write, by their spelling."""

    def encode(self, text: str, *, parse_special: bool = False) -> list[int]:
        """Unless `parse_special` is set, text that spells a special token stays text."""

    def piece(self, token: int) -> bytes:
        """The bytes that a token adds to the text: none for a special token."""

    def ends_reply(self, token: int) -> bool: ...

    def trims_around(self, special_token: int) -> tuple[bool, bool]:
        """Whether it swallows the white space before it, and after it."""

    def fingerprint(self) -> str:
        """Equal for two vocabularies that have the same tokens, however far each is padded."""


def fingerprint_of(spellings: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(spellings)).hexdigest()[:16]


def text_pieces(text: str) -> Iterator[str]:
    """For tokenizing a long text in little memory, where a token or two may differ at each cut."""
    return (match[0] for match in _PIECE.finditer(text))


def encode_within_text(tokenizer: Tokenizer, text: str) -> list[int]:
    """For text that continues other text. Some tokenizers put a space before whatever they are given."""
    if tokenizer.piece(tokenizer.encode("a")[0]) == b"a":  # the lead below could split the text's first word
        return tokenizer.encode(text)
    lead, tokens = tokenizer.encode("\0"), tokenizer.encode("\0" + text)
    return tokens[len(lead) :] if tokens[: len(lead)] == lead else tokenizer.encode(text)


def share_ids(drafter: Tokenizer, verifier: Tokenizer) -> bool:
    """Whether no id stands for one text in one, and for another in the other.

    Relatives often differ in padding, or in what they call their reserved tokens. Neither adds any text.
    """
    for token in range(min(drafter.size, verifier.size)):
        ours, theirs = drafter.piece(token), verifier.piece(token)
        if ours and theirs and ours != theirs:
            return False
    return True


def token_overlap(drafter: Tokenizer, verifier: Tokenizer) -> float:
    """The share of the verifier's text tokens that the drafter has too, under any id."""
    ours, theirs = (set(map(one.piece, range(one.size))) - {b""} for one in (drafter, verifier))
    return len(ours & theirs) / max(1, len(theirs))
