"""What a piece of work took."""

from dataclasses import dataclass
from typing import Literal

from edgespec.decoding.loop import Round
from edgespec.power.state import PowerState
from edgespec.power.threads import ThreadConfig
from edgespec.power.trace import TracedRound

# A round of decoding; a prompt's wide passes; or a report's or a redaction's, which are in between.
Job = Literal["round", "prompt", "scoring"]
_NO_THREADS, _UNKNOWN = ThreadConfig(0, 0), PowerState()


@dataclass(slots=True)
class Usage:
    job: Job
    config: ThreadConfig = _NO_THREADS
    state: PowerState = _UNKNOWN  # at the end
    round: Round | None = None  # set by whoever ran one
    seconds: float = 0.0  # of work
    cpu_seconds: float = 0.0
    rested: float = 0.0
    joules: float = 0.0
    measured_seconds: float = 0.0  # of work and rest, those that a meter covered

    def add(self, seconds: float, cpu_seconds: float, rested: float, joules: float) -> None:
        self.seconds += seconds
        self.cpu_seconds += cpu_seconds
        self.rested += rested
        self.joules += joules
        self.measured_seconds += seconds + rested if self.state.meter else 0.0

    def traced(self, latest: Round, accepted: int, mode: str) -> TracedRound:
        times = self.seconds, latest.draft_seconds, self.rested
        energy = self.joules, "measured" if self.measured_seconds else "estimated"
        place = self.config.threads, self.config.cores or "any"
        return TracedRound(
            latest.drafted, latest.source, accepted, *times, *energy, self.state.temperature_c, mode, *place
        )
