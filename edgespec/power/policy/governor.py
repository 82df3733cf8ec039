"""Every decision about power: the mode, the threads, the scheduler's cost weights, and when to rest."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from edgespec.decoding.costs import CostCurve
from edgespec.decoding.scheduler import Scheduler
from edgespec.power.energy.accounting import EnergyAccount, seconds_to_learn
from edgespec.power.energy.model import EnergyModel, activity_of
from edgespec.power.policy.auto import AutoMode
from edgespec.power.policy.objective import ENERGY_WEIGHTS, Objective
from edgespec.power.policy.pacing import Pacer
from edgespec.power.policy.thread_tuner import TRIAL_ROUNDS, ThreadTuner
from edgespec.power.settings import PowerSettings
from edgespec.power.state import PowerState
from edgespec.power.threads import ThreadConfig
from edgespec.power.usage import Job, Usage

_SCORING_WIDTH = 8
# Configs are compared on the mean of about this many rounds.
_USUAL_ROUNDS = 32
# The mean watts are taken over about this long, and are the budget for this long after a rest.
_BUDGET_SECONDS = 15.0
# An estimate is rough, so saver goes half as fast only if that should save 8% or more.
_MOST_ESTIMATED_WEIGHT = 0.9
# Plain decoding is not calibrated. Its first passes set this curve's level.
_NOMINAL_SECONDS = {1: 0.05, 32: 0.4}


class Governor:
    def __init__(
        self,
        settings: PowerSettings,
        configs: Sequence[ThreadConfig],
        scheduler: Scheduler | None,
        learned: Mapping[str, Any],
    ) -> None:
        """Without a scheduler, decoding is plain."""
        self._scheduler = scheduler
        verifier = scheduler.verifier_cost if scheduler else CostCurve.through(_NOMINAL_SECONDS)
        if not scheduler:
            verifier.unsettle(0)
        drafter = scheduler.drafter_cost if scheduler else None
        self._tuner = ThreadTuner(configs, verifier, drafter, learned.get("threads", {}))
        self.energy = EnergyModel(verifier(1) * configs[0].threads, learned.get("joules"))
        self.pacer, self._account = Pacer(settings), EnergyAccount(self.energy)
        self._auto = AutoMode() if settings.mode == "auto" else None
        self.mode, self.reason = "" if self._auto else settings.mode, "as asked"
        self._objective, self._config = Objective(), configs[0]
        self._state: PowerState | None = None
        self._ended_at = self._rested_at = -math.inf
        self._rounds_to_review = 0
        self._usual_width, self._usual_steps = 3.0 if scheduler else 1.0, 0.0
        self._recent_joules = self._recent_seconds = 0.0  # the joules above idle

    def learned(self) -> dict[str, Any]:
        return {"threads": self._tuner.learned(), "joules": self.energy.learned()}

    def plan(self, now: float, state: PowerState, job: Job) -> ThreadConfig:
        """Where the next work should run."""
        mode, tuner = self.mode if self._state else None, self._tuner
        if state is not self._state:
            self._state = state
            self.pacer.steer(state)
            if self._auto:
                self.mode, self.reason = self._auto.choose(state, now)
        if self.mode != mode or self._rounds_to_review <= 0:
            self._review(now, state, at_once=self.mode != mode)
        config = tuner.current if job == "round" else tuner.configs[0]
        if job != "round" and self._objective.counts_energy:
            width = _SCORING_WIDTH if job == "scoring" else tuner.verifier.max_width
            config = min(tuner.configs, key=lambda other: self._objective.score(*self._cost(other, width, 0)))
        if config != self._config:
            self._config = config
            self._account.note_change(now)
        return config

    def observe(self, now: float, usage: Usage, seconds: float, cpu_seconds: float, rested: float) -> None:
        """Learn from a stretch of work that has just ended, after a rest, and add both to `usage`."""
        latest, idle_watts = usage.round, self.energy.rates.seconds
        idle = min(max(rested, now - seconds - self._ended_at), 3600.0)
        own_cpu = min(cpu_seconds, seconds * usage.config.threads)  # any more is the host program's
        width = latest.drafted + 1 if latest else 0
        work = activity_of(usage.config, rested, seconds, own_cpu, width)
        joules = self._account.charge(now, usage.state, work, idle - rested)
        usage.add(seconds, cpu_seconds, rested, joules)
        self.pacer.observe(now, idle, seconds, joules + idle_watts * (idle - rested), idle_watts)
        self._ended_at, self._rested_at = now, now if rested else self._rested_at
        memory = math.exp(-work.seconds / _BUDGET_SECONDS)
        self._recent_joules = self._recent_joules * memory + joules - idle_watts * work.seconds
        self._recent_seconds = self._recent_seconds * memory + work.seconds
        if latest:
            self._rounds_to_review -= 1
            self._usual_width += (width - self._usual_width) / _USUAL_ROUNDS
            self._usual_steps += (latest.steps - self._usual_steps) / _USUAL_ROUNDS
            self._tuner.observe(latest, seconds, own_cpu)
            if not self._scheduler:
                self._tuner.verifier.observe(1, latest.verify_seconds)

    def _review(self, now: float, state: PowerState, *, at_once: bool) -> None:
        self._rounds_to_review, tuner = TRIAL_ROUNDS, self._tuner
        is_paced = now < self._rested_at + _BUDGET_SECONDS and self._recent_joules > 0
        budget = self._recent_joules / self._recent_seconds if is_paced else None
        weight = min(ENERGY_WEIGHTS[self.mode], 1.0 if self.energy.meter else _MOST_ESTIMATED_WEIGHT)
        objective = self._objective = Objective(weight, self.energy.rates.seconds, budget)
        usual = round(self._usual_width), self._usual_steps
        # Only a meter can show what a config draws, and it needs time to.
        least_trial = seconds_to_learn(state.meter) if state.meter and objective.counts_energy else 0.0
        tuner.review(lambda config: objective.score(*self._cost(config, *usual)), least_trial, at_once=at_once)
        if self._scheduler:
            seconds, joules = self._cost(tuner.current, *usual)
            rates = self.energy.weights(tuner.current, tuner.busy_cores[tuner.current])
            self._scheduler.reprice(tuner.verifier, tuner.drafter, objective.weights(rates, joules / seconds))

    def _cost(self, config: ThreadConfig, width: int, steps: float) -> tuple[float, float]:
        """The seconds of a pass and of the drafter's steps before it, and their joules above idle."""
        tuner = self._tuner
        seconds = tuner.seconds(tuner.verifier, config, width)
        if tuner.drafter and steps:
            seconds += steps * tuner.seconds(tuner.drafter, config, 1)
        work = activity_of(config, 0, seconds, seconds * tuner.busy_cores[config], width)
        return seconds, self.energy.joules(work) - self.energy.rates.seconds * seconds
