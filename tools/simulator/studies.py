"""The scheduler beside hindsight and its rivals, and pacing beside the best that a hot board can sustain."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edgespec.power.crews import Crew
from edgespec.power.objective import ENERGY_WEIGHTS, Objective
from edgespec.power.settings import PowerSettings
from simulator.devices import Device
from simulator.hardware import MEAN_DELAY, Hardware
from simulator.recordings import Recording, read_recordings, workload
from simulator.rivals import Played, acceptance_only, fixed_choices, play, plus_two_minus_one
from simulator.session import Outcome, Session

USUAL_K = 4
Passes = tuple[Counter[tuple[int, bool]], int]  # by width and whether it is the drafter's; and the tokens gained


class Choice(NamedTuple):
    score: float
    k: int
    source: str
    crew: Crew

    def __str__(self) -> str:
        return f"K={self.k}, {self.source}, {self.crew.name}"


def _passes(rounds: Sequence[Played]) -> Passes:
    passes = Counter((one.width, False) for one in rounds) + Counter((w, True) for one in rounds for w in one.steps)
    return passes, sum(one.tokens for one in rounds)


def _token_cost(device: Device, crew: Crew, played: Passes) -> tuple[float, float]:
    """Seconds, and joules above idle."""
    seconds = joules = 0.0
    for (width, drafter), count in played[0].items():
        cost = device.cost(crew, width, drafter=drafter)
        seconds, joules = seconds + count * cost[0], joules + count * cost[1]
    return MEAN_DELAY * seconds / played[1], MEAN_DELAY * joules / played[1]


class Study:
    """One workload, with every rival played on it."""

    def __init__(self, name: str, replies: int) -> None:
        self.name = name
        self.replies: list[Recording] = list(itertools.islice(workload(name, read_recordings()), replies))
        self._fixed = {choice: _passes(rounds) for choice, rounds in fixed_choices(self.replies).items()}

    @functools.cached_property
    def _rivals(self) -> dict[str, Passes]:
        return {
            f"K={USUAL_K}": self._fixed[USUAL_K, "both"],
            "+2/-1": _passes(play(self.replies, 5, plus_two_minus_one())),
            "acceptance only": _passes(play(self.replies, 3, acceptance_only())),
        }

    def best_fixed(self, device: Device, mode: str) -> Choice:
        """The K, source and crew that would have been best, had they been known beforehand."""
        objective = Objective(ENERGY_WEIGHTS[mode], device.idle_watts)
        return min(
            Choice(objective.score(*_token_cost(device, crew, played)), k, source, crew)
            for (k, source), played in self._fixed.items()
            for crew in device.crews()
        )

    def run(self, device: Device, mode: str, *, trees: bool = False, seed: int = 0) -> Outcome:
        return Session(Hardware(device, seed), PowerSettings(mode), trees=trees).run(self.replies)

    def compare(self, device: Device, mode: str, ours: Outcome) -> dict[str, float]:
        """Costs as multiples of the best fixed choice's. Each rival is given its best crew."""
        objective, best = Objective(ENERGY_WEIGHTS[mode], device.idle_watts), self.best_fixed(device, mode).score
        above_idle = ours.joules - device.idle_watts * ours.seconds
        scores = {"edgespec": objective.score(ours.seconds / ours.tokens, above_idle / ours.tokens)}
        for name, played in self._rivals.items():
            scores[name] = min(objective.score(*_token_cost(device, crew, played)) for crew in device.crews())
        return {name: score / best for name, score in scores.items()}

    def best_sustained(self, device: Device, seconds: float) -> float:
        """Tokens a second from the best fixed choice, paced by one who knows the die's temperature and its physics.

        Like a session it starts cool. It runs flat out up to the trip, and is then held exactly there.
        """
        costs = {_token_cost(device, crew, played) for played in self._fixed.values() for crew in device.crews()}
        # Only a choice that no other beats in both time and energy can win.
        useful = [own for own in costs if not any(other[0] < own[0] and other[1] < own[1] for other in costs)]
        return max(_held_at_trip(device, joules / time, seconds) / time for time, joules in useful)


def _held_at_trip(device: Device, watts: float, seconds: float) -> float:
    """The share of the time for which work of these watts can run."""
    cooling, step, worked = device.cooling, 0.25, 0.0
    case, rise = cooling.case_c_per_watt * device.idle_watts, cooling.die_c_per_watt * device.idle_watts
    case_rate, die_rate = step / cooling.case_seconds, step / cooling.die_seconds
    for _ in range(round(seconds / step)):
        case, rise = case * (1 - case_rate), rise * (1 - die_rate)
        case_gain, die_gain = case_rate * cooling.case_c_per_watt, die_rate * cooling.die_c_per_watt
        most = (cooling.trip_c - cooling.ambient_c - case - rise) / (case_gain + die_gain)
        drawn = min(most, device.idle_watts + watts)
        case, rise = case + case_gain * drawn, rise + die_gain * drawn
        worked += step * (drawn - device.idle_watts) / watts
    return worked / seconds
