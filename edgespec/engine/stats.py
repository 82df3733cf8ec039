"""What a reply took, and how its drafts fared."""

from dataclasses import dataclass, field
from typing import Literal

from edgespec.decoding.proposer import Proposer

# With fewer verdicts than this, a reply says too little about the drafter.
_TELLING_VERDICTS = 3


@dataclass
class Stats:
    prompt_tokens: int = 0
    cached_tokens: int = 0  # of the prompt, not computed again
    completion_tokens: int = 0
    rounds: int = 0  # verifying passes, after the prompt's
    drafted: int = 0
    accepted: int = 0
    prediction_accepted: int = 0  # of the prediction's tokens, those that the reply bore out
    prediction_rejected: int = 0  # and the rest
    prompt_seconds: float = 0.0
    decode_seconds: float = 0.0  # from the first token to the last, less any wait for the reader
    cpu_seconds: float = 0.0
    exact: bool = False
    kernels: str = "stock"
    seed: int | None = None  # None when greedy
    k_counts: dict[int, int] = field(default_factory=dict)  # rounds, by the number of tokens drafted
    acceptance: float | None = None  # of a guess whose forerunners were accepted
    break_even: float | None = None  # the acceptance below which drafting costs more than it saves, on this device
    drafter_parked: bool = False
    joules: float = 0.0  # like cpu_seconds, the prompt's included
    joules_per_token: float | None = None
    energy: Literal["measured", "estimated"] = "estimated"
    power_mode: str | None = None  # at the end
    power_reason: str | None = None
    mode_counts: dict[str, int] = field(default_factory=dict)  # rounds, by mode
    thread_counts: dict[str, int] = field(default_factory=dict)  # rounds, by threads: "4", "2 fast", "4 efficient"
    rested_seconds: float = 0.0  # of prompt_seconds and decode_seconds, to stay under a temperature or a wattage

    def count_round(self, drafted: int, mode: str, threads: str) -> None:
        self.rounds += 1
        self.drafted += drafted
        self.k_counts[drafted] = self.k_counts.get(drafted, 0) + 1
        self.mode_counts[mode] = self.mode_counts.get(mode, 0) + 1
        self.thread_counts[threads] = self.thread_counts.get(threads, 0) + 1

    def judge_drafting(self, proposer: Proposer) -> None:
        """Once the reply is finished, fill in whether drafting paid."""
        scheduler = proposer.scheduler
        if proposer.fixed_length and self.drafted:
            self.acceptance = self.accepted / max(1, self.accepted + proposer.corrections)
            self.break_even = scheduler.break_even(proposer.fixed_length, proposer.steps / self.drafted)
        elif proposer.drafter:
            self.acceptance = proposer.hits / proposer.verdicts if proposer.verdicts >= _TELLING_VERDICTS else None
            self.break_even, self.drafter_parked = scheduler.break_even(), scheduler.drafter_is_idle
