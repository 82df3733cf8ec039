"""The real proposer, scheduler and governor, decoding recorded replies on simulated hardware."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edgespec.backends.base import MAX_WIDTH
from edgespec.decoding.acceptance import AcceptanceModel
from edgespec.decoding.costs import CostCurve
from edgespec.decoding.draft import Draft
from edgespec.decoding.loop import Round
from edgespec.decoding.proposer import Proposer
from edgespec.decoding.scheduler import Scheduler
from edgespec.engine.lock import Usage
from edgespec.power.governor import Governor, Work
from edgespec.power.settings import PowerSettings
from edgespec.power.trace import TracedRound
from simulator.hardware import Hardware
from simulator.recordings import RIGHT, VOCABULARY_SIZE, Recording, Replay

_CALIBRATED_WIDTHS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 32)


def play_round(proposer: Proposer, context: list[int], length: int) -> tuple[Draft, int, bool]:
    """Draft, and extend `context` as the verifier would. Return the draft, the tokens gained, and `corrected`."""
    draft = proposer.propose(context, length - len(context) - 1, MAX_WIDTH - 1)
    path = [0]
    while (row := draft.child_row(path[-1], RIGHT)) is not None:
        path.append(row)
    for row in path:
        proposer.learn(draft.nodes[row], RIGHT)
        context.append(RIGHT)
    return draft, len(path), path[-1] in draft.parents


@dataclass
class Outcome:
    rounds: list[TracedRound]
    tokens: int
    seconds: float
    joules: float  # true, where the rounds have what the governor believed


class Session:
    """One engine's life, from a fresh calibration."""

    def __init__(self, hardware: Hardware, settings: PowerSettings, *, trees: bool = True) -> None:
        self.hardware, self._trees, self._odds = hardware, trees, AcceptanceModel()
        crews = hardware.device.crews()
        verifier, drafter = (
            CostCurve.through({w: hardware.device.cost(crews[0], w, drafter=small)[0] for w in _CALIBRATED_WIDTHS})
            for small in (False, True)
        )
        self.scheduler = Scheduler(verifier, drafter)
        self.governor = Governor(settings, crews, self.scheduler)
        self._crew = crews[0]

    def run(self, replies: Iterable[Recording], seconds: float = float("inf")) -> Outcome:
        """Until the replies or the seconds run out."""
        hardware, rounds = self.hardware, []
        began, joules = hardware.now, hardware.joules
        for one in (one for reply in replies for one in self._reply(reply)):
            rounds.append(one)
            if hardware.now >= began + seconds:
                break
        return Outcome(rounds, sum(one.accepted + 1 for one in rounds), hardware.now - began, hardware.joules - joules)

    def _step(self, width: int) -> None:
        self.scheduler.observe_step(width, self.hardware.run_pass(self._crew, width, drafter=True))

    def _reply(self, recording: Recording) -> Iterator[TracedRound]:
        hardware, governor, replay = self.hardware, self.governor, Replay(recording, self._step)
        proposer = Proposer(self.scheduler, self._odds, replay.recall, replay, VOCABULARY_SIZE, self._trees)
        context = [RIGHT]
        while len(context) < len(recording.places):
            hardware.advance(rested := max(0.0, governor.pacer.rest_until - hardware.now))
            began = hardware.now
            crew = self._crew = governor.plan(began, hardware.state, "round")
            draft, tokens, corrected = play_round(proposer, context, len(recording.places))
            drafting = hardware.now - began
            verifying = hardware.run_pass(crew, draft.width)
            self.scheduler.observe_round(draft.width, verifying, drafting, tokens)
            latest = Round([RIGHT] * tokens, draft.width - 1, corrected, draft.source, draft.steps, drafting, verifying)
            work = Work(drafting + verifying, (drafting + verifying) * crew.threads, rested, latest)
            joules, measured = governor.observe(hardware.now, hardware.state, work)
            bill = Usage("round", bool, crew, hardware.state, latest, work.seconds, rested, joules=joules)
            bill.measured_seconds = measured * work.seconds
            yield bill.traced(latest, tokens - 1, governor.mode)
