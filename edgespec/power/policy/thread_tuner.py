"""What a pass costs on other threads and cores, and which to use.

Only the costs of the config in use are kept current. Any other's follow from them by a slowdown, which is guessed
from its arithmetic and corrected by a trial on real rounds. So load, heat and a longer context move all together.
"""

import copy
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from edgespec.decoding.costs import CostCurve
from edgespec.decoding.loop import Round
from edgespec.power.threads import ThreadConfig

# A narrow pass waits on memory, so it slows by less than the arithmetic that is taken away. A wide one doesn't.
_NARROW_EXPONENT, _ARITHMETIC_BOUND_WIDTH = 0.6, 8
TRIAL_ROUNDS = 12
# A config is tried if it seems this close to the one in use, and replaces it if it is this much better.
_WORTH_A_TRIAL, _WORTH_A_MOVE = 1.35, 1.02
# Repeated trials may waste this share of decoding's cost. Each counts as wasting at least so much of its own.
_RETRY_SHARE, _LEAST_REGRET = 0.005, 0.05


def _is_enough(fewer: ThreadConfig, current: ThreadConfig, busy_cores: float) -> bool:
    return fewer.threads < current.threads and busy_cores < 1.2 * fewer.threads


class ThreadTuner:
    def __init__(
        self,
        configs: Sequence[ThreadConfig],
        verifier: CostCurve,
        drafter: CostCurve | None,
        learned: Mapping[str, Any],
    ) -> None:
        """The curves are the first config's."""
        self.configs, self.current = configs, configs[0]
        self.verifier, self.drafter = verifier, drafter
        self._curves = {self.current: (verifier, drafter)}
        self.busy_cores = {config: float(config.threads) for config in configs}  # CPU-seconds in a second of work
        self._corrections = {self.current: 1.0}  # of those that have been tried, the least recent first
        for config in configs:
            if config.name in learned:
                # Other programs may have held the cores. One that was faster than the first has to show it again,
                # and one that was slower than its lack of cores explains gets another chance.
                correction, self.busy_cores[config] = learned[config.name]
                weaker = configs[0].strength / config.strength
                guess = weaker**_NARROW_EXPONENT
                self._corrections[config] = max(1.0, min(correction * guess, weaker)) / guess
        self._debt = float(learned.get("debt", 0.0))  # seconds that trials have wasted
        self._incumbent: ThreadConfig | None = None  # while another is on trial
        self._expected, self._errors, self._stay = (verifier, drafter), list[float](), 0.0

    def learned(self) -> dict[str, Any]:
        first = self._corrections[self.configs[0]]
        tried = {config.name: (own / first, self.busy_cores[config]) for config, own in self._corrections.items()}
        return {"debt": self._debt, **tried}

    def _correction(self, config: ThreadConfig) -> float:
        """One that is untried is guessed from the one that was last chosen."""
        return self._corrections.get(config) or self._corrections.get(self._incumbent or self.current, 1.0)

    def _slowdown(self, config: ThreadConfig, width: int) -> float:
        exponent = min(1.0, _NARROW_EXPONENT + (1 - _NARROW_EXPONENT) * (width - 1) / (_ARITHMETIC_BOUND_WIDTH - 1))
        # Trials see narrow passes, and say nothing of a prompt's.
        correction = self._correction(config) ** max(0.0, 1 - (width - 1) / self.verifier.max_width)
        return float((self.configs[0].strength / config.strength) ** exponent * correction)

    def seconds(self, curve: CostCurve, config: ThreadConfig, width: int) -> float:
        """Of a pass in `config`, given a curve of the one in use."""
        return curve(width) * self._slowdown(config, width) / self._slowdown(self.current, width)

    def observe(self, latest: Round, seconds: float, cpu_seconds: float) -> None:
        config = self.current
        self._stay += seconds
        self._debt = max(0.0, self._debt - _RETRY_SHARE * seconds)
        if seconds > 0:
            self.busy_cores[config] += (cpu_seconds / seconds - self.busy_cores[config]) / 16
        if len(self._errors) < TRIAL_ROUNDS:
            # The drafter's curve has its steps alone, where the round has its prefill too.
            verifier, drafter = self._expected
            taken, expected = (latest.steps * curve(1) if curve else 0.0 for curve in (self.drafter, drafter))
            self._errors.append((latest.verify_seconds + taken) / (verifier(latest.drafted + 1) + expected))
            if len(self._errors) == TRIAL_ROUNDS and self._incumbent:
                guessed = self._corrections.pop(config, None) or self._correction(config)
                self._corrections[config] = guessed * statistics.median(self._errors)

    def review(self, score: Callable[[ThreadConfig], float], least_trial: float, *, at_once: bool) -> None:
        """Stay, move, or begin or end a trial. `at_once` is for a new objective, which waits for no trial."""
        if not at_once and (len(self._errors) < TRIAL_ROUNDS or (self._incumbent and self._stay < least_trial)):
            return
        scores = {config: score(config) for config in self.configs}
        holder, best = self._incumbent or self.current, min(self._corrections, key=scores.__getitem__)
        best = best if scores[best] * _WORTH_A_MOVE < scores[holder] else holder
        if self._incumbent:
            self._debt += self._stay * max(_LEAST_REGRET, 1 - scores[best] / scores[self.current])
        self._incumbent = None
        if best != self.current:
            self._move(best)
        elif not at_once and (rival := self._rival(scores)):
            self._incumbent = self.current
            self._move(rival)

    def _rival(self, scores: Mapping[ThreadConfig, float]) -> ThreadConfig | None:
        others = [config for config in self.configs if config != self.current]
        close = [config for config in others if scores[config] < scores[self.current] * _WORTH_A_TRIAL]
        # Threads that get less CPU time than fewer could use are sharing their cores, or are held by a quota.
        busy = self.busy_cores[self.current]
        close += [config for config in others if _is_enough(config, self.current, busy)]
        if untried := [config for config in close if config not in self._corrections]:
            return min(untried, key=scores.__getitem__)
        # The first is never given up, or one bad spell could keep a device on too few threads for good.
        again = (config for config in self._corrections if config in others and config in (*close, self.configs[0]))
        return None if self._debt else next(again, None)

    def _move(self, config: ThreadConfig) -> None:
        def moved(curve: CostCurve) -> CostCurve:
            return CostCurve([self.seconds(curve, config, width) for width in range(1, curve.max_width + 1)])

        self._expected = moved(self.verifier), self.drafter and moved(self.drafter)
        curves = self._curves.setdefault(config, copy.deepcopy(self._expected))
        self._errors, self._stay = [], 0.0
        self.current, (self.verifier, self.drafter) = config, curves
        for curve in filter(None, curves):
            curve.unsettle(0)
