"""Predicting a drafter's speed-up without running the verifier again.

A reply's tokens don't depend on its drafts. So the drafter reads the finished reply in wide passes, and the real
proposer and scheduler then decode it from those guesses, charged by the measured costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from edgespec.backends.base import LoadedBackend, catch_up, shared_length
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.drafter import GUESSES
from edgespec.decoding.odds import Odds
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.sampler import Sampler, Sampling
from edgespec.decoding.scheduler import Scheduler
from edgespec.engine import _LEAD_IN_TOKENS
from edgespec.memory.recall import PastTexts, Recall
from edgespec.pairing.replies import Written

Guesses = list[list[tuple[int, float]]]  # at each place of a reply, for as far as the drafter's context reaches


@dataclass
class Outcome:
    """Of one reply, after its first token."""

    seconds: float = 0.0
    drafted: int = 0
    accepted: int = 0
    places: int = 0  # where the source's first guess is known
    right: int = 0


def read_reply(drafter: LoadedBackend, reply: Written) -> Guesses:
    text, start = (reply.prompt + reply.tokens[:-1])[: drafter.context_limit], len(reply.prompt)
    if start > len(text):
        return []
    sampler, logits = Sampler(Sampling(), start), catch_up(drafter, reply.prompt)
    guesses = [] if logits is None else [sampler.rank(logits, reply.prompt, GUESSES)]
    for offset in range(start, len(text), drafter.max_width):
        run = text[offset : offset + drafter.max_width]
        guesses += [sampler.rank(row, reply.prompt, GUESSES) for row in drafter.verify(run, range(-1, len(run) - 1))]
        drafter.keep(range(len(run)))
    return guesses


class _RecordedDrafter:
    """After a wrong guess it gives what it would have after the right one, which costs the same and gains nothing."""

    def __init__(self, guesses: Guesses, start: int, restored: int, steps: CostCurve) -> None:
        self._guesses, self._start, self._restored, self._steps = guesses, start, restored, steps
        self._seen: list[int] = []
        self.seconds = 0.0

    def fits(self, context: Sequence[int]) -> bool:
        return len(context) - self._start < len(self._guesses)

    def lag(self, context: Sequence[int]) -> int:
        return len(context) - min(shared_length(self._seen, context), len(context) - 1)

    def guess(self, context: Sequence[int]) -> list[tuple[int, float]]:
        self.seconds += self._steps(self.lag(context) - self._restored)
        self._seen, self._restored = list(context), 0
        return self._guesses[len(context) - self._start]


class Replay:
    """One engine's life: its memory, odds and scheduler go on from reply to reply."""

    def __init__(self, verifier: LoadedBackend, passes: CostCurve, steps: CostCurve | None, overhead: float) -> None:
        """`overhead` is the seconds that a round spends on choosing its draft."""
        self._verifier, self._passes, self._steps, self._overhead = verifier, passes, steps, overhead
        self._scheduler, self._odds, self._past = Scheduler(passes, steps), Odds(), PastTexts()

    def play(self, reply: Written, guesses: Guesses, restored: int) -> Outcome:
        text, start = reply.prompt + reply.tokens, len(reply.prompt)
        context, outcome = text[: start + 1], Outcome()
        drafter = _RecordedDrafter(guesses, start, restored, self._steps) if self._steps else None
        size, branching = self._verifier.vocabulary.size, self._verifier.can_branch
        proposer = Proposer(self._scheduler, self._odds, Recall(context, self._past), drafter, size, branching)
        while len(context) < len(text):
            draft = proposer.propose(context, len(text) - len(context) - 1, self._verifier.context_limit - len(context))
            row: int | None = 0
            before = len(context)
            while row is not None:
                context.append(token := text[len(context)])
                proposer.learn(draft.nodes[row], token)
                row = draft.child_row(row, token)
            verifying, drafting = self._passes(draft.width), self._overhead
            if drafter:
                drafting, drafter.seconds = drafting + drafter.seconds, 0.0
            self._scheduler.observe_round(draft.width, verifying, drafting, len(context) - before)
            outcome.seconds += verifying + drafting
            outcome.drafted += draft.width - 1
            outcome.accepted += len(context) - before - 1
        firsts = [place[0][0] if place else None for place in guesses] if drafter else self._recalled(reply)
        outcome.places = len(firsts)
        outcome.right = sum(first == token for first, token in zip(firsts, reply.tokens, strict=False))
        self._past.add(reply.prompt[-_LEAD_IN_TOKENS:] + reply.tokens)
        return outcome

    def _recalled(self, reply: Written) -> list[int | None]:
        context, firsts = list(reply.prompt), list[int | None]()
        recall = Recall(context, self._past)
        for token in reply.tokens:
            firsts.append(next((candidate.token for candidate in self._odds.from_memory(recall(context))), None))
            context.append(token)
        return firsts
