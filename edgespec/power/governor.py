"""Every decision about power: the mode, the threads, the scheduler's tariff, and when to rest.

It is told times, durations and readings, and reads no clock or file, so simulated devices can run it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from edgespec.decoding.costs import CostCurve
from edgespec.decoding.loop import Round
from edgespec.decoding.scheduler import Scheduler
from edgespec.power.crew_chooser import CrewChooser
from edgespec.power.crew_option import CrewOption
from edgespec.power.crews import Crew
from edgespec.power.energy import EnergyModel, usage_of
from edgespec.power.ledger import Ledger, seconds_to_learn
from edgespec.power.objective import ENERGY_WEIGHTS, Objective, RecentText, Shape
from edgespec.power.pacing import Pacer
from edgespec.power.policy import AutoMode
from edgespec.power.settings import PowerSettings
from edgespec.power.state import PowerState

# A round of decoding; a prompt's wide passes; or a report's or a redaction's, which are in between.
Job = Literal["round", "prompt", "reading"]

_REVIEW_ROUNDS = 12
_READING = Shape(1.0, 7, 0.0, 1.0)
# The mean watts are taken over about this long, and are the budget for this long after a rest.
_BUDGET_SECONDS = 15.0
# An estimate is rough, so saver goes half as fast only if that should save 8% or more.
_MOST_ESTIMATED_WEIGHT = 0.9
# Plain decoding is not calibrated. Its first passes set this curve's level.
_NOMINAL_SECONDS = {1: 0.05, 32: 0.4}


class Work(NamedTuple):
    """A stretch of work in one crew."""

    seconds: float
    cpu_seconds: float
    rested: float = 0.0  # just before it
    round: Round | None = None


class Governor:
    def __init__(
        self,
        settings: PowerSettings,
        crews: Sequence[Crew],
        scheduler: Scheduler | None,
        fixed_length: int | None = None,
        learned: Mapping[str, Any] | None = None,
    ) -> None:
        """Without a scheduler, decoding is plain."""
        self._scheduler, self._fixed_length = scheduler, fixed_length if scheduler else 0
        verifier = scheduler.verifier_cost if scheduler else CostCurve.through(_NOMINAL_SECONDS)
        if not scheduler:
            verifier.unsettle(0)
        learned, drafter = learned or {}, scheduler.drafter_cost if scheduler else None
        self._chooser = CrewChooser(crews, verifier, drafter, learned.get("chooser"))
        self.energy = EnergyModel(verifier(1) * crews[0].threads, learned.get("energy"))
        self.pacer, self._ledger, self._text = Pacer(settings), Ledger(self.energy), RecentText()
        self._auto = AutoMode() if settings.mode == "auto" else None
        self.mode, self.reason = "" if self._auto else settings.mode, "as asked"
        self._objective, self._option = Objective(), self._chooser.current
        self._state: PowerState | None = None
        self._steered_at = self._ended_at = self._rested_at = -math.inf
        self._rounds_to_review = 0
        self._recent_joules = self._recent_seconds = 0.0  # the joules above idle

    def learned(self) -> dict[str, Any]:
        return {"chooser": self._chooser.learned(), "energy": self.energy.learned()}

    def plan(self, now: float, state: PowerState, job: Job) -> Crew:
        """Where the next work should run."""
        mode = self.mode if self._state else None
        if state is not self._state or now > self._steered_at + 1:
            self._state, self._steered_at = state, now
            self.pacer.steer(state)
            if self._auto:
                self.mode, self.reason = self._auto.choose(state, now)
        if self.mode != mode or self._rounds_to_review <= 0:
            self._review(now, state, at_once=self.mode != mode)
        before = self._option
        if job == "round":
            self._option = self._chooser.current
        elif self._objective.energy_weight or self._objective.budget_watts:
            self._option = min(
                self._chooser.options, key=self._score_prompt if job == "prompt" else self._score_reading
            )
        else:
            self._option = self._chooser.options[0]
        if self._option is not before:
            self._ledger.note_change(now)
        return self._option.crew

    def observe(self, now: float, state: PowerState, work: Work) -> tuple[float, bool]:
        """The work's joules, its rest's included, and whether a meter gave them."""
        seconds, cpu_seconds, rested, latest = work
        crew = self._option.crew
        idle = min(max(rested, now - seconds - self._ended_at), 3600.0)
        cpu_seconds = min(cpu_seconds, seconds * crew.threads)  # any more is the host program's
        drafting, width = (latest.draft_seconds, latest.drafted + 1) if latest else (0.0, 0)
        usage = usage_of(crew, rested, seconds, cpu_seconds, drafting, width)
        joules, measured = self._ledger.charge(now, state, usage, idle - rested)
        idle_watts = self.energy.idle_watts
        self.pacer.observe(now, idle, seconds, joules + idle_watts * (idle - rested), idle_watts)
        self._ended_at = now
        if rested:
            self._rested_at = now
        memory = math.exp(-(seconds + rested) / _BUDGET_SECONDS)
        self._recent_joules = self._recent_joules * memory + joules - idle_watts * (seconds + rested)
        self._recent_seconds = self._recent_seconds * memory + seconds + rested
        if latest:
            self._rounds_to_review -= 1
            self._text.observe(latest)
            if not self._scheduler:
                self._option.verifier.observe(1, latest.verify_seconds)
            self._chooser.observe(seconds, cpu_seconds)
        return joules, measured

    def _review(self, now: float, state: PowerState, *, at_once: bool) -> None:
        self._rounds_to_review = _REVIEW_ROUNDS
        is_paced = now < self._rested_at + _BUDGET_SECONDS and self._recent_joules > 0
        budget = self._recent_joules / self._recent_seconds if is_paced else None
        weight = min(ENERGY_WEIGHTS[self.mode], 1.0 if self.energy.meter else _MOST_ESTIMATED_WEIGHT)
        objective = self._objective = Objective(weight, self.energy.idle_watts, budget)
        shapes = self._text.shapes(self._fixed_length)
        # Only a meter can show what a crew draws, and it needs time to.
        least_stay = seconds_to_learn(state.meter) if state.meter and (objective.energy_weight or budget) else 0.0
        self._chooser.review(lambda option: self._best(option, shapes)[0], least_stay, at_once=at_once)
        if self._scheduler:
            option = self._chooser.current
            _, seconds, joules = self._best(option, shapes)
            tariff = objective.tariff(self.energy.tariff(option.crew, option.busy_cores), joules / seconds)
            self._scheduler.reprice(option.verifier, option.drafter, tariff)

    def _best(self, option: CrewOption, shapes: Sequence[Shape]) -> tuple[float, float, float]:
        """A token's score, seconds and joules, at the K that suits the option."""
        tariff = self.energy.tariff(option.crew, option.busy_cores)
        costs = (option.token_cost(shape, tariff) for shape in shapes)
        return min((self._objective.score(seconds, joules), seconds, joules) for seconds, joules in costs)

    def _score_reading(self, option: CrewOption) -> float:
        return self._best(option, [_READING])[0]

    def _score_prompt(self, option: CrewOption) -> float:
        """Bound by arithmetic, so it needs no learned curve."""
        first, tariff = self._chooser.options[0], self.energy.tariff(option.crew, option.crew.threads)
        width = first.verifier.max_width
        seconds = first.verifier(width) * first.crew.strength / option.crew.strength
        return self._objective.score(seconds, tariff.of_pass(seconds, width))
