"""Choosing a token from logits, so that the seed alone fixes the choice.

A token is the arg-max of its score plus Gumbel noise keyed by (seed, position, token id). That samples
from the softmax, yet uses no random state, so it doesn't matter which round reaches a position. The drafter
adds the same noise, and so tends to make the same choice.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import Logits
from edgespec.errors import EdgespecError, InputError
from edgespec.system.validation import real_number, whole_number

TokenIds = NDArray[np.intp]
# Which tokens may follow a context. None where nothing can, as in a draft that has gone astray.
Constraint = Callable[[Sequence[int]], NDArray[np.bool_] | None]

# Tokens this far below the best, in nats, have under one chance in 10^10 and aren't given noise.
_SAMPLING_RANGE = 24.0
# The drafter needs less care, and it is asked far more often.
_DRAFTING_RANGE = 8.0
_CONFIDENCE_RANGE = 6.0
_MOST_RANKED = 64
# Beyond the first few, a drafter's runners-up are too unlikely to earn a row.
_GUESSES = 4
_GOLDEN = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repeat_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repeat_last_n: int = -1  # the penalties count this many of the reply's last tokens, or all
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        real_number("temperature", self.temperature, 0, 100)
        whole_number("top_k", self.top_k, -1)
        real_number("top_p", self.top_p, 0, 1)
        real_number("min_p", self.min_p, 0, 1)
        real_number("repeat_penalty", self.repeat_penalty, 0.01, 100)
        real_number("presence_penalty", self.presence_penalty, -100, 100)
        real_number("frequency_penalty", self.frequency_penalty, -100, 100)
        whole_number("repeat_last_n", self.repeat_last_n, -1)
        if not isinstance(self.logit_bias, Mapping):
            raise InputError(f"logit_bias must map token ids to numbers, not {self.logit_bias!r}")
        for token, bias in self.logit_bias.items():
            whole_number("a token id in logit_bias", token, 0, 2**31)
            real_number("a bias in logit_bias", bias, -100, 100)
        whole_number("seed", self.seed, -(2**63), 2**64 - 1)


def _scramble(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def gumbel_noise(seed: int, position: int, tokens: TokenIds) -> NDArray[np.float64]:
    key = _scramble(np.array([int(seed) % 2**64], np.uint64))
    bits = _scramble((tokens.astype(np.uint64) + np.uint64(position << 32)) * np.uint64(_GOLDEN) + key)
    return -np.log(-np.log(((bits >> 12) + 0.5) * 2.0**-52))


def _masked(logits: Logits, allowed: NDArray[np.bool_]) -> Logits:
    size = min(len(logits), len(allowed))  # a drafter's vocabulary may be padded differently
    return np.where(allowed[:size], logits[:size], np.float32(-np.inf))


class Sampler:
    """A pure function of the logits and the context, in which the reply starts at `reply_start`."""

    def __init__(
        self, sampling: Sampling, reply_start: int, constraint: Constraint | None = None, suppressed: Sequence[int] = ()
    ) -> None:
        biases = {**sampling.logit_bias, **dict.fromkeys(suppressed, -np.inf)}
        self._biased, self._biases = np.array(list(biases), np.intp), np.array(list(biases.values()), np.float32)
        self._settings, self._reply_start, self._constraint = sampling, reply_start, constraint
        self._penalised = sampling.repeat_penalty != 1 or sampling.presence_penalty or sampling.frequency_penalty

    def pick(self, logits: Logits, context: Sequence[int]) -> int:
        if self._constraint and (allowed := self._constraint(context)) is not None:
            logits = _masked(logits, allowed)
        logits = self._adjust(logits, context)
        best = int(logits.argmax())
        if not math.isfinite(top := float(logits[best])):
            raise EdgespecError("the model gave logits that aren't numbers; its file may be damaged")
        if not self._settings.temperature:
            return best
        tokens, gaps = self._noisy_gaps(logits, top, len(context), _SAMPLING_RANGE)
        return int(tokens[gaps.argmax()])

    def rank(self, logits: Logits, context: Sequence[int], count: int = _GUESSES) -> list[tuple[int, float]]:
        """A drafter's likeliest picks, best first, each with its confidence."""
        if self._constraint:
            if (allowed := self._constraint(context)) is None:
                return []
            logits = _masked(logits, allowed)
        logits = self._adjust(logits, context)
        top = float(logits[logits.argmax()])
        if not math.isfinite(top):
            return []
        if self._settings.temperature:
            tokens, gaps = self._noisy_gaps(logits, top, len(context), _DRAFTING_RANGE)
        else:
            tokens = (logits >= top - _CONFIDENCE_RANGE).nonzero()[0]
            gaps = logits[tokens]
        if len(tokens) > _MOST_RANKED:
            kept = gaps.argpartition(-_MOST_RANKED)[-_MOST_RANKED:]
            tokens, gaps = tokens[kept], gaps[kept]
        # A pass has just emptied the CPU's caches, so each further kind of numpy call costs more than these lists.
        ranked = sorted(zip(gaps.tolist(), tokens.tolist(), strict=True), reverse=True)
        weights = [math.exp(gap - ranked[0][0]) for gap, _ in ranked]
        total = sum(weights)
        return [(token, weight / total) for (_, token), weight in zip(ranked[:count], weights, strict=False)]

    def _adjust(self, logits: Logits, context: Sequence[int]) -> Logits:
        if len(self._biased):
            logits, known = logits.copy(), self._biased < len(logits)
            logits[self._biased[known]] += self._biases[known]
        settings = self._settings
        start = max(self._reply_start, 0 if settings.repeat_last_n < 0 else len(context) - settings.repeat_last_n)
        if not self._penalised or len(context) <= start:
            return logits
        used, counts = np.unique(context[start:], return_counts=True)
        used, counts = used[used < len(logits)], counts[used < len(logits)]
        values = logits[used]
        values = np.where(values > 0, values / settings.repeat_penalty, values * settings.repeat_penalty)
        logits = logits.copy()
        logits[used] = values - settings.presence_penalty - settings.frequency_penalty * counts
        return logits

    def _noisy_gaps(
        self, logits: Logits, top: float, position: int, reach: float
    ) -> tuple[TokenIds, NDArray[np.floating]]:
        """The tokens that pass the filters, and how far each logit, with its noise, is above the top one."""
        settings = self._settings
        reach = min(reach, -math.log(settings.min_p)) if settings.min_p else reach
        tokens = (logits >= top - reach * settings.temperature).nonzero()[0]
        if 0 < settings.top_k < len(tokens):
            tokens = tokens[np.argpartition(-logits[tokens], settings.top_k)[: settings.top_k]]
        gaps = (logits[tokens] - top).astype(np.float64)
        if settings.top_p < 1:
            order = np.argsort(-gaps)
            mass = np.cumsum(np.exp(gaps[order] / settings.temperature))
            kept = order[: np.searchsorted(mass, settings.top_p * mass[-1]) + 1]
            tokens, gaps = tokens[kept], gaps[kept]
        return tokens, gaps + settings.temperature * gumbel_noise(settings.seed, position, tokens)
