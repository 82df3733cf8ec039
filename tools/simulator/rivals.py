"""Other ways to choose K. They see no costs, so each is played once and then priced on every device."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from edgespec.decoding.acceptance import AcceptanceModel
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.scheduler import Scheduler
from simulator.recordings import RIGHT, VOCABULARY_SIZE, Recording, Replay
from simulator.session import play_round

FIXED_LENGTHS = (0, 1, 2, 3, 4, 5, 7, 9, 11, 15)
_LONGEST = 15
# Given the last round's K, the guesses that it sent and those accepted: the next K.
Rule = Callable[[int, int, int], int]


class Played(NamedTuple):
    width: int
    steps: tuple[int, ...]  # the width of each of the drafter's
    tokens: int


def plus_two_minus_one() -> Rule:
    """Two more after a round in which every guess was accepted, else one fewer."""
    return lambda k, drafted, accepted: min(k + 2, _LONGEST) if accepted == drafted else max(1, k - 1)


def acceptance_only() -> Rule:
    """The run that the recent acceptance predicts, and the least drafting while that is under 60%."""
    hits, misses = 3.0, 2.0

    def rule(k: int, drafted: int, accepted: int) -> int:
        nonlocal hits, misses
        hits, misses = 0.9 * hits + accepted, 0.9 * misses + (accepted < drafted)
        return 1 if hits < 1.5 * misses else min(_LONGEST, round(1 + hits / max(misses, 0.01)))

    return rule


def play(replies: Iterable[Recording], k: int, rule: Rule | None = None, *, drafter: bool = True) -> list[Played]:
    """With the same sources and odds as `--k N`."""
    scheduler, odds, rounds = Scheduler(CostCurve([1.0] * (_LONGEST + 1)), None), AcceptanceModel(), []
    steps: list[int] = []
    for recording in replies:
        replay, context = Replay(recording, steps.append), [RIGHT]
        proposer = Proposer(scheduler, odds, replay.recall, replay if drafter else None, VOCABULARY_SIZE, False)
        while len(context) < len(recording.places):
            proposer.fixed_length = k
            draft, tokens, _ = play_round(proposer, context, len(recording.places))
            rounds.append(Played(draft.width, tuple(steps), tokens))
            steps.clear()
            k = rule(k, draft.width - 1, tokens - 1) if rule else k
    return rounds


def fixed_choices(replies: list[Recording]) -> dict[tuple[int, str], list[Played]]:
    """By K and source."""
    sources = {"both": True, "memory": False}
    return {(k, name): play(replies, k, drafter=used) for k in FIXED_LENGTHS for name, used in sources.items()}
