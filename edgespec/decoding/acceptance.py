"""The chance that the verifier will pick a candidate token, learned from its verdicts as they come."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edgespec.drafters.memory.suffix_index import Match

Features = tuple[float, ...]

# Starting weights of two logistic models, for the features below: one for places where only memory was
# consulted, one for places where the drafter was too. Fitted by tools/eval/fit_acceptance.py on the built-in suites.
PRIOR_WEIGHTS: Mapping[str, Sequence[float]] = {
    "memory": (0.75, 0.81, 3.25, 0.62, -1.16),
    "drafter": (0.03, 2.07, 0.19, 0.35, 0.17, 0.24, 1.07, 0.0),
}
# Slow enough not to chase single tokens.
_LEARNING_RATE = 0.01
_LEAST_CONFIDENCE = 0.002
# That is too slow for a drafter that is confidently wrong. Its say is also cut, beyond some slack for bad
# luck, by the share of the last twenty or so promised hits that came.
_TRUST_MEMORY, _TRUST_PRIOR, _TRUST_SLACK = 0.95, 1.5, 1.25


@dataclass(slots=True)
class Candidate:
    token: int
    odds: float  # given that its parent is accepted
    model: str  # which of the logistic models judged it
    features: Features


def _log_odds(chance: float) -> float:
    chance = min(max(chance, _LEAST_CONFIDENCE), 1 - _LEAST_CONFIDENCE)
    return math.log(chance / (1 - chance))


class AcceptanceModel:
    def __init__(self, weights: Mapping[str, Sequence[float]] = PRIOR_WEIGHTS) -> None:
        self.weights = {model: list(values) for model, values in weights.items()}
        self._promised = self._delivered = _TRUST_PRIOR

    def from_memory(self, matches: Sequence[Match]) -> list[Candidate]:
        """Best first."""
        candidates = []
        for match in matches:
            features = (
                1.0,
                math.log(match.length) - 1,
                match.share - 1,
                math.log(match.votes),
                float(match.from_past),
            )
            candidates.append(self._judge(match.token, "memory", features))
        return _ranked(candidates)

    def from_both(
        self, guesses: Sequence[tuple[int, float]], recalled: Sequence[Candidate], depth: int = 0
    ) -> list[Candidate]:
        """Weigh the drafter's (token, confidence) guesses together with memory's candidates. Best first.

        `depth` counts the guessed states that a head has gone through, which drift from the verifier's.
        """
        confidences, memory_odds = dict(guesses), {candidate.token: candidate.odds for candidate in recalled}
        first, memory_total = guesses[0][0] if guesses else -1, sum(memory_odds.values())
        trust = min(1.0, _TRUST_SLACK * self._delivered / self._promised)
        candidates = []
        for token in confidences | memory_odds:
            own = memory_odds.get(token, 0.0)
            features = (
                1.0,
                _log_odds(confidences.get(token, 0.0)) / 2,
                float(token == first),
                float(token in memory_odds),
                _log_odds(own) / 2 if own else 0.0,
                math.log(max(1 - memory_total + own, _LEAST_CONFIDENCE)),
                float(token not in confidences),
                math.log1p(depth) * (token in confidences),
            )
            candidates.append(self._judge(token, "drafter", features))
            candidates[-1].odds = trust * candidates[-1].odds + (1 - trust) * own
        return _ranked(candidates)

    def learn(self, candidates: Sequence[Candidate], picked: int) -> None:
        for candidate in candidates:
            weights = self.weights[candidate.model]
            right, chance = candidate.token == picked, _chance(weights, candidate.features)
            if candidate is candidates[0] and candidate.model == "drafter":
                self._promised = self._promised * _TRUST_MEMORY + chance
                self._delivered = self._delivered * _TRUST_MEMORY + right
            step = _LEARNING_RATE * (right - chance)
            for index, feature in enumerate(candidate.features):
                weights[index] += step * feature

    def _judge(self, token: int, model: str, features: Features) -> Candidate:
        return Candidate(token, _chance(self.weights[model], features), model, features)


def _chance(weights: Sequence[float], features: Features) -> float:
    return 0.5 + 0.5 * math.tanh(sum(map(operator.mul, weights, features)) / 2)


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Only one of them can be picked, so their odds can't add up to more than one."""
    total = sum(candidate.odds for candidate in candidates)
    if total > 1:
        for candidate in candidates:
            candidate.odds /= total
    return sorted(candidates, key=lambda candidate: -candidate.odds)
