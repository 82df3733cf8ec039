"""Comparing two vocabularies, token by token."""

from edgespec.backends.base import Vocabulary


def share_ids(drafter: Vocabulary, verifier: Vocabulary) -> bool:
    """Whether no id stands for one text in one, and for another in the other.

    Relatives often differ in padding, or in what they call their reserved tokens. Neither adds any text.
    """
    for token in range(min(drafter.size, verifier.size)):
        ours, theirs = drafter.piece(token), verifier.piece(token)
        if ours and theirs and ours != theirs:
            return False
    return True


def token_overlap(drafter: Vocabulary, verifier: Vocabulary) -> float:
    """The share of the verifier's text tokens that the drafter has too, under any id."""
    ours, theirs = (set(map(one.piece, range(one.size))) - {b""} for one in (drafter, verifier))
    return len(ours & theirs) / max(1, len(theirs))
