"""A corpus as batches of one size, which is what lets a GPU compile each pass once."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgespec.training.author import CONTEXT, Conversation
from edgespec.training.device import DEVICE, ON_GPU

ROWS = 6 * CONTEXT if ON_GPU else CONTEXT  # Tokens in a batch. Its many divisors are the lengths of padded texts.
_LENGTHS = [length for length in range(96, ROWS + 1, 16) if ROWS % length == 0]
_PROMPT_WEIGHT = 0.15
_MOST_HELD_OUT = 90_000  # tokens


class Texts(NamedTuple):
    """Conversations padded to one length: [texts, length]. `weights` says how much each token is worth guessing."""

    tokens: Tensor
    weights: Tensor  # 1 in a reply, and 0 in padding


def split(corpus: Sequence[Conversation]) -> tuple[list[Texts], list[Texts]]:
    """Batches to train on, and some to hold out. They are the same each time, so that a run can resume."""
    shuffled = random.Random(0).sample(corpus, len(corpus))
    totals = np.cumsum([len(one.tokens) for one in shuffled])
    held = int(np.searchsorted(totals, min(_MOST_HELD_OUT, totals[-1] // 10))) + 1
    held = min(held, len(corpus) - 1)
    return _batches(shuffled[held:]), _batches(shuffled[:held])


def _batches(corpus: Sequence[Conversation]) -> list[Texts]:
    ordered, made = sorted(corpus, key=lambda one: len(one.tokens)), []
    while ordered:
        length = next(length for length in _LENGTHS if length >= len(ordered[-1].tokens))
        tokens, weights = (np.zeros((ROWS // length, length), kind) for kind in (np.int64, np.float32))
        for row in range(min(len(tokens), len(ordered))):
            text, in_reply = ordered.pop()
            tokens[row, : len(text)], weights[row, : len(text)] = text, np.where(in_reply, 1, _PROMPT_WEIGHT)
        made.append(Texts(torch.from_numpy(tokens).to(DEVICE), torch.from_numpy(weights).to(DEVICE)))
    random.Random(0).shuffle(made)
    return made


def commonest_tokens(corpus: list[Texts], total: int, count: int) -> Tensor:
    counts = 1000 / torch.arange(1001, total + 1001, device=DEVICE)  # Early merges were common in the tokenizer's text.
    for texts in corpus:
        counts.index_add_(0, texts.tokens.flatten(), texts.weights.flatten())
    return counts.argsort(descending=True)[:count]
