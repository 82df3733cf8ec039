"""Choosing threads and cores. Rivals are tried on real rounds, so a trial costs only the difference."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from edgespec.decoding.costs import CostCurve
from edgespec.power.crew_option import CrewOption
from edgespec.power.crews import Crew

# A guess may be this much too gloomy, so one that seems no worse than that is tried once.
_GUESS_ERROR = 1.35
# One that has been tried is tried again if it came this close, out of this share of decoding's cost.
_RETRY_WITHIN, _RETRY_SHARE, _LEAST_REGRET = 1.3, 0.005, 0.05
_WORTH_A_MOVE = 1.02
# A stay is long enough for the curve to settle and for its shape to be corrected a little.
_LEAST_STAY_ROUNDS = 12


class CrewChooser:
    """Told durations; reads no clock."""

    def __init__(
        self,
        crews: Sequence[Crew],
        verifier: CostCurve,
        drafter: CostCurve | None,
        learned: Mapping[str, Any] | None = None,
    ) -> None:
        self.options = [CrewOption(crew, verifier, drafter, crew.threads) for crew in crews]
        self.current = self._first = self.options[0]
        self._first.tried = True
        self._allowance = float(learned["allowance"]) if learned else 0.0
        for option in self.options[1:]:
            option.guess_from(self._first)
            if learned and option.crew.name in learned["options"]:
                option.recall(learned["options"][option.crew.name], self._first)
        self._guessed_from = self._first
        self._incumbent: CrewOption | None = None  # while a rival is on trial
        self._seconds = self._arrived_at = 0.0
        self._rounds_here = 0
        # The levels of its curves when their drift was last shared. At the start, all are out of date together.
        self._levels = _levels(self._first)
        self._is_first_stay = True

    def learned(self) -> dict[str, Any]:
        self._share_drift()
        options = {option.crew.name: option.learned(self._first) for option in self.options[1:] if option.tried}
        return {"allowance": min(self._allowance + _RETRY_SHARE * self._seconds, _LEAST_REGRET), "options": options}

    def observe(self, seconds: float, cpu_seconds: float) -> None:
        option = self.current
        self._seconds += seconds
        self._rounds_here += 1
        option.tried |= self._rounds_here >= _LEAST_STAY_ROUNDS
        if seconds > 0:
            option.busy_cores += (min(cpu_seconds / seconds, option.crew.threads) - option.busy_cores) / 16
        if self._levels[0] is None and option.verifier.settled:
            self._share_drift()

    def review(self, score: Callable[[CrewOption], float], least_stay_seconds: float, *, at_once: bool = False) -> None:
        """Stay, move, or begin or end a trial. `at_once` is for a new objective, which waits for no trial."""
        stay, has_settled = self._seconds - self._arrived_at, self._rounds_here >= _LEAST_STAY_ROUNDS
        is_known = has_settled and stay >= least_stay_seconds
        # Nothing chose the first stay, so it may end before a meter has seen it.
        if len(self.options) == 1 or not (at_once or is_known or (has_settled and self._is_first_stay)):
            return
        self._share_drift()
        scores = {option: score(option) for option in self.options}
        holder, was_trial = self._incumbent or self.current, self._incumbent is not None
        # A guess is corrected by comparison with a crew that has just run.
        has_run = has_settled or not self._is_first_stay
        best = min((option for option in self.options if option.tried or has_run), key=scores.__getitem__)
        best = best if scores[best] * _WORTH_A_MOVE < scores[holder] else holder
        if was_trial:
            self._allowance -= stay * max(_LEAST_REGRET, 1 - scores[best] / scores[self.current])
        self._incumbent = None
        if best is self.current and is_known and not at_once and (rival := self._rival(scores)):
            self._incumbent, best = best, rival
        self._move(best)

    def _rival(self, scores: Mapping[CrewOption, float]) -> CrewOption | None:
        if self._guessed_from is not self.current:  # a guess from a near neighbour is the better one
            self._guessed_from = self.current
            for option in self.options:
                if not option.tried:
                    option.guess_from(self.current)
            return None
        ratios = {option: cost / scores[self.current] for option, cost in scores.items() if option is not self.current}
        if untried := [option for option in ratios if not option.tried and ratios[option] < _GUESS_ERROR]:
            return min(untried, key=ratios.__getitem__)
        # The first is never given up, or one bad spell could keep a device on too few threads for good.
        close = [
            option for option in ratios if option.tried and (ratios[option] < _RETRY_WITHIN or option is self._first)
        ]
        if not close or self._allowance + _RETRY_SHARE * self._seconds < _LEAST_REGRET:
            return None
        self._allowance = -_RETRY_SHARE * self._seconds  # what was left unused is not carried on
        return max(close, key=lambda option: (self._seconds - option.left_at) / max(_LEAST_REGRET, ratios[option] - 1))

    def _move(self, option: CrewOption) -> None:
        if option is self.current:
            return
        self._is_first_stay &= self._rounds_here == 0
        self.current.left_at = self._arrived_at = self._seconds
        self.current, self._rounds_here = option, 0
        self._levels = _levels(option) if self._is_first_stay else [None, None]
        for curve in filter(None, (option.verifier, option.drafter)):
            curve.unsettle(2 if option.tried and not self._is_first_stay else 0)

    def _share_drift(self) -> None:
        """Load, heat and a longer context slow every crew, not only the one in use."""
        here = self.current
        for index, curve in enumerate((here.verifier, here.drafter)):
            if curve and (curve.settled or self._is_first_stay):
                drift, self._levels[index] = curve.level / (self._levels[index] or curve.level), curve.level
                for option in self.options:
                    if option is not here and (other := (option.verifier, option.drafter)[index]):
                        other.rescale(drift)


def _levels(option: CrewOption) -> list[float | None]:
    return [curve.level if curve else None for curve in (option.verifier, option.drafter)]
