"""What a head is trained to do, and how often it does it."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad, scaled_dot_product_attention

from edgespec.training.batches import ROWS, Texts, commonest_tokens
from edgespec.training.device import DEVICE, DTYPE, ON_GPU, fused
from edgespec.training.head import EPSILON, FEATURE_GAIN, TEMPERATURE, Head, Network, fresh_weights
from edgespec.training.verifier import Attend, Verifier, causal, normalize

# The little text that a CPU writes has few different tokens, and most of a step's time goes on their rows.
_VOCABULARY = 24576 if ON_GPU else 8192
_SAMPLE_BATCHES = 4 if ON_GPU else 1
_DEPTH = 3  # Guesses in a row, each from the state that the last one left.
_OVERLAP = 1.0  # The weight of the chance of acceptance, beside cross-entropy.
_AFTER_MISS = 0.4  # The weight of a guess that follows a wrong one.


class Packed:
    """States in 8 bits with a scale for each row, so that twice as many can be kept."""

    def __init__(self, values: Tensor) -> None:
        self._scales = values.abs().amax(1, keepdim=True) / 127
        self._codes = (values / self._scales).round().to(torch.int8)

    def unpack(self) -> Tensor:
        return self._codes * self._scales.to(DTYPE)


class Batch(NamedTuple):
    texts: Texts
    features: Packed
    last_states: Packed


class Agreement(NamedTuple):
    share: float  # of first guesses that are the verifier's likeliest token
    tokens: int


@cache
def _visible(length: int, depth: int) -> Tensor:
    """A guess sees the verifier's states up to its root, and the guesses made since from that root."""
    own = torch.eye(length, device=DEVICE)
    return torch.cat([own.cumsum(0), *[own] * depth], 1).log().to(DTYPE)


def _unrolled(length: int) -> Attend:
    """Attention for one guess after another, from every position at once: EAGLE-3's training-time test."""
    history: list[Tensor] = []

    def attend(_: int, queries: Tensor, keys_values: Tensor) -> Tensor:
        history.append(keys_values.unflatten(0, (-1, length)))
        q = queries.unflatten(0, (-1, length)).transpose(1, 2)
        k, v = (x.transpose(1, 2) for x in torch.cat(history, 1).chunk(2, 2))
        if len(history) == 1:
            mixed = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        else:
            k, v = (x[:, :, None].expand(-1, -1, q.shape[1] // x.shape[1], -1, -1).flatten(1, 2) for x in (k, v))
            mixed = scaled_dot_product_attention(q, k, v, _visible(length, len(history) - 1))
        return mixed.transpose(1, 2).reshape(len(queries), -1)

    return attend


@fused
def _teach(last_states: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    logits = linear(last_states, rows).float()
    return logits.softmax(1).to(DTYPE), logits.argmax(1)


@fused
def _compare(normalized: Tensor, rows: Tensor, taught: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each position: cross-entropy, the probability that head and verifier share, and the head's first guess."""
    logits = linear(normalized.to(DTYPE), rows).float()
    logs = logits.log_softmax(1)
    return -(taught * logs).sum(1), torch.minimum(logs.exp(), taught).sum(1), logits.argmax(1)


def _ahead(x: Tensor, by: int) -> Tensor:
    return pad(x[:, by:], (0, by)).flatten()


class Distillation:
    """Without a `head` to go on with, it makes a new one."""

    def __init__(self, verifier: Verifier, corpus: list[Texts], head: Head | None = None) -> None:
        self.verifier, layers = verifier, len(verifier.layers)
        taps = head.taps if head else [2, layers * 2 // 3, layers - 1]
        sample = [(*verifier.read(one.tokens, taps), one.weights.flatten() > 0) for one in corpus[:_SAMPLE_BATCHES]]
        self._state_sizes = torch.cat([states[real] for states, _, real in sample]).square().mean(0).sqrt() + 1e-6
        if head is None:
            features = normalize(torch.cat([features[real] for _, features, real in sample]), torch.ones(()), EPSILON)
            weights = fresh_weights(features.square().mean(0).rsqrt(), float(self._state_sizes.median()))
            head = Head(taps, commonest_tokens(corpus, len(verifier.output), _VOCABULARY), weights)
        self.head = head
        self._guessable = torch.zeros(len(verifier.output), device=DEVICE).index_fill_(0, head.vocabulary, 1)
        rows = verifier.output[head.vocabulary].float()
        self._rows = ((rows - rows.mean(0)) / TEMPERATURE).to(DTYPE)  # Centring changes no odds, and saves bits.

    def prepare(self, texts: Texts) -> Batch:
        states, features = self.verifier.read(texts.tokens, self.head.taps)
        features = normalize(features, self.head.weights[FEATURE_GAIN], EPSILON)
        return Batch(texts, Packed(features), Packed(states / self._state_sizes))

    def loss(self, batch: Batch) -> Tensor:
        network, tokens = Network(self.head.weights, self.verifier.embedding), batch.texts.tokens
        texts, length = tokens.shape
        last_states = pad((batch.last_states.unpack() * self._state_sizes).to(DTYPE), (0, 0, 0, 16))
        taught, best = _teach(last_states, self._rows)
        positions, attend = torch.arange(length, device=DEVICE).repeat(texts), _unrolled(length)
        state = network.encode(batch.features.unpack())
        total, reach = torch.zeros((), device=DEVICE), torch.ones(ROWS, device=DEVICE)
        for depth in range(_DEPTH):
            state, normalized = network.step(state, _ahead(tokens, depth + 1), positions + depth, attend)
            entropy, shared, guesses = _compare(normalized, self._rows, taught[depth + 1 : depth + 1 + ROWS])
            wanted, weights = _ahead(tokens, depth + 2), _ahead(batch.texts.weights, depth + 2)
            right = (guesses == best[depth + 1 : depth + 1 + ROWS]) * self._guessable[wanted]
            total = total + (reach * weights * self._guessable[wanted] * (entropy - _OVERLAP * shared)).mean()
            followed = (self.head.vocabulary[guesses] == wanted) | (right > 0)
            reach = reach * torch.where(followed, 1.0, _AFTER_MISS)
        return total


def agreement(verifier: Verifier, head: Head, held_out: list[Texts]) -> Agreement:
    """Over the replies' tokens."""
    right = seen = 0
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        network, rows = Network(head.weights, verifier.embedding), verifier.output[head.vocabulary]
        for tokens, weights in held_out:
            texts, length = tokens.shape
            last_states, features = verifier.read(tokens, head.taps)
            state = network.encode(normalize(features, head.weights[FEATURE_GAIN], EPSILON))
            positions = torch.arange(length, device=DEVICE).repeat(texts)
            _, normalized = network.step(state, _ahead(tokens, 1), positions, causal(length))
            at = (_ahead(weights, 2) == 1).nonzero()[:, 0]
            guesses = head.vocabulary[linear(normalized[at].to(DTYPE), rows).argmax(1)]
            right += int((guesses == linear(last_states[at + 1].to(DTYPE), verifier.output).argmax(1)).sum())
            seen += len(at)
    return Agreement(right / max(seen, 1), seen)
