"""What drafts for one verifier, and what has been learned about how well."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from edgespec.decoding.drafter import ModelDrafter
from edgespec.decoding.odds import PRIOR_WEIGHTS, Odds
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.sampler import Sampler
from edgespec.decoding.scheduler import Scheduler
from edgespec.memory.recall import Recall
from edgespec.model import Model
from edgespec.reply import Stats

if TYPE_CHECKING:
    from edgespec.decoding.schema import SchemaConstraint

# With fewer verdicts than this, a reply says too little about the drafter.
_TELLING_VERDICTS = 3


class DraftSources:
    """`k` is None to let the scheduler choose. At 0, decoding is plain, and there is no scheduler."""

    def __init__(self, verifier: Model, drafter: Model | None, k: int | None) -> None:
        self._verifier, self._drafter, self._k = verifier, drafter, k
        self.key = f"with {drafter.backend.identity if drafter else 'memory'}" if k != 0 else "alone"
        learned = verifier.facts.get(self.key, {})
        self.odds = Odds(learned.get("odds", PRIOR_WEIGHTS))
        self.scheduler: Scheduler | None = None
        if k != 0:
            drafter_cost = drafter.cost() if drafter else None
            self.scheduler = Scheduler(verifier.cost(), drafter_cost, **learned.get("scheduler", {}))

    def proposer(
        self,
        remembered: Recall,
        sampler: Sampler,
        constraint: "SchemaConstraint | None",
        cancelled: Callable[[], bool],
        prepare: Callable[[Model], object],
    ) -> Proposer | None:
        """For one reply. `prepare` readies the drafter when it is first asked."""
        if not (scheduler := self.scheduler):
            return None
        drafter, backend = None, self._verifier.backend
        if small := self._drafter:
            drafter = ModelDrafter(small.backend, scheduler.observe_step, sampler, cancelled, lambda: prepare(small))
        recall = constraint.guiding(remembered) if constraint else remembered
        return Proposer(scheduler, self.odds, recall, drafter, backend.vocabulary.size, backend.can_branch, self._k)

    def judge(self, proposer: Proposer | None, stats: Stats) -> None:
        """Add to a finished reply's statistics whether drafting paid."""
        if not proposer or not stats.rounds:
            return
        scheduler = proposer.scheduler
        if self._k and stats.drafted:
            stats.acceptance = stats.accepted / max(1, stats.accepted + proposer.corrections)
            stats.break_even = scheduler.break_even(self._k, proposer.steps / stats.drafted)
        elif self._drafter:
            telling = proposer.verdicts >= _TELLING_VERDICTS
            stats.acceptance = proposer.hits / proposer.verdicts if telling else None
            stats.break_even, stats.drafter_parked = scheduler.break_even(), scheduler.drafter_is_parked

    def keep_learned(self) -> None:
        """Among the verifier's facts."""
        if self.scheduler:
            self._verifier.facts[self.key] = {"odds": self.odds.weights, "scheduler": self.scheduler.learned()}
